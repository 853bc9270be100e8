package crdt

import "bytes"

// maxHeight is beyond any tree that a disk could hold, since only a root with fanout children adds a level.
const maxHeight = 15

// finger is the way to the place that a tree has last looked up, until the tree changes shape.
// A write looks its cell up to describe itself, again to apply that, and a third time to store
// the result. With the finger, only the first of those is a search.
type finger struct {
	leaf  link                 // its node is nil if the finger points nowhere
	way   [maxHeight + 1]uint8 // for each height, the link that was taken; for the leaf, the place
	found bool                 // a cell lies at that place; otherwise one would go there

	number uint64
	member []byte // a copy, unless it is too long to keep
	kept   bool
}

func (f *finger) place() int { return int(f.way[0]) }

// lift makes the finger point nowhere. Whatever adds, removes or moves a cell or a node calls it.
func (f *finger) lift() { f.leaf = link{} }

// seek points the tree's finger at where a cell is or would go, and returns it.
func (t *tree) seek(number uint64, member []byte) *finger {
	f := &t.finger
	if f.leaf.node != nil && f.kept && f.number == number && bytes.Equal(f.member, member) {
		return f
	}
	f.lift() // the Pager may abandon the search
	l := &t.root
	n := t.open(l)
	for height := t.height; height > 0; height-- {
		i := n.child(number, member)
		f.way[height], l = uint8(i), &n.links[i]
		n = t.open(l)
	}
	place, found := n.find(0, number, member)
	f.way[0], f.found, f.number, f.kept = uint8(place), found, number, len(member) <= keptBuffer
	if f.kept {
		f.member = append(f.member[:0], member...)
	}
	f.leaf = link{l.id, l.size, n}
	return f
}
