package storage

import (
	"cmp"
	"slices"
	"sort"

	"github.com/sluicedb/sluice/crdt"
)

// maxHeld is how far past --log-retention a Hold may stretch the log.
const maxHeld = 1 << 30

// mark says that vector covers every frame before position.
type mark struct {
	position uint64
	vector   crdt.Vector
}

// marks are oldest first. There is one for the start of each segment, and some between.
type marks []mark

// seek returns the last marked position before which have covers every frame. If
// there is none, it returns the first and false.
func (all marks) seek(have crdt.Vector) (position uint64, ok bool) {
	i := sort.Search(len(all), func(i int) bool { return !have.Covers(all[i].vector) })
	return all[max(i-1, 0)].position, i > 0
}

// from returns the marks at or past a position. The last mark always stays.
func (all marks) from(position uint64) marks {
	i, _ := slices.BinarySearchFunc(all, position, func(m mark, p uint64) int { return cmp.Compare(m.position, p) })
	return all[min(i, len(all)-1):]
}

// history is what a DB knows of its log's past, and of the peers that still need it. It is under DB.mu.
type history struct {
	retention int64  // bytes of log that are kept for a peer that lacks them
	spacing   uint64 // between two marks within a segment

	marks      marks
	peers      []crdt.Vector
	peersKnown bool
	holds      map[*Tail]crdt.Vector
}

func newHistory(opts *Options) history {
	return history{retention: opts.LogRetention, spacing: uint64(opts.segmentSize() / 64), marks: marks{{}}, holds: map[*Tail]crdt.Vector{}}
}

// add marks the start of a segment.
func (h *history) add(m mark) { h.marks = append(h.marks, m) }

// addMark notes the vector at position, if the last mark is far enough back.
func (h *history) addMark(position uint64, vector crdt.Vector) {
	if position-h.marks[len(h.marks)-1].position >= h.spacing {
		h.add(mark{position, vector.Clone()})
	}
}

// forgetBefore stops anyone from seeking into the log before a position.
func (h *history) forgetBefore(position uint64) { h.marks = slices.Clone(h.marks.from(position)) }

// wanted says whether a peer is owed the frames that v covers, in a log of this size.
func (h *history) wanted(v crdt.Vector, logSize int64) bool {
	lacks := func(have crdt.Vector) bool { return !have.Covers(v) }
	excess := logSize - h.retention
	for _, have := range h.holds {
		if excess < maxHeld && lacks(have) {
			return true
		}
	}
	return excess <= 0 && (!h.peersKnown || slices.ContainsFunc(h.peers, lacks))
}

// shared returns the writes that some peer is known to have.
func (h *history) shared() (all crdt.Vector) {
	for _, peer := range h.peers {
		all.Join(peer)
	}
	return all
}
