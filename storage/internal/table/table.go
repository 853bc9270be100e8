// Package table is the cache's index: a hash table with no pointer per key,
// which grows one small segment at a time and can be walked in hash order while
// it changes. Go's map offers neither the order nor a resumable walk. It imports
// only the standard library and prefetch, and is not safe for concurrent use.
package table

import (
	"slices"

	"github.com/sluicedb/sluice/internal/prefetch"
)

// A segment grows in small steps, and so is always between these two per cent full. Doubling
// would make searches a little shorter, and leave up to five eighths of the memory unused.
const (
	fullAt      = 85
	afterGrowth = 70
)

// A segment that would grow past maxSlots is split.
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

// home returns the slot at which a search for hash starts.
func (seg *segment) home(hash uint64) int {
	return int(uint64(uint32(hash)) * uint64(len(seg.slots)) >> 32)
}

// after returns the slot at which a search goes on.
func (seg *segment) after(i int) int {
	if i+1 == len(seg.slots) {
		return 0
	}
	return i + 1
}

// distance returns how many steps a search takes from one slot to another.
func (seg *segment) distance(from, to int) int {
	if to < from {
		return to + len(seg.slots) - from
	}
	return to - from
}

// Find returns the slot with this hash whose Ref matches, or nil.
func (t *Table) Find(hash uint64, match func(ref uint32) bool) *Slot {
	if t.count == 0 {
		return nil
	}
	seg := t.segment(hash)
	for i := seg.home(hash); seg.slots[i].Ref != 0; i = seg.after(i) {
		if s := &seg.slots[i]; s.Hash == hash && match(s.Ref) {
			return s
		}
	}
	return nil
}

// Prefetch starts to bring the slots that a search for hash is likely to read into the processor's cache.
func (t *Table) Prefetch(hash uint64) {
	const likely = 6
	if t.count > 0 {
		seg := t.segment(hash)
		home := seg.home(hash)
		prefetch.Slice(seg.slots[home:min(home+likely, len(seg.slots))])
	}
}

// Insert adds a slot for a key that has none.
func (t *Table) Insert(s Slot) *Slot {
	if t.segments == nil {
		t.segments = []*segment{{slots: make([]Slot, minSlots)}}
	}
	for seg := t.segment(s.Hash); (seg.count+1)*100 > len(seg.slots)*fullAt; seg = t.segment(s.Hash) {
		t.grow(seg, s.Hash)
	}
	t.count++
	return t.segment(s.Hash).put(s)
}

func (seg *segment) put(s Slot) *Slot {
	i := seg.home(s.Hash)
	for seg.slots[i].Ref != 0 {
		i = seg.after(i)
	}
	seg.slots[i] = s
	seg.count++
	return &seg.slots[i]
}

// slotsFor returns empty slots for so many keys, and as many more as the allocation holds anyway.
func slotsFor(keys int) []Slot {
	slots := slices.Grow([]Slot(nil), max((keys+1)*100/afterGrowth, minSlots))
	return slots[:cap(slots)]
}

// grow gives the segment of hash more slots, or splits it once it is at full size.
func (t *Table) grow(seg *segment, hash uint64) {
	old, staying := seg.slots, seg.count
	if len(old) >= maxSlots {
		staying -= t.split(seg, hash)
	}
	seg.slots, seg.count = slotsFor(staying), 0
	for _, s := range old {
		if s.Ref != 0 {
			t.segment(s.Hash).put(s)
		}
	}
}

// split makes an empty segment for the upper half of the hashes of one, and returns how many keys will move there.
func (t *Table) split(seg *segment, hash uint64) (moving int) {
	if seg.depth == t.depth {
		doubled := make([]*segment, 2*len(t.segments))
		for i := range doubled {
			doubled[i] = t.segments[i/2]
		}
		t.segments, t.depth = doubled, t.depth+1
	}
	seg.depth++
	for _, s := range seg.slots {
		moving += int(s.Hash >> (64 - seg.depth) & 1) // an empty slot's hash is zero
	}
	upper := &segment{slots: slotsFor(moving), depth: seg.depth}
	width := uint64(1) << (t.depth - seg.depth)
	first := (hash>>(64-seg.depth) | 1) * width
	for i := range width {
		t.segments[first+i] = upper
	}
	return moving
}

// Delete removes a slot, moving later ones back so that no marker is left.
func (t *Table) Delete(s *Slot) {
	t.count--
	if t.count == 0 {
		*s, *t = Slot{}, Table{}
		return
	}
	seg := t.segment(s.Hash)
	hole := seg.home(s.Hash)
	for &seg.slots[hole] != s {
		hole = seg.after(hole)
	}
	for i := seg.after(hole); seg.slots[i].Ref != 0; i = seg.after(i) {
		if seg.distance(seg.home(seg.slots[i].Hash), i) >= seg.distance(hole, i) {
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
