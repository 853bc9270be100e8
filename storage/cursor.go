package storage

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

// Cursor is a place in a cluster's history: all of the earlier epochs, and what
// Vector covers of this one.
type Cursor struct {
	Epoch  uint64      `json:"epoch"`
	Vector crdt.Vector `json:"vector"`
}

// Covers reports whether c is at or past o.
func (c Cursor) Covers(o Cursor) bool {
	return c.Epoch > o.Epoch || c.Epoch == o.Epoch && c.Vector.Covers(o.Vector)
}

// Append encodes c.
func (c Cursor) Append(dst []byte) []byte { return c.Vector.Append(binary.AppendUvarint(dst, c.Epoch)) }

// ReadCursor decodes what Append wrote.
func ReadCursor(r *codec.Reader) Cursor { return Cursor{r.Uvarint(), crdt.ReadVector(r)} }
