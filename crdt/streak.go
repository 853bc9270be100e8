package crdt

import "slices"

// longStreak is how many inserts in a row make a tree expect more at the same edge.
const longStreak = 8

// streak is the last inserts of a tree, as far as each came next to the one before, as those of a queue do.
type streak struct {
	leaf   PageID
	at     int // the place of the last in that leaf
	length int
}

func (s *streak) note(leaf PageID, at int) {
	if leaf != s.leaf || at != s.at+1 && (at != 0 || s.at != 0) {
		s.length = 0
	}
	s.leaf, s.at, s.length = leaf, at, s.length+1
}

// splitAtEdge gives a new leaf to the cell with which a long streak has just filled the i-th child, if that is at either end of it.
// Halving the leaf would copy all its cells, and leave each leaf of a queue half empty.
func (t *tree) splitAtEdge(parent *node, i int) (done bool) {
	old, at := parent.links[i], t.streak.at
	n := old.node
	if t.streak.leaf != old.id || t.streak.length < longStreak || at != 0 && at != n.len()-1 {
		return false
	}
	before, seam := parent.footprint()+n.footprint(), max(at, 1)
	fresh := t.newLink(&node{page: roomyPage(n.numbers[at], n.cell(at))}, 1)
	parent.insert(i+1, n.numbers[seam], n.boundAt(seam))
	n.delete(at)
	parent.links[i].size--
	parent.links = slices.Insert(parent.links, i+count(at > 0), fresh)
	t.streak.leaf, t.streak.at = fresh.id, 0
	t.grew(parent.footprint() + n.footprint() - before)
	t.split(parent, i+count(at == 0)) // it is still full if a cell's growth has filled it
	return true
}
