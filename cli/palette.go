package cli

import (
	"os"
	"regexp"

	"golang.org/x/term"
)

// palette colours text, if it is true.
type palette bool

const plain palette = false

// palette is that of standard output: plain unless it is a terminal and NO_COLOR is unset.
func (p Process) palette() palette {
	file, ok := p.Stdout.(*os.File)
	return palette(ok && term.IsTerminal(int(file.Fd())) && p.Getenv("NO_COLOR") == "" && p.Getenv("TERM") != "dumb")
}

func (on palette) good(text string) string   { return on.wrap("32", text) }
func (on palette) bad(text string) string    { return on.wrap("1;31", text) }
func (on palette) strong(text string) string { return on.wrap("1", text) }

func (on palette) wrap(code, text string) string {
	return either(bool(on), "\x1b["+code+"m"+text+"\x1b[0m", text)
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")
