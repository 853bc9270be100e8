package crdt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxJSONDepth = 256
	// Each primitive is stored with its whole path, so a short document can
	// flatten to far more than its text. This bounds the flat form.
	maxFlatBytes = 256 << 20
	flatOverhead = 64
)

var (
	errJSONText      = errors.New("JSON must be UTF-8 text")
	errJSONDepth     = errors.New("JSON may be nested at most 256 deep")
	errJSONSurrogate = errors.New("a JSON string holds half of a surrogate pair")
	errJSONSize      = errors.New("the document flattens to more than 256 MiB of paths and values; store it in parts")
	errNotPrimitive  = errors.New("the value must be a JSON string, number, true, false or null")
)

// Document is JSON flattened for a place in a UJSON key. Parsing needs no key,
// so it can run outside any lock.
type Document struct {
	path    Path
	members [][]byte // sorted and distinct
}

// Primitive is one JSON string, number, boolean or null at a path.
type Primitive struct{ member []byte }

// ParseDocument flattens JSON text for storing at p.
func ParseDocument(p Path, text []byte) (Document, error) {
	if !utf8.Valid(text) {
		return Document{}, errJSONText
	}
	f := flattener{text: text, path: bytes.Clone(p.prefix)}
	if err := checkJSON(text); err != nil {
		return Document{}, err
	}
	if err := f.value(); err != nil {
		return Document{}, err
	}
	slices.SortFunc(f.members, bytes.Compare)
	return Document{p, slices.CompactFunc(f.members, bytes.Equal)}, nil
}

// ParsePrimitive reads one JSON primitive for the path p.
func ParsePrimitive(p Path, text []byte) (Primitive, error) {
	if start := bytes.TrimLeft(text, " \t\r\n"); len(start) > 0 && (start[0] == '[' || start[0] == '{') {
		return Primitive{}, errNotPrimitive
	}
	doc, err := ParseDocument(p, text)
	if err != nil {
		return Primitive{}, err
	}
	return Primitive{doc.members[0]}, nil
}

// checkJSON checks depth, then syntax, so that the flattener need check neither.
func checkJSON(text []byte) error {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += stringLength(text[i:]) - 1
		case '[', '{':
			depth++
			if depth > maxJSONDepth {
				return errJSONDepth
			}
		case ']', '}':
			depth--
		}
	}
	if !json.Valid(text) {
		return fmt.Errorf("invalid JSON: %w", json.Unmarshal(text, new(json.RawMessage)))
	}
	return nil
}

// stringLength measures the string that text starts with, quotes included.
func stringLength(text []byte) int {
	i := 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// flattener walks valid JSON. encoding/json's decoder would lose duplicate
// names, or, token by token, be several times slower.
type flattener struct {
	text    []byte
	path    []byte
	members [][]byte
	size    int
}

// peek skips white space and separators, and returns the next byte.
func (f *flattener) peek() byte {
	f.text = bytes.TrimLeft(f.text, " \t\r\n,:")
	return f.text[0]
}

func (f *flattener) value() error {
	switch open := f.peek(); open {
	case '[', '{':
		return f.container(open == '{')
	case '"':
		s, err := f.string()
		if err != nil {
			return err
		}
		return f.leaf(appendJSONString(nil, s))
	}
	end := bytes.IndexAny(f.text, " \t\r\n,]}")
	if end < 0 {
		end = len(f.text)
	}
	literal := f.text[:end]
	f.text = f.text[end:]
	return f.leaf(literal)
}

func (f *flattener) container(named bool) error {
	parent := len(f.path)
	for f.text = f.text[1:]; f.peek() != ']' && f.peek() != '}'; f.path = f.path[:parent] {
		if named {
			name, err := f.string()
			if err != nil {
				return err
			}
			f.path = appendName(f.path, name)
		}
		if err := f.value(); err != nil {
			return err
		}
	}
	f.text = f.text[1:]
	return nil
}

func (f *flattener) leaf(primitive []byte) error {
	f.size += len(f.path) + len(primitive) + flatOverhead
	if f.size > maxFlatBytes {
		return errJSONSize
	}
	f.members = append(f.members, slices.Concat(f.path, []byte{valueTag}, primitive))
	return nil
}

// string reads a string and returns the text that it stands for.
func (f *flattener) string() ([]byte, error) {
	n := stringLength(f.text)
	quoted := f.text[:n]
	f.text = f.text[n:]
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : n-1], nil
	}
	if hasLoneSurrogate(quoted) { // Unmarshal would replace it without a word
		return nil, errJSONSurrogate
	}
	var s string
	err := json.Unmarshal(quoted, &s)
	return []byte(s), err
}

func hasLoneSurrogate(quoted []byte) bool {
	for i := 0; i < len(quoted); i++ {
		if quoted[i] != '\\' {
			continue
		}
		if r := escapedRune(quoted[i:]); utf16.IsSurrogate(r) {
			i += 6
			if utf16.DecodeRune(r, escapedRune(quoted[i:])) == utf8.RuneError {
				return true
			}
		}
		i++
	}
	return false
}

// escapedRune returns the code unit of the \u escape that b starts with, or 0.
func escapedRune(b []byte) rune {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(b[2:6]), 16, 16)
	return rune(unit)
}

// appendJSONString quotes s in one fixed way, so that equal strings are equal
// members. This is part of the stored format, so it does not follow a library.
func appendJSONString(dst, s []byte) []byte {
	dst = append(dst, '"')
	for _, b := range s {
		switch {
		case b == '"' || b == '\\':
			dst = append(dst, '\\', b)
		case b == '\n':
			dst = append(dst, `\n`...)
		case b == '\r':
			dst = append(dst, `\r`...)
		case b == '\t':
			dst = append(dst, `\t`...)
		case b < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, b)
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
