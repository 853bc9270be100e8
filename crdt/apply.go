package crdt

import "github.com/sluicedb/sluice/internal/codec"

// Apply performs the mutations of e on k. Applying an edit again changes nothing.
// The journal is nil, unless EditsInPlace is true.
func (k *Key) Apply(e Edit, journal Journal) {
	if k.applyElement(&e, journal) {
		return
	}
	if journal != nil || !k.applyLone(&e) && !k.applyFill(&e) {
		k.applyAny(e, journal)
	}
}

// EditsInPlace reports whether applying e to a large key is sure to need no page from
// the Pager, and to read no more than the cells that it names.
func (k *Key) EditsInPlace(e *Edit) bool { return k.EditsInPlaceAfter(e, 0) }

// EditsInPlaceAfter is EditsInPlace for an edit that follows up to so many others, of which it is true as well.
func (k *Key) EditsInPlaceAfter(e *Edit, others int) bool {
	return !e.Searches() && (k.Resident() || k.touchesOneLoadedLeaf(e, others))
}

// touchesOneLoadedLeaf is for the ends of a queue whose middle is on disk. The cells of a sequence stand by themselves,
// so a change of one reads no other page. Nor does undoing it, as long as its leaf stays. If the key has
// another kind too, its standing may depend on pages of that.
func (k *Key) touchesOneLoadedLeaf(e *Edit, others int) bool {
	if e.Count != 1 {
		return false
	}
	r := codec.NewReader(e.body)
	member := readMutation(&r).member
	if kind := kindOf(member); !kind.isSequence() || k.index.cells[kind] < 2+others || k.view().mixed {
		return false
	}
	leaf := k.tree.loadedLeaf(lead(member), member)
	return leaf != nil && leaf.len() > 1+others // each of them may take a cell away
}

func (k *Key) applyAny(e Edit, journal Journal) {
	dot := e.First
	for r := codec.NewReader(e.body); r.More(); dot.Seq++ {
		m := readMutation(&r)
		k.removes = readDotSet(k.removes[:0], m.removes)
		edit := cellEdit{entry: Entry{m.member, dot, m.payload}, adds: m.flags&adds != 0, journal: journal}
		switch {
		case m.flags&anywhere != 0:
			k.dropSet(nil, nil, k.removes)
		case m.flags == inRange:
			k.dropSet(m.member, m.payload, k.removes)
		case m.flags != everyKey:
			edit.removes = k.removes
		}
		if edit.adds || m.flags == 0 {
			k.editCell(edit)
		}
	}
	if cap(k.removes) > 1024 {
		k.removes = nil
	}
	k.settle()
}

// Add puts in an entry that another replica holds, unless it is there.
func (k *Key) Add(e Entry) {
	k.editCell(cellEdit{entry: e, adds: true})
	k.settle()
}

// Remove takes one entry out, if it is there. It is the reverse of Add.
func (k *Key) Remove(member []byte, d Dot) {
	k.removes = append(k.removes[:0], span{d.Origin, d.Seq, d.Seq})
	k.editCell(cellEdit{entry: Entry{Member: member}, removes: k.removes})
	k.settle()
}

// Rewind says that an origin's mutations from a dot on have been undone, so that their dots may be used again.
func (k *Key) Rewind(to Dot) { k.index.dots.endBefore(to) }

// settle ends each change of a key, so that a tree's standing is known without reading a page.
func (k *Key) settle() {
	if k.tree != nil {
		k.index.standing = k.findStanding()
		if k.estimate.Load() != 0 {
			k.estimate.Store(0)
		}
	}
}

func (k *Key) editCell(edit cellEdit) {
	if k.tree != nil {
		if edit.adds {
			k.index.dots.stretch(edit.entry.Dot)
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
	k.packed, k.lone, k.count.looked, k.buffers[k.turn] = packed, lone{}, false, packed
	k.turn ^= 1
}

// put swaps a cell of the tree for a copy of edited, and leaves the index to the caller.
func (k *Key) put(old, edited cell) {
	k.index.total = max(k.index.total+len(edited)-len(old), 0)
	if edited != nil {
		k.index.longest = max(k.index.longest, len(edited))
		k.tree.set(lead(edited.member()), edited)
	} else if old != nil {
		k.tree.delete(lead(old.member()), old.member())
	}
}

// adoptCell copies a cell into the tree, which has none of that member.
func (k *Key) adoptCell(c cell) {
	for e := range c.entries {
		k.index.dots.stretch(e.Dot)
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
