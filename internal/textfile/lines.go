package textfile

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	// Generated passwords can begin with a semicolon or two slashes, so those need a space after them.
	comment = regexp.MustCompile(`^(#|(;+|//+)(\s|$))`)
)

// Line is one line of a file, without the spaces around it.
type Line struct {
	Text  string
	Where string // "line 3 of PATH", for a message that must not quote the text
}

// IsComment reports whether the line is there only for people.
func (l Line) IsComment() bool { return comment.MatchString(l.Text) }

// ReadLines returns the lines of a small text file that are not blank.
func ReadLines(path string) ([]Line, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	var lines []Line
	for i, raw := range lineEnd.Split(string(text), -1) {
		// Joining two files for a rotation leaves the second one's byte order mark in the middle.
		if line := strings.TrimSpace(strings.TrimPrefix(raw, "\uFEFF")); line != "" {
			lines = append(lines, Line{Text: line, Where: fmt.Sprintf("line %d of %s", i+1, path)})
		}
	}
	return lines, nil
}
