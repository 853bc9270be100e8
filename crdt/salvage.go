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

// Cleared returns a vector of which e removes every dot, from its own key. Other keys keep theirs.
func (e Edit) Cleared() (v Vector) {
	for r := codec.NewReader(e.body); r.More(); {
		v.Join(readDotSet(nil, readMutation(&r).removes).vector())
	}
	return v
}

// Removed yields the dots that e removes beyond what Cleared says. Each is of its own key.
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
func (k *Key) AddLatest(e Entry, rival func(Dot) bool, journal Journal) {
	for other := range k.cell(e.Member).entries {
		if rival(other.Dot) && other.Dot.Seq > e.Dot.Seq {
			return
		}
	}
	earlier := func(d Dot) bool { return rival(d) && d.Seq < e.Dot.Seq }
	k.editCell(cellEdit{entry: e, adds: true, doomed: earlier, journal: journal})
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
		if m.flags&anywhere != 0 {
			candidates = k.Entries
		}
		for entry := range candidates {
			if removes.has(entry.Dot) {
				c.dots = append(c.dots, entry.Dot)
			}
		}
		if len(c.dots) > 0 {
			c.mutate(m.flags&anywhere, m.member, nil)
		}
	}
}
