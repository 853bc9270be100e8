package oracle

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// MaxWrites is how many writes a History can hold.
const MaxWrites = 640

// Writes is a set of writes, by number.
type Writes [MaxWrites / 64]uint64

// Add puts a write in the set.
func (w *Writes) Add(id int) { w[id/64] |= 1 << (id % 64) }

// Has reports whether a write is in the set.
func (w *Writes) Has(id int) bool { return w[id/64]&(1<<(id%64)) != 0 }

// Union returns the writes in either set.
func (w Writes) Union(other Writes) Writes {
	for i := range w {
		w[i] |= other[i]
	}
	return w
}

// Common returns the writes in both sets.
func (w Writes) Common(other Writes) Writes {
	for i := range w {
		w[i] &= other[i]
	}
	return w
}

// Without returns the writes that are not in other.
func (w Writes) Without(other Writes) Writes {
	for i := range w {
		w[i] &^= other[i]
	}
	return w
}

// Lacks returns the first write of wanted that is not in w, if there is one.
func (w Writes) Lacks(wanted Writes) (id int, ok bool) {
	for i := range w {
		if missing := wanted[i] &^ w[i]; missing != 0 {
			return i*64 + bits.TrailingZeros64(missing), true
		}
	}
	return 0, false
}

// fact is something that a write said: a step, a value, a pair, a cutoff or a leaf.
type fact struct {
	write    int
	number   uint64
	negative bool
	cutoff   bool
	path     string
	value    string
	muted    bool   // an increment that adds nothing; see Mute
	undoneBy Writes // the writes that saw it and took it away

	// In a Redis key, where number is its time and path its field.
	verb     Verb
	kind     Kind
	amount   float64
	deadline int64
	life     uint64 // the time of the SET that began the string
	writer   uint64

	// Of a long string, whose value then depends on the view; see show.
	unpatched string
	patches   []*patch
	heads     []*patch // those in view that no other has seen

	// Of a string, likewise.
	marks, marksInView []*mark
}

// History is every write of a run. The zero value is empty.
type History struct {
	facts  map[Key][]*fact
	writes int
}

// standing returns the facts that some write in view stated and none took away.
func (h *History) standing(key Key, view Writes) (facts []*fact) {
next:
	for _, f := range h.facts[key] {
		if !view.Has(f.write) {
			continue
		}
		for i := range view {
			if view[i]&f.undoneBy[i] != 0 {
				continue next
			}
		}
		if f.patches != nil {
			f.show(view)
		}
		f.marksInView = slices.DeleteFunc(slices.Clone(f.marks), func(m *mark) bool { return !view.Has(m.write) })
		facts = append(facts, f)
	}
	return facts
}

// Record adds a command that had seen the given writes. It returns the command's
// number, and whether it stated or took away anything.
func (h *History) Record(key Key, c Command, seen Writes) (id int, effective bool) {
	id, h.writes = h.writes, h.writes+1
	standing := h.standing(key, seen)
	e := effect{undoes: nothing}
	if key.Type == Redis {
		e = effectOf(c, standing)
	} else if c.Verb != Sweep {
		e = effect{undoes: func(f *fact) bool { return undoes(key.Type, c, f) }, states: states(key.Type, c, standing)}
	}
	for _, f := range standing {
		if e.undoes(f) {
			f.undoneBy.Add(id)
			effective = true
		}
	}
	if h.facts == nil {
		h.facts = map[Key][]*fact{}
	}
	for _, f := range e.states {
		f.write, effective = id, true
		h.facts[key] = append(h.facts[key], &f)
	}
	if e.mark != nil {
		f := cmp.Or(e.patched, h.facts[key][len(h.facts[key])-1])
		e.mark.write, effective = id, true
		f.marks = append(f.marks, e.mark)
	}
	if e.patch != nil {
		f := cmp.Or(e.patched, h.facts[key][len(h.facts[key])-1])
		if f.patches == nil {
			f.unpatched = f.value
		}
		e.patch.write, e.patch.seen, effective = id, seen, true
		f.patches = append(f.patches, e.patch)
	}
	return id, effective
}

// RecordWipe is Record for a FLUSHDB, which takes away all that it has seen of a database.
func (h *History) RecordWipe(db int, seen Writes) (id int) {
	id, h.writes = h.writes, h.writes+1
	for key, facts := range h.facts {
		for _, f := range facts {
			if key.DB == db && seen.Has(f.write) {
				f.undoneBy.Add(id)
			}
		}
	}
	return id
}

// Mute has some increments of a key count as zero, and the others in full, until the next call for that key.
func (h *History) Mute(key Key, steps Writes) {
	for _, f := range h.facts[key] {
		f.muted = steps.Has(f.write)
	}
}

// Withdraw forgets the commands from a number on, as if they had never been given.
func (h *History) Withdraw(first int) {
	var kept Writes
	for id := range first {
		kept.Add(id)
	}
	for key, facts := range h.facts {
		h.facts[key] = slices.DeleteFunc(facts, func(f *fact) bool { return f.write >= first })
		for _, f := range h.facts[key] {
			f.undoneBy = f.undoneBy.Common(kept)
			f.marks = slices.DeleteFunc(f.marks, func(m *mark) bool { return m.write >= first })
			f.patches = slices.DeleteFunc(f.patches, func(p *patch) bool { return p.write >= first })
		}
	}
	h.writes = first
}

// undoes says whether c takes away a fact that it has seen.
func undoes(t Type, c Command, f *fact) bool {
	switch {
	case c.Verb == Del || t == MVReg:
		return true
	case t != UJSON:
		return false
	case c.Verb == Rm:
		return f.path == c.Path && f.value == c.Value
	}
	return c.Verb != Ins && strings.HasPrefix(f.path, c.Path)
}

// states returns the facts that c adds to those that it has seen.
func states(t Type, c Command, seen []*fact) []fact {
	stated := fact{number: c.Number, negative: c.Verb == Dec, path: c.Path, value: c.Value}
	switch {
	case c.Verb == Del, t == UJSON && (c.Verb == Rm || c.Verb == Clr):
		return nil
	case t == TReg && slices.ContainsFunc(seen, func(f *fact) bool { return newestFirst(f, &stated) <= 0 }):
		return nil
	case t == TLog:
		return logStates(c, seen)
	case t == UJSON && c.Verb == Set:
		var leaves []fact
		for _, leaf := range c.Leaves {
			leaves = append(leaves, fact{path: c.Path + leaf.Path, value: leaf.JSON})
		}
		return leaves
	}
	return []fact{stated}
}

func logStates(c Command, seen []*fact) []fact {
	cutoff, pairs := readLog(seen)
	var raised uint64
	switch {
	case c.Verb == Ins:
		pair := fact{number: c.Number, value: c.Value}
		if _, present := slices.BinarySearchFunc(pairs, &pair, newestFirst); present || c.Number < cutoff {
			return nil
		}
		return []fact{pair}
	case c.Verb == TrimAt:
		raised = c.Number
	case len(pairs) == 0:
	case c.Verb == Clr || c.Number == 0:
		raised = pairs[0].number + 1
	case c.Number <= uint64(len(pairs)):
		raised = pairs[c.Number-1].number
	}
	if raised <= cutoff {
		return nil
	}
	return []fact{{number: raised, cutoff: true}}
}
