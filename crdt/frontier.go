package crdt

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// Frontier is a place in a cluster's history: all of the earlier epochs, and what Vector
// covers of this one. It says how far a replica, a backup or a client's writes have come.
type Frontier struct {
	Epoch  uint64 `json:"epoch"`
	Vector Vector `json:"vector"`
}

// Covers reports whether f is at or past o.
func (f Frontier) Covers(o Frontier) bool {
	return f.Epoch > o.Epoch || f.Epoch == o.Epoch && f.Vector.Covers(o.Vector)
}

// Join moves f forward, in place, until it covers o.
func (f *Frontier) Join(o Frontier) {
	if o.Epoch > f.Epoch {
		*f = Frontier{Epoch: o.Epoch}
	}
	if o.Epoch == f.Epoch {
		f.Vector.Join(o.Vector)
	}
}

// Clone returns a copy that shares nothing with f.
func (f Frontier) Clone() Frontier { return Frontier{f.Epoch, f.Vector.Clone()} }

// Append encodes f.
func (f Frontier) Append(dst []byte) []byte {
	return f.Vector.Append(binary.AppendUvarint(dst, f.Epoch))
}

// ReadFrontier decodes what Append wrote.
func ReadFrontier(r *codec.Reader) Frontier { return Frontier{r.Uvarint(), ReadVector(r)} }
