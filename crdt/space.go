package crdt

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// Databases is how many numbered databases a client can select.
const Databases = 16

// Type tells which view reads a key. The numbers are stored, so they never change.
type Type uint8

// The data types.
const (
	Redis Type = iota // strings, hashes, sets and sorted sets, which share one keyspace
	GCount
	PNCount
	TReg
	MVReg
	TLog
	UJSON
)

// Types lists every data type.
func Types() []Type { return []Type{Redis, GCount, PNCount, TReg, MVReg, TLog, UJSON} }

// String returns the type's command word.
func (t Type) String() string {
	if t > UJSON {
		return "UNKNOWN"
	}
	return [...]string{"REDIS", "GCOUNT", "PNCOUNT", "TREG", "MVREG", "TLOG", "UJSON"}[t]
}

// Space is one keyspace: a database and a type, four bits each.
type Space uint8

// NewSpace returns the keyspace of type t in database db.
func NewSpace(db int, t Type) Space { return Space(db<<4) | Space(t) }

// DB returns the database number.
func (s Space) DB() int { return int(s >> 4) }

// Type returns the data type.
func (s Space) Type() Type { return Type(s & 0xf) }

// KeyID names a key.
type KeyID struct {
	Space Space
	Name  []byte
}

// Append encodes id.
func (id KeyID) Append(dst []byte) []byte {
	return codec.AppendBytes(binary.AppendUvarint(dst, uint64(id.Space)), id.Name)
}

// ReadKeyID decodes what Append wrote.
func ReadKeyID(r *codec.Reader) KeyID {
	space := r.Uvarint()
	if space > 0xff {
		r.Fail()
	}
	return KeyID{Space(space), r.Bytes()}
}

// Delete removes what this replica has seen of a key of type t.
func Delete(k *Key, c *Change, t Type) {
	if t == Redis || t == GCount || t == PNCount {
		c.clear(new(k.view()), String, true)
		return
	}
	c.removeRange(k, nil, nil)
}
