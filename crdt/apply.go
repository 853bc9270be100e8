package crdt

import "github.com/sluicedb/sluice/internal/codec"

// Apply performs the mutations of e on k. Applying an edit again changes
// nothing. The journal may be nil.
func (k *Key) Apply(e Edit, journal Journal) {
	if journal != nil || !k.applyLone(&e) {
		k.applyAny(e, journal)
	}
}

func (k *Key) applyAny(e Edit, journal Journal) {
	dot := e.First
	for r := codec.NewReader(e.body); r.More(); dot.Seq++ {
		m := readMutation(&r)
		edit := cellEdit{entry: Entry{m.member, dot, m.payload}, adds: m.flags&adds != 0, journal: journal}
		if m.flags&anywhere != 0 {
			k.dropSet(m.removes, journal)
		} else {
			k.removes = readDotSet(k.removes[:0], m.removes)
			edit.removes = k.removes
		}
		if edit.adds || m.flags&anywhere == 0 {
			k.editCell(edit)
		}
	}
	if cap(k.removes) > 1024 {
		k.removes = nil
	}
}

// Add puts in an entry that another replica holds, unless it is there.
func (k *Key) Add(e Entry, journal Journal) {
	k.editCell(cellEdit{entry: e, adds: true, journal: journal})
}

func (k *Key) editCell(edit cellEdit) {
	if k.tree != nil {
		if edit.adds {
			k.index.latest.Advance(edit.entry.Dot)
		}
		k.rewrite(k.cell(edit.entry.Member), edit)
		return
	}
	offset, old := k.locate(edit.entry.Member)
	out := append(k.spare(), k.packed[:offset]...)
	out = appendEdited(out, old, edit)
	k.adopt(append(out, k.packed[offset+len(old):]...))
	if old == nil {
		k.noteRun(edit.entry.Member)
	}
}

// spare returns the buffer that k.packed does not lie in.
func (k *Key) spare() []byte { return k.buffers[k.turn][:0] }

func (k *Key) adopt(packed []byte) {
	k.packed, k.lone, k.buffers[k.turn] = packed, lone{}, packed
	k.turn ^= 1
}

// put swaps a cell of the tree for a copy of edited, and leaves the index to the caller.
func (k *Key) put(old, edited cell) {
	k.bytes += edited.footprint() - old.footprint()
	if edited != nil {
		k.tree.set(lead(edited.member()), edited)
	} else if old != nil {
		k.tree.delete(lead(old.member()), old.member())
	}
}

// adoptCell copies a cell into the tree, which has none of that member.
func (k *Key) adoptCell(c cell) {
	for e := range c.entries {
		k.index.latest.Advance(e.Dot)
	}
	k.replace(nil, c)
}

// rewrite applies an edit to a cell of the tree.
func (k *Key) rewrite(old cell, edit cellEdit) {
	edited := appendEdited(k.spare(), old, edit)
	k.replace(old, edited)
	if cap(edited) <= keptBuffer {
		k.buffers[k.turn] = edited
	}
}
