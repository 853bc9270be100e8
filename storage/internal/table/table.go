// Package table is the cache's index: a hash table with no pointer per key,
// which grows one small segment at a time and can be walked in hash order while
// it changes. Go's map offers neither the order nor a resumable walk. It imports
// the standard library only, and is not safe for concurrent use.
package table

import "slices"

const (
	minSlots = 8
	maxSlots = 1024
)

// Slot is one key's place. A pointer to it lasts until the next Insert or Delete.
type Slot struct {
	Hash uint64
	Ref  uint32 // zero in an empty slot
	Meta uint32
}

// segment holds the hashes that share their top depth bits. It probes linearly
// from the low bits, so inserting in hash order makes no clusters.
type segment struct {
	slots []Slot
	count int
	depth uint
}

// Table is an extendible hash table. The zero value is empty.
type Table struct {
	segments []*segment // by the top depth bits of a hash
	depth    uint
	count    int
}

func (t *Table) segment(hash uint64) *segment { return t.segments[hash>>(64-t.depth)] }

// Find returns the slot with this hash whose Ref matches, or nil.
func (t *Table) Find(hash uint64, match func(ref uint32) bool) *Slot {
	if t.count == 0 {
		return nil
	}
	slots := t.segment(hash).slots
	for i, mask := hash, uint64(len(slots)-1); slots[i&mask].Ref != 0; i++ {
		if s := &slots[i&mask]; s.Hash == hash && match(s.Ref) {
			return s
		}
	}
	return nil
}

// Home returns the slot at which a search for hash starts, without reading it, or nil.
func (t *Table) Home(hash uint64) *Slot {
	if t.count == 0 {
		return nil
	}
	slots := t.segment(hash).slots
	return &slots[hash&uint64(len(slots)-1)]
}

// Insert adds a slot for a key that has none.
func (t *Table) Insert(s Slot) *Slot {
	if t.segments == nil {
		t.segments = []*segment{{slots: make([]Slot, minSlots)}}
	}
	for seg := t.segment(s.Hash); seg.count*4 >= len(seg.slots)*3; seg = t.segment(s.Hash) {
		t.grow(seg, s.Hash)
	}
	t.count++
	return t.segment(s.Hash).put(s)
}

func (seg *segment) put(s Slot) *Slot {
	i, mask := s.Hash, uint64(len(seg.slots)-1)
	for seg.slots[i&mask].Ref != 0 {
		i++
	}
	seg.slots[i&mask] = s
	seg.count++
	return &seg.slots[i&mask]
}

// grow doubles the segment of hash, or splits it once it is at full size.
func (t *Table) grow(seg *segment, hash uint64) {
	old := seg.slots
	seg.slots, seg.count = make([]Slot, min(2*len(old), maxSlots)), 0
	if len(old) == maxSlots {
		if seg.depth == t.depth {
			doubled := make([]*segment, 2*len(t.segments))
			for i := range doubled {
				doubled[i] = t.segments[i/2]
			}
			t.segments, t.depth = doubled, t.depth+1
		}
		seg.depth++
		upper := &segment{slots: make([]Slot, maxSlots), depth: seg.depth}
		width := uint64(1) << (t.depth - seg.depth)
		first := (hash>>(64-seg.depth) | 1) * width
		for i := range width {
			t.segments[first+i] = upper
		}
	}
	for _, s := range old {
		if s.Ref != 0 {
			t.segment(s.Hash).put(s)
		}
	}
}

// Delete removes a slot, moving later ones back so that no marker is left.
func (t *Table) Delete(s *Slot) {
	t.count--
	if t.count == 0 {
		*s, *t = Slot{}, Table{}
		return
	}
	seg := t.segment(s.Hash)
	mask := uint64(len(seg.slots) - 1)
	hole := s.Hash & mask
	for &seg.slots[hole] != s {
		hole = (hole + 1) & mask
	}
	for i := (hole + 1) & mask; seg.slots[i].Ref != 0; i = (i + 1) & mask {
		if (i-seg.slots[i].Hash)&mask >= (i-hole)&mask {
			seg.slots[hole], hole = seg.slots[i], i
		}
	}
	seg.slots[hole] = Slot{}
	seg.count--
}

// Range returns, in no order and among empty ones, the slots of the stretch of
// hashes that holds from, and the hash at which the next stretch starts: zero
// after the last. The stretch may start before from.
func (t *Table) Range(from uint64) (slots []Slot, next uint64) {
	if t.count == 0 {
		return nil, 0
	}
	seg := t.segment(from)
	return seg.slots, (from>>(64-seg.depth) + 1) << (64 - seg.depth)
}

// Clone returns a copy that shares nothing with t.
func (t *Table) Clone() Table {
	out := Table{segments: slices.Clone(t.segments), depth: t.depth, count: t.count}
	for i, seg := range t.segments {
		if i > 0 && seg == t.segments[i-1] {
			out.segments[i] = out.segments[i-1]
		} else {
			out.segments[i] = &segment{slots: slices.Clone(seg.slots), count: seg.count, depth: seg.depth}
		}
	}
	return out
}
