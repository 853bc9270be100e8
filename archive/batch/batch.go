// Package batch is the form in which a restore sends keys to a node. It may import
// crdt and internal/codec.
//
// A batch is pieces of keys, end to end. One value can be longer than a command
// may be, so a batch travels as one or more fragments.
package batch

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

const (
	version = 1
	// Target is the size at which a batch is sent.
	Target = 256 << 10
	// MaxSize leaves room for the longest name and item that a node stores, and for the largest file of a backup.
	MaxSize     = 420 << 20
	maxFragment = 8 << 20
	maxItems    = 4096 // in a piece, which is written under one lock
)

// Piece is some of a key's value. A first piece with no item removes the key.
type Piece struct {
	Key   crdt.KeyID
	First bool
	Items []crdt.Item
}

// NeedsLevel2 reports whether a cluster of level 1 cannot hold p.
func (p Piece) NeedsLevel2() bool {
	return slices.ContainsFunc(p.Items, func(item crdt.Item) bool { return item.NeedsLevel2(p.Key.Space.Type()) })
}

// Append adds p to a batch.
func (p Piece) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(appendFlag(p.Key.Append(dst), p.First), uint64(len(p.Items)))
	for _, item := range p.Items {
		dst = codec.AppendBytes(codec.AppendBytes(dst, item.Member), item.Payload)
	}
	return dst
}

func appendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Split yields the value of a key in pieces, each of which lasts until the next. Each has the key's
// expiry, since the sweep may remove the earlier ones before it arrives.
func Split(id crdt.KeyID, k *crdt.Key) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		p, size := Piece{Key: id, First: true}, 0
		var expiry []crdt.Item
		for item := range crdt.Items(k, id.Space.Type()) {
			// Each piece repeats the name. A field may bring two expiries after it, its key's and its own.
			full := len(p.Items) >= maxItems-2 || len(p.Items) > 1 && size >= max(Target, len(id.Name))
			if item.IsKeyExpiry() {
				expiry = []crdt.Item{item}
			} else if full && !item.IsExpiry() {
				if !yield(p) {
					return
				}
				p.First, p.Items, size = false, append(p.Items[:0], expiry...), 0
			}
			p.Items, size = append(p.Items, item), size+len(item.Member)+len(item.Payload)
		}
		yield(p)
	}
}

// Read calls visit with each piece of a batch, which lasts for the call.
func Read(batch []byte, visit func(Piece) error) error {
	var p Piece
	for r := codec.NewReader(batch); r.More(); {
		p = Piece{Key: crdt.ReadKeyID(&r), First: r.Byte() == 1, Items: p.Items[:0]}
		count := r.Count(2)
		for range min(count, maxItems) {
			p.Items = append(p.Items, crdt.Item{Member: r.Bytes(), Payload: r.Bytes()})
		}
		if r.Err() != nil || count > maxItems {
			return codec.ErrMalformed
		}
		if err := visit(p); err != nil {
			return err
		}
	}
	return nil
}

// Check fails unless the key's type is known, and every item is a sound value of it.
func (p Piece) Check() error {
	if err := p.Key.Space.Type().Check(); err != nil { // a piece may have no item
		return err
	}
	for _, item := range p.Items {
		if err := item.Check(p.Key.Space.Type()); err != nil {
			return fmt.Errorf("the key %.64q in database %d: %w", p.Key.Name, p.Key.Space.DB(), err)
		}
	}
	return nil
}

// Fragment is the body of one command.
type Fragment struct {
	Attempt string
	Offset  uint64 // of Data in the batch
	Last    bool
	Data    []byte
}

// Fragments yields the encoded fragments of a batch.
func Fragments(attempt string, batch []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for offset := 0; offset < len(batch); offset += maxFragment {
			end := min(offset+maxFragment, len(batch))
			head := binary.AppendUvarint(codec.AppendBytes([]byte{version}, []byte(attempt)), uint64(offset))
			if !yield(append(appendFlag(head, end == len(batch)), batch[offset:end]...)) {
				return
			}
		}
	}
}

// ReadFragment decodes one. Its Data aliases b.
func ReadFragment(b []byte) (Fragment, error) {
	r := codec.NewReader(b)
	if v := r.Byte(); v > version {
		return Fragment{}, fmt.Errorf("it has version %d, and this node reads version %d; use the same version of sluice as the node", v, version)
	}
	f := Fragment{Attempt: string(r.Bytes()), Offset: r.Uvarint(), Last: r.Byte() == 1, Data: r.Rest()}
	return f, r.Err()
}
