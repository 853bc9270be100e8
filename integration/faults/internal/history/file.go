package history

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
)

// Write stores h as gzipped JSON lines: all but the ops, then one op a line.
func (h *History) Write(w io.Writer) error {
	zipped := gzip.NewWriter(w)
	lines := json.NewEncoder(zipped)
	err := lines.Encode(h)
	for i := 0; i < len(h.Ops) && err == nil; i++ {
		err = lines.Encode(&h.Ops[i])
	}
	return errors.Join(err, zipped.Close())
}

// Read loads what Write stored.
func Read(r io.Reader) (*History, error) {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	h, lines := new(History), json.NewDecoder(zipped)
	for err = lines.Decode(h); err == nil; {
		var op Op
		err = lines.Decode(&op)
		if errors.Is(err, io.EOF) {
			return h, nil
		}
		h.Ops = append(h.Ops, op)
	}
	return nil, err
}
