package crdt

import (
	"bytes"

	"github.com/sluicedb/sluice/internal/codec"
)

// A repair cannot apply edits in order, because some are missing. It takes them apart
// instead: what survives is every entry that was added and that no edit removes.

// Added yields the entries that e adds.
func (e Edit) Added(yield func(Entry) bool) {
	dot := e.First
	for r := codec.NewReader(e.body); r.More(); dot.Seq++ {
		m := readMutation(&r)
		if m.flags&adds != 0 && !yield(Entry{m.member, dot, m.payload}) {
			return
		}
	}
}

// Clearing is a removal by vector, from one key.
type Clearing struct {
	from, to []byte // a nil to is the end
	seen     Vector
}

// Takes reports whether c removes an entry of its key.
func (c Clearing) Takes(e Entry) bool {
	return c.seen.Has(e.Dot) && bytes.Compare(e.Member, c.from) >= 0 && (c.to == nil || bytes.Compare(e.Member, c.to) < 0)
}

// Includes reports whether c removes all that another does.
func (c Clearing) Includes(o Clearing) bool {
	return c.seen.Covers(o.seen) && bytes.Compare(c.from, o.from) <= 0 && (c.to == nil || o.to != nil && bytes.Compare(o.to, c.to) <= 0)
}

// Clearings yields the removals by vector of an edit that is not a wipe.
func (e Edit) Clearings(yield func(Clearing) bool) {
	for r := codec.NewReader(e.body); r.More(); {
		m := readMutation(&r)
		c := Clearing{seen: readDotSet(nil, m.removes).vector()}
		if m.flags == inRange {
			c.from, c.to = bytes.Clone(m.member), bytes.Clone(m.payload)
		}
		if c.seen != nil && !yield(c) {
			return
		}
	}
}

// Removed yields the dots that e removes beyond what Clearings says. Each is of its own key.
func (e Edit) Removed(yield func(Dot) bool) {
	for r := codec.NewReader(e.body); r.More(); {
		for _, s := range readDotSet(nil, readMutation(&r).removes) {
			for seq := s.first; s.first > 1 && seq <= s.last; seq++ {
				if !yield(Dot{s.origin, seq}) {
					return
				}
			}
		}
	}
}

// AddLatest is Add for an entry whose history has holes. A writer's entry replaces its
// earlier ones in the same cell, and the mutation that said so may be lost, so of two
// rivals only the one with the higher sequence stays. rival says which dots are e's rivals.
func (k *Key) AddLatest(e Entry, rival func(Dot) bool) {
	for other := range k.cell(e.Member).entries {
		if rival(other.Dot) && other.Dot.Seq > e.Dot.Seq {
			return
		}
	}
	earlier := func(d Dot) bool { return rival(d) && d.Seq < e.Dot.Seq }
	k.editCell(cellEdit{entry: e, adds: true, doomed: earlier})
	k.settle()
}

// Reissue writes an entry again as a new mutation, in place of its writer's earlier
// ones in that cell. It does nothing if the cell already says the same.
func Reissue(k *Key, c *Change, e Entry) {
	for other := range k.cell(e.Member).entries {
		if other.Dot.Origin == e.Dot.Origin && other.Dot.Seq < e.Dot.Seq {
			c.dots = append(c.dots, other.Dot)
		} else if bytes.Equal(other.Payload, e.Payload) {
			c.dots = c.dots[:0]
			return
		}
	}
	c.mutate(adds, e.Member, e.Payload)
}

// ReissueRemoves removes from k, with new mutations, the entries that e removes.
func ReissueRemoves(k *Key, c *Change, e Edit) {
	for r := codec.NewReader(e.body); r.More(); {
		m := readMutation(&r)
		removes, candidates := readDotSet(nil, m.removes), k.cell(m.member).entries
		flags, member := byte(0), m.member
		if m.flags&(anywhere|inRange) != 0 {
			flags, member, candidates = anywhere, nil, k.Entries
		}
		for entry := range candidates {
			inside := m.flags != inRange || bytes.Compare(m.member, entry.Member) <= 0 && bytes.Compare(entry.Member, m.payload) < 0
			if inside && removes.has(entry.Dot) {
				c.dots = append(c.dots, entry.Dot)
			}
		}
		if len(c.dots) > 0 {
			c.mutate(flags, member, nil)
		}
	}
}
