package crdt

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluicedb/sluice/crdt/hll"
)

// A HyperLogLog is a string whose base is a sketch, as a rule the empty one. A mark of ranks holds the registers
// of one chunk that have been raised since: a byte for each, or while that is shorter, the place and the rank of each
// that is not zero. Concurrent ranks join by their maximum, which gives the union of the elements.
const rankChunk = 256

// joinRanks raises the registers of a chunk to those of a mark.
func joinRanks(chunk *[rankChunk]byte, payload []byte) {
	if len(payload) == rankChunk {
		for i, rank := range (*[rankChunk]byte)(payload) {
			chunk[i] = max(chunk[i], rank)
		}
		return
	}
	for ; len(payload) >= 2; payload = payload[2:] {
		chunk[payload[0]] = max(chunk[payload[0]], payload[1])
	}
}

// rankIn returns the highest rank that the entries of a mark have for one register.
func rankIn(c cell, place byte) (rank byte) {
	for e := range c.entries {
		if len(e.Payload) == rankChunk {
			rank = max(rank, e.Payload[place])
			continue
		}
		for pairs := e.Payload; len(pairs) >= 2 && pairs[0] <= place; pairs = pairs[2:] {
			if pairs[0] == place {
				rank = max(rank, pairs[1])
			}
		}
	}
	return rank
}

func appendRanks(dst []byte, chunk *[rankChunk]byte) []byte {
	if zeros := bytes.Count(chunk[:], []byte{0}); zeros <= rankChunk/2 {
		return append(dst, chunk[:]...)
	}
	for place, rank := range chunk {
		if rank > 0 {
			dst = append(dst, byte(place), rank)
		}
	}
	return dst
}

// ranks returns the registers of one chunk, without those of the base.
func (l *overlay) ranks(number int) (chunk [rankChunk]byte) {
	l.walk(number, number+1, func(_ int, payload []byte) { joinRanks(&chunk, payload) })
	return chunk
}

// rank returns one register, without that of the base.
func (l *overlay) rank(index uint16) byte {
	chunk, place := int(index/rankChunk), byte(index%rankChunk)
	rank := rankIn(l.cell(l.own, chunk), place)
	for _, set := range l.others {
		rank = max(rank, rankIn(l.cell(set, chunk), place))
	}
	return rank
}

// mergeInto raises some registers to those of the base and the marks. It returns the base.
func (l *overlay) mergeInto(all *hll.Registers) (hll.Sketch, error) {
	sketch, err := hll.Open(l.baseText())
	if err != nil {
		return nil, err
	}
	l.walk(0, hll.Size/rankChunk, func(chunk int, payload []byte) {
		joinRanks((*[rankChunk]byte)(all[chunk*rankChunk:]), payload)
	})
	return sketch, all.Merge(sketch)
}

// sketchText returns a string that has ranks, as Redis would hold it.
func (l *overlay) sketchText() []byte {
	all := new(hll.Registers)
	base, err := l.mergeInto(all)
	if err != nil { // no mark is written over such a base
		return l.baseText()
	}
	return all.Sketch(base.Dense())
}

// MergeSketchInto raises some registers to those of a HyperLogLog. A key that is unset has none.
func (o *Object) MergeSketchInto(all *hll.Registers) error {
	l := o.markable(ranksTag, hll.Empty)
	_, err := l.mergeInto(all)
	return err
}

// CountSketch estimates the elements of a HyperLogLog. A large key remembers that until it changes.
func (o *Object) CountSketch() (int64, error) {
	if o.Kind == None {
		return 0, nil
	}
	estimate := &cmp.Or(o.key.original, o.key).estimate
	if known := estimate.Load(); known > 0 {
		return known, nil
	}
	l := o.markable(ranksTag, nil)
	if sketch, err := hll.Open(l.baseText()); err == nil && !o.marked {
		if n, known := sketch.KnownCount(); known {
			return n, nil
		}
	}
	var all hll.Registers
	if _, err := l.mergeInto(&all); err != nil {
		return 0, err
	}
	n := all.Count()
	if o.key.tree != nil {
		estimate.Store(n)
	}
	return n, nil
}

// RaiseSketch raises registers of a HyperLogLog, which it makes if the key is unset, and reports whether that
// has changed anything. It may reorder and overwrite the list.
func (o *Object) RaiseSketch(c *Change, registers []hll.Register) (changed bool, err error) {
	l := o.markable(ranksTag, hll.Empty)
	sketch, err := hll.Open(l.baseText())
	if err != nil {
		return false, err
	}
	sketch, err = sketch.ForLookups(len(registers))
	if err != nil {
		return false, err
	}
	higher := registers[:0]
	for _, r := range registers {
		if l.rank(r.Index) >= r.Rank {
			continue
		}
		ofBase, err := sketch.Rank(int(r.Index))
		if err != nil {
			return false, err
		}
		if r.Rank > ofBase {
			higher = append(higher, r)
		}
	}
	if len(higher) == 0 && o.Kind != None {
		return false, nil
	}
	o.prepare(c, &l)
	slices.SortFunc(higher, func(a, b hll.Register) int { return cmp.Compare(a.Index, b.Index) })
	for len(higher) > 0 {
		number := int(higher[0].Index / rankChunk)
		seen := l.cell(l.own, number)
		var chunk [rankChunk]byte
		for e := range seen.entries {
			joinRanks(&chunk, e.Payload)
		}
		for ; len(higher) > 0 && int(higher[0].Index/rankChunk) == number; higher = higher[1:] {
			place := higher[0].Index % rankChunk
			chunk[place] = max(chunk[place], higher[0].Rank)
		}
		c.scratch = appendRanks(c.scratch[:0], &chunk)
		c.mark(l.own, number, seen, c.scratch)
	}
	return true, nil
}
