// Package textfile reads the small files that people write by hand: settings,
// passwords and certificates. It imports the standard library only.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
)

const byteOrderMark = "\uFEFF"

// maxBytes stops a wrong path, such as a device or a dump, from filling memory.
const maxBytes = 1 << 20

// Read returns a small text file as UTF-8 without a byte order mark,
// whichever way an editor or a Windows shell saved it.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(raw) > maxBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB; check that it is the right file", path)
	}
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(raw, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(raw, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return bytes.TrimPrefix(raw, []byte(byteOrderMark)), nil
	}
	if len(raw)%2 != 0 {
		return nil, fmt.Errorf("%s starts as UTF-16 but ends in half a character; save it as UTF-8", path)
	}
	units := make([]uint16, 0, len(raw)/2)
	for i := 2; i < len(raw); i += 2 {
		units = append(units, order.Uint16(raw[i:]))
	}
	return []byte(string(utf16.Decode(units))), nil
}

// Lines returns the lines of a password or secret file, without blank ones and
// without the spaces around them, which nobody can see. An error never holds
// any of the content.
func Lines(path string) ([][]byte, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	var lines [][]byte
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		// Joining files for a rotation puts the second one's mark mid-file.
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark))); len(line) > 0 {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s is empty; put the password or secret on its first line", path)
	}
	return lines, nil
}
