// Package chunk is the format of a state transfer's pieces, on the wire and in
// a spool. It may import crdt and internal/codec.
//
// A transfer is Keys chunks, with the entries that the receiver lacks, and then
// Live chunks, with the dot of every entry that the sender holds, and its runs.
package chunk

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

// Kind is a chunk's first byte, less the compressed flag.
type Kind byte

// The kinds of chunk.
const (
	Keys Kind = 1
	Live Kind = 2
)

const (
	compressed = 0x80
	// Larger bodies go as they are, so a declared length never asks for much memory.
	maxCompressed = 4 << 20
)

// Encode appends a chunk.
func Encode(dst []byte, kind Kind, body []byte) []byte {
	if len(body) > 256 && len(body) <= maxCompressed {
		dst = slices.Grow(dst, 1+s2.MaxEncodedLen(len(body)))
		if packed := s2.Encode(dst[len(dst)+1:cap(dst)], body); len(packed) < len(body) {
			return append(append(dst, byte(kind)|compressed), packed...) // which is in its place already
		}
	}
	return append(append(dst, byte(kind)), body...)
}

// Decode returns a chunk's body, which may alias it.
func Decode(chunk []byte) (kind Kind, body []byte, err error) {
	r := codec.NewReader(chunk)
	first, body := r.Byte(), r.Rest()
	kind = Kind(first &^ compressed)
	if kind != Keys && kind != Live {
		return 0, nil, codec.ErrMalformed
	}
	if first&compressed == 0 {
		return kind, body, nil
	}
	if n, err := s2.DecodedLen(body); err != nil || n > maxCompressed {
		return 0, nil, codec.ErrMalformed
	}
	body, err = s2.Decode(nil, body)
	return kind, body, err
}

// Piece is some entries of one key. A key's pieces follow each other.
type Piece struct {
	Key     crdt.KeyID
	Entries []byte // each as crdt.Entry.Append writes it
	More    bool   // the next piece is of the same key
}

// Append adds p to the body of a Keys chunk.
func (p Piece) Append(dst []byte) []byte {
	var more uint64
	if p.More {
		more = 1
	}
	return codec.AppendBytes(binary.AppendUvarint(p.Key.Append(dst), more), p.Entries)
}

// Check fails if the piece is of a type or a kind of key that this release does not know.
func (p Piece) Check() error {
	if err := p.Key.Space.Type().Check(); err != nil {
		return err
	}
	for entries := codec.NewReader(p.Entries); entries.More(); {
		if err := crdt.CheckMember(crdt.ReadEntry(&entries).Member); err != nil {
			return err
		}
	}
	return nil
}

// ReadPiece decodes what Append wrote, and checks the entries.
func ReadPiece(r *codec.Reader) Piece {
	p := Piece{Key: crdt.ReadKeyID(r), More: r.Uvarint() == 1, Entries: r.Bytes()}
	entries := codec.NewReader(p.Entries)
	for entries.More() {
		if e := crdt.ReadEntry(&entries); e.Dot.Origin == 0 || e.Dot.Seq == 0 {
			entries.Fail()
		}
	}
	if entries.Err() != nil {
		r.Fail()
	}
	return p
}
