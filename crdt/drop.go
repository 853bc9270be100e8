package crdt

// A tree is rebuilt from its survivors if they are at most one in this many of its cells.
const fewSurvivors = 8

// Drop removes every entry whose dot is doomed. It reads the whole key.
// The journal may keep doomed, whose answers must therefore never change.
func (k *Key) Drop(doomed func(Dot) bool, journal Journal) {
	if k.tree == nil {
		k.dropPacked(doomed, journal)
		return
	}
	if survivors, few := k.survivors(doomed); few {
		k.cutTo(survivors, doomed, journal)
		return
	}
	var hit []cell
	k.ascend(nil, func(c cell) bool {
		if gone, _ := c.tally(doomed); gone > 0 {
			hit = append(hit, c)
		}
		return true
	})
	for _, c := range hit {
		k.rewrite(c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed, journal: journal})
	}
}

// Holds reports whether k has an entry whose dot is doomed.
func (k *Key) Holds(doomed func(Dot) bool) bool {
	for e := range k.Entries {
		if doomed(e.Dot) {
			return true
		}
	}
	return false
}

// dropSet is Drop for the encoded dots of a mutation. If they cover all that
// a tree has ever held, it takes constant time.
func (k *Key) dropSet(encoded []byte, journal Journal) {
	if k.tree == nil {
		k.removes = readDotSet(k.removes[:0], encoded)
		k.dropPacked(k.removes.has, journal)
		return
	}
	doomed := readDotSet(nil, encoded)
	if doomed.vector().Covers(k.index.latest) {
		k.cutTo(nil, doomed.has, journal)
		return
	}
	k.Drop(doomed.has, journal)
}

func (k *Key) dropPacked(doomed func(Dot) bool, journal Journal) {
	out := k.spare()
	k.ascend(nil, func(c cell) bool {
		out = appendEdited(out, c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed, journal: journal})
		return true
	})
	k.adopt(out)
}

// tally counts the entries of a cell that are doomed, and those that are not.
func (c cell) tally(doomed func(Dot) bool) (gone, kept int) {
	for e := range c.entries {
		if doomed(e.Dot) {
			gone++
		} else {
			kept++
		}
	}
	return gone, kept
}

// survivors returns the cells that keep an entry. It gives up once they are more than a few.
func (k *Key) survivors(doomed func(Dot) bool) (cells []cell, few bool) {
	most := k.tree.size / fewSurvivors
	k.ascend(nil, func(c cell) bool {
		if _, kept := c.tally(doomed); kept > 0 {
			cells = append(cells, c)
		}
		return len(cells) <= most
	})
	return cells, len(cells) <= most
}

// cutTo gives k a new tree of what survives in some cells. The old tree is not touched:
// the collector frees it in the background, once the journal has done with it.
func (k *Key) cutTo(survivors []cell, doomed func(Dot) bool, journal Journal) {
	if k.tree.size == 0 {
		return
	}
	before := &Key{tree: k.tree, bytes: k.bytes, index: k.index}
	k.tree, k.bytes, k.index = newTree(), 0, index{}
	for _, c := range survivors {
		k.adoptCell(appendEdited(k.spare(), c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed}))
	}
	if journal != nil {
		journal.Cut(Cut{before, doomed})
	}
}

// Cut is the removal of all or most of a large key, in one step.
type Cut struct {
	Before *Key           // the key as it was; it must not be changed
	Doomed func(Dot) bool // which of its entries went
}

// Undo gives k back what it held before a cut. The cut may not be used afterwards.
func (k *Key) Undo(cut Cut) {
	k.tree, k.bytes, k.index = cut.Before.tree, cut.Before.bytes, cut.Before.index
}

// Remove takes one entry out, if it is there. It is the reverse of Add.
func (k *Key) Remove(member []byte, d Dot) {
	k.removes = append(k.removes[:0], span{d.Origin, d.Seq, d.Seq})
	k.editCell(cellEdit{entry: Entry{Member: member}, removes: k.removes})
}
