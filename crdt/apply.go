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
		k.removes = readDotSet(k.removes[:0], m.removes)
		edit := cellEdit{entry: Entry{m.member, dot, m.payload}, adds: m.flags&adds != 0, removes: k.removes, journal: journal}
		if m.flags&anywhere != 0 {
			k.Drop(k.removes.has, journal)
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

// Drop removes every entry whose dot is doomed. It reads the whole key.
func (k *Key) Drop(doomed func(Dot) bool, journal Journal) {
	if k.tree == nil {
		out := k.spare()
		k.ascend(nil, func(c cell) bool {
			out = appendEdited(out, c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed, journal: journal})
			return true
		})
		k.adopt(out)
		return
	}
	var hit []cell
	k.ascend(nil, func(c cell) bool {
		for e := range c.entries {
			if doomed(e.Dot) {
				hit = append(hit, c)
				break
			}
		}
		return true
	})
	cleared := len(hit) == k.tree.size // far quicker than taking the cells out one by one
	if cleared {
		k.tree, k.bytes, k.index = newTree(), 0, index{}
	}
	for _, c := range hit {
		k.rewrite(c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed, journal: journal}, cleared)
	}
}

func (k *Key) editCell(edit cellEdit) {
	if k.tree != nil {
		k.rewrite(k.cell(edit.entry.Member), edit, false)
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

// put swaps a cell of the tree for a copy of edited, and leaves the index to the caller. It returns the cell that the tree now holds.
func (k *Key) put(old, edited cell) (held cell) {
	if old != nil {
		k.bytes -= len(old) + cellOverhead
	}
	if edited != nil {
		held = append(make(cell, 0, len(edited)), edited...)
		k.tree.set(lead(held.member()), held)
		k.bytes += len(edited) + cellOverhead
	} else if old != nil {
		k.tree.delete(lead(old.member()), old.member())
	}
	return held
}

// rewrite applies an edit to a cell of the tree. If gone is set, the caller has already taken the cell out of the tree.
func (k *Key) rewrite(old cell, edit cellEdit, gone bool) {
	edited := appendEdited(k.spare(), old, edit)
	if gone {
		old = nil
	}
	k.replace(old, edited)
	if cap(edited) <= keptBuffer {
		k.buffers[k.turn] = edited
	}
}
