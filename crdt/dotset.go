package crdt

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/sluicedb/sluice/internal/codec"
)

// span is the dots of one origin from first to last.
type span struct {
	origin      Origin
	first, last uint64
}

// dotSet is sorted spans. Encoded, it is a run-length bitmap for each origin:
//
//	origin, then (gap, length) for each span, then a zero gap
type dotSet []span

func (s dotSet) has(d Dot) bool {
	if len(s) == 1 {
		return s[0].origin == d.Origin && s[0].first <= d.Seq && d.Seq <= s[0].last
	}
	i := sort.Search(len(s), func(i int) bool { return Dot{s[i].origin, s[i].last}.Compare(d) >= 0 })
	return i < len(s) && s[i].origin == d.Origin && s[i].first <= d.Seq
}

// sorted reports whether the spans are in order and apart, as the other methods need them to be.
func (s dotSet) sorted() bool {
	var end Dot
	for _, run := range s {
		if run.last < run.first || end.Compare(Dot{run.origin, run.first}) >= 0 {
			return false
		}
		end = Dot{run.origin, run.last}
	}
	return true
}

// vector returns the greatest vector of which s has every dot.
func (s dotSet) vector() (v Vector) {
	for _, run := range s {
		if run.first == 1 {
			v.Advance(Dot{run.origin, run.last})
		}
	}
	return v
}

// covered returns every dot that a vector covers.
func covered(v Vector) (s dotSet) {
	for _, d := range v {
		s = append(s, span{d.Origin, 1, d.Seq})
	}
	return s
}

// append encodes a set that has one span for each origin.
func (s dotSet) append(dst []byte) []byte {
	for _, run := range s {
		dst = binary.BigEndian.AppendUint64(dst, uint64(run.origin))
		dst = append(binary.AppendUvarint(binary.AppendUvarint(dst, run.first), run.last-run.first+1), 0)
	}
	return dst
}

// find returns where the span of an origin is or would go, in a set that has one for each.
func (s dotSet) find(o Origin) (int, bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].origin >= o })
	return i, i < len(s) && s[i].origin == o
}

// stretch makes the one span of d's origin reach d, in place.
func (s *dotSet) stretch(d Dot) {
	i, found := s.find(d.Origin)
	if !found {
		*s = slices.Insert(*s, i, span{d.Origin, d.Seq, d.Seq})
	}
	run := &(*s)[i]
	run.first, run.last = min(run.first, d.Seq), max(run.last, d.Seq)
}

// endBefore takes d, and all that follows it, out of the one span of its origin.
func (s *dotSet) endBefore(d Dot) {
	i, found := s.find(d.Origin)
	if found && (*s)[i].first >= d.Seq {
		*s = slices.Delete(*s, i, i+1)
	} else if found {
		(*s)[i].last = min((*s)[i].last, d.Seq-1)
	}
}

// latest returns the least vector that covers s.
func (s dotSet) latest() (v Vector) {
	for _, run := range s {
		v.Advance(Dot{run.origin, run.last})
	}
	return v
}

// meets reports whether v covers any dot of s.
func (s dotSet) meets(v Vector) bool {
	return slices.ContainsFunc(s, func(run span) bool { return v.Has(Dot{run.origin, run.first}) })
}

// beyond returns the dots of s that v does not cover.
func (s dotSet) beyond(v Vector) (rest dotSet) {
	for _, run := range s {
		run.first = max(run.first, v.Get(run.origin)+1)
		if run.first <= run.last {
			rest = append(rest, run)
		}
	}
	return rest
}

// appendDotSet sorts dots, which are distinct, and encodes them.
func appendDotSet(dst []byte, dots []Dot) []byte {
	if len(dots) > 1 {
		slices.SortFunc(dots, Dot.Compare)
	}
	for i := 0; i < len(dots); {
		origin, last := dots[i].Origin, uint64(0)
		dst = binary.BigEndian.AppendUint64(dst, uint64(origin))
		for i < len(dots) && dots[i].Origin == origin {
			first, n := dots[i].Seq, uint64(0)
			for ; i < len(dots) && dots[i] == (Dot{origin, first + n}); i++ {
				n++
			}
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, first-last), n)
			last = first + n - 1
		}
		dst = append(dst, 0)
	}
	return dst
}

// readDotSet appends the spans that b encodes to dst.
func readDotSet(dst dotSet, b []byte) dotSet {
	for r := codec.NewReader(b); r.More(); {
		origin, last := Origin(r.Uint64()), uint64(0)
		for gap := r.Uvarint(); gap != 0; gap = r.Uvarint() {
			first := last + gap
			last = first + r.Uvarint() - 1
			dst = append(dst, span{origin, first, last})
		}
	}
	return dst
}
