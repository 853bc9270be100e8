package credentials

import "github.com/sluicedb/sluice/internal/textfile"

// ReadLines returns the lines of a password or secret file. There is at least one.
func ReadLines(path string) ([][]byte, error) { return textfile.Lines(path) }
