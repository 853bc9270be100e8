package crdt

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// Databases is how many numbered databases a client can select.
const Databases = 16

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
