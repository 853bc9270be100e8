package chunk

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

// blockBits splits an origin's dots into blocks, each of which fits in one chunk.
const blockBits = 24

// Dots is a compressed set of dots: at most about two bytes for each.
type Dots map[crdt.Dot]*roaring.Bitmap // by origin and block number

func split(d crdt.Dot) (block crdt.Dot, offset uint32) {
	return crdt.Dot{Origin: d.Origin, Seq: d.Seq >> blockBits}, uint32(d.Seq & (1<<blockBits - 1))
}

// Add puts d in the set.
func (s Dots) Add(d crdt.Dot) {
	block, offset := split(d)
	bitmap := s[block]
	if bitmap == nil {
		bitmap = roaring.New()
		s[block] = bitmap
	}
	bitmap.Add(offset)
}

// Remove takes d out of the set, and reports whether it was there.
func (s Dots) Remove(d crdt.Dot) bool {
	block, offset := split(d)
	bitmap := s[block]
	return bitmap != nil && bitmap.CheckedRemove(offset)
}

// Has reports whether d is in the set.
func (s Dots) Has(d crdt.Dot) bool {
	block, offset := split(d)
	bitmap := s[block]
	return bitmap != nil && bitmap.Contains(offset)
}

// Drain moves about size bytes of the set into the body of a Live chunk.
func (s Dots) Drain(size int) (body []byte, err error) {
	for _, block := range slices.SortedFunc(maps.Keys(s), crdt.Dot.Compare) {
		s[block].RunOptimize()
		bitmap, err := s[block].ToBytes()
		if err != nil {
			return nil, err
		}
		delete(s, block)
		body = binary.AppendUvarint(binary.BigEndian.AppendUint64(body, uint64(block.Origin)), block.Seq)
		body = codec.AppendBytes(body, bitmap)
		if len(body) >= size {
			break
		}
	}
	return body, nil
}

// Fill adds the dots in the body of a Live chunk.
func (s Dots) Fill(body []byte) error {
	r := codec.NewReader(body)
	for r.More() {
		block, bitmap := crdt.Dot{Origin: crdt.Origin(r.Uint64()), Seq: r.Uvarint()}, roaring.New()
		if _, err := bitmap.ReadFrom(bytes.NewReader(r.Bytes())); err != nil || bitmap.Validate() != nil || s[block] != nil {
			return codec.ErrMalformed
		}
		s[block] = bitmap
	}
	return r.Err()
}
