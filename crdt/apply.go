package crdt

import "github.com/sluicedb/sluice/internal/codec"

// Apply performs the mutations of e on k. Applying an edit again changes
// nothing. The journal may be nil.
func (k *Key) Apply(e Edit, journal Journal) {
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
	k.tree.Scan(func(c cell) bool {
		for e := range c.entries {
			if doomed(e.Dot) {
				hit = append(hit, c)
				break
			}
		}
		return true
	})
	cleared := len(hit) == k.tree.Len() // far quicker than taking the cells out one by one
	if cleared {
		k.tree.Clear()
		k.bytes = 0
	}
	for _, c := range hit {
		edited := appendEdited(k.spare(), c, cellEdit{entry: Entry{Member: c.member()}, doomed: doomed, journal: journal})
		if cleared {
			c = nil
		}
		k.replace(c, edited)
	}
}

func (k *Key) editCell(edit cellEdit) {
	if k.tree != nil {
		old := k.cell(edit.entry.Member)
		k.replace(old, appendEdited(k.spare(), old, edit))
		return
	}
	offset, old := k.locate(edit.entry.Member)
	out := append(k.spare(), k.packed[:offset]...)
	out = appendEdited(out, old, edit)
	k.adopt(append(out, k.packed[offset+len(old):]...))
}

// spare returns the buffer that k.packed does not lie in.
func (k *Key) spare() []byte { return k.buffers[k.turn][:0] }

func (k *Key) adopt(packed []byte) {
	k.packed, k.buffers[k.turn] = packed, packed
	k.turn ^= 1
}

// replace swaps a cell of the tree for a copy of edited. Either may be empty.
func (k *Key) replace(old, edited cell) {
	if len(old) > 0 {
		k.bytes -= len(old) + cellOverhead
	}
	if len(edited) > 0 {
		k.tree.Set(append(make(cell, 0, len(edited)), edited...))
		k.bytes += len(edited) + cellOverhead
	} else if len(old) > 0 {
		k.tree.Delete(old)
	}
	if cap(edited) <= 256 { // every large key has its own, so keep only a small one
		k.buffers[k.turn] = edited
	}
}
