// Package textfile reads the small files that people write by hand: settings,
// passwords and certificates. It imports nothing of Sluice's.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes stops a wrong path, such as a device or a dump, from filling memory.
const maxBytes = 1 << 20

// Read returns a small text file as UTF-8 without a byte order mark,
// whichever way an editor or a Windows shell saved it.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	err = errors.Join(err, file.Close())
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB; check that it is the right file", path)
	}
	return text, nil
}
