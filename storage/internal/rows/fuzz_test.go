package rows

import (
	"bytes"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

func FuzzRows(f *testing.F) {
	state := State{Seed: 1, Position: 2, Reach: 3}
	state.Vector.Advance(crdt.Dot{Origin: 7, Seq: 9})
	state.Wiped[3] = state.Vector
	f.Add(state.encode(5))
	f.Add(appendHeadKey(nil, crdt.KeyID{Name: []byte("name")}, 77))
	f.Fuzz(func(t *testing.T, row []byte) {
		readHead(row)
		readPart(row, row)
		if h, err := readHeadKey(row); err == nil && !h.hashed && len(h.id.Name) <= MaxName && !bytes.Equal(appendHeadKey(nil, h.id, h.hash)[1:], row[1:]) {
			t.Fatalf("%x is read as %+v, which has another key", row, h)
		}
		if s, sum, err := readState(row); err == nil {
			if again, againSum, err := readState(s.encode(sum)); err != nil || !bytes.Equal(again.encode(againSum), s.encode(sum)) {
				t.Fatalf("%+v comes back as %+v: %v", s, again, err)
			}
		}
	})
}
