package crdt

import (
	"slices"

	"github.com/sluicedb/sluice/internal/codec"
)

const (
	fanout = 64
	// A leaf of several cells holds at most this many bytes, so that reading or
	// storing one cell never costs much more than that cell.
	maxLeafBytes = 4 << 10
)

func (n *node) full() bool {
	return n.len() >= fanout || n.links == nil && n.len() > 1 && n.bytes > maxLeafBytes
}

func (n *node) sparse() bool { return n.len() < fanout/4 && n.bytes < maxLeafBytes/4 }

// set adds a copy of c, or puts that in the place of its equal.
func (t *tree) set(number uint64, c cell) {
	f := t.seek(number, c.member())
	if n := f.leaf.node; f.found && t.owns(&f.leaf) && n.bytes+len(c) <= maxLeafBytes {
		before := n.footprint()
		n.replace(f.place(), c)
		t.grew(n.footprint() - before)
		return
	}
	f.lift()
	t.insert(&t.root, t.height, number, c)
	if t.root.node.full() {
		top := &node{links: []link{t.root}}
		top.insert(0, 0, nil)
		t.root = t.newLink(top, t.size())
		t.height++
		t.split(top, 0)
	}
}

// overwrite is set for a caller that knows that nobody holds the cell which c replaces.
// If c is no longer than that, it takes its very bytes, which spares the leaf a repacking.
func (t *tree) overwrite(number uint64, c cell) {
	f := t.seek(number, c.member())
	if n := f.leaf.node; f.found && t.owns(&f.leaf) && n.canOverwrite(f.place(), c) {
		before := n.footprint()
		n.overwrite(f.place(), c)
		t.grew(n.footprint() - before)
		return
	}
	t.set(number, c)
}

// insert puts c at the end of the finger's way.
func (t *tree) insert(l *link, height int, number uint64, c cell) {
	n, i, adds := t.own(l), int(t.finger.way[height]), !t.finger.found
	l.size += count(adds)
	if height > 0 {
		t.insert(&n.links[i], height-1, number, c)
		t.split(n, i)
		return
	}
	before := n.footprint()
	if adds {
		n.insert(i, number, c)
		t.streak.note(l.id, i)
	} else {
		n.replace(i, c)
	}
	t.grew(n.footprint() - before)
}

// split divides the i-th child until no part of it is full. The tree owns both nodes.
func (t *tree) split(parent *node, i int) {
	n := parent.links[i].node
	if !n.full() {
		return
	}
	if t.splitAtEdge(parent, i) {
		return
	}
	before, middle := parent.footprint()+n.footprint(), n.middle()
	upper, bound := &node{page: n.slice(middle, n.len())}, n.boundAt(middle)
	n.page = n.slice(0, middle)
	size := upper.len()
	if n.links != nil {
		upper.links = slices.Clone(n.links[middle:])
		n.links = slices.Delete(n.links, middle, len(n.links))
		size = addUp(upper.links)
	}
	parent.links[i].size -= size
	parent.insert(i+1, upper.numbers[0], bound)
	parent.links = slices.Insert(parent.links, i+1, t.newLink(upper, size))
	t.grew(parent.footprint() + n.footprint() - before)
	t.split(parent, i+1)
	t.split(parent, i)
}

// middle returns where to split n. A leaf is halved by bytes, which leaves a huge cell on its own.
func (n *node) middle() int {
	if n.links != nil {
		return n.len() / 2
	}
	i := 1
	for size := len(n.cell(0)); i < n.len()-1 && size+len(n.cell(i)) <= n.bytes/2; i++ {
		size += len(n.cell(i))
	}
	return i
}

// boundAt returns the shortest cell that, with the i-th number, parts the i-th cell from the one before.
func (n *node) boundAt(i int) cell {
	if n.links != nil {
		return n.cell(i)
	}
	if n.numbers[i-1] != n.numbers[i] {
		return codec.AppendBytes(nil, nil)
	}
	lower, upper, same := n.cell(i-1).member(), n.cell(i).member(), 0
	for same < len(lower) && lower[same] == upper[same] {
		same++
	}
	return codec.AppendBytes(nil, upper[:same+1])
}

// delete takes a cell out, if it is there.
func (t *tree) delete(number uint64, member []byte) {
	if f := t.seek(number, member); f.found {
		f.lift()
		t.remove(&t.root, t.height)
		t.lower()
	}
}

// remove takes out the cell at the end of the finger's way.
func (t *tree) remove(l *link, height int) {
	n, i := t.own(l), int(t.finger.way[height])
	l.size--
	if height == 0 {
		t.removeFromLeaf(n, i, i+1)
		return
	}
	t.remove(&n.links[i], height-1)
	t.mend(n, i)
}

func (t *tree) removeFromLeaf(n *node, from, to int) {
	before := n.footprint()
	for i := to - 1; i >= from; i-- {
		n.delete(i)
	}
	t.grew(n.footprint() - before)
}

// deleteRanks takes out the cells with ranks in [from, to). It reads only the nodes at the two ends.
func (t *tree) deleteRanks(from, to int) {
	if from < to {
		t.finger.lift()
		t.removeRanks(&t.root, from, to)
		t.lower()
	}
}

func (t *tree) removeRanks(l *link, from, to int) {
	n, end := t.own(l), l.size
	l.size -= to - from
	if n.links == nil {
		t.removeFromLeaf(n, from, to)
		return
	}
	for i := len(n.links) - 1; i >= 0; i-- {
		start := end - n.links[i].size
		switch {
		case from <= start && end <= to:
			t.unlink(n, i)
		case from < end && start < to:
			t.removeRanks(&n.links[i], max(from, start)-start, min(to, end)-start)
		}
		end = start
	}
}

// lower takes away the roots that have fewer than two children.
func (t *tree) lower() {
	for n := t.root.node; t.height > 0 && n != nil && len(n.links) <= 1; n = t.root.node {
		t.count(t.root.id, -n.footprint())
		if len(n.links) == 0 {
			t.root, t.height = t.newLink(new(node), 0), 0
			return
		}
		t.root = n.links[0]
		t.height--
	}
}

// mend follows a removal from the i-th child. A neighbour is not read from disk only to be joined.
func (t *tree) mend(parent *node, i int) {
	if parent.links[i].size == 0 {
		t.unlink(parent, i)
		return
	}
	if !parent.links[i].node.sparse() || len(parent.links) == 1 {
		return
	}
	i = min(i, len(parent.links)-2)
	if lower, upper := parent.links[i].node, parent.links[i+1].node; lower != nil && upper != nil &&
		lower.len()+upper.len() < fanout && lower.bytes+upper.bytes <= maxLeafBytes {
		t.join(parent, i)
	}
}

// unlink takes a child away, with all that is below it.
func (t *tree) unlink(parent *node, i int) {
	t.discard(parent.links[i])
	t.dropLink(parent, i)
}

// dropLink leaves as the first bound one that lies within the parent; see Page.probe.
func (t *tree) dropLink(parent *node, i int) {
	before := parent.footprint()
	parent.links = slices.Delete(parent.links, i, i+1)
	if i == 1 {
		i = 0
	}
	parent.delete(i)
	t.grew(parent.footprint() - before)
}

// join makes one child of two, which fit in one.
func (t *tree) join(parent *node, i int) {
	n, upper := t.own(&parent.links[i]), parent.links[i+1]
	seam, before := n.len(), n.footprint()
	n.extend(&upper.node.page)
	if n.links != nil {
		n.links = append(n.links, upper.node.links...)
		n.numbers[seam] = parent.numbers[i+1]
		n.replace(seam, parent.cell(i+1))
	}
	t.grew(n.footprint() - before)
	t.count(upper.id, -upper.node.footprint())
	parent.links[i].size += upper.size
	t.dropLink(parent, i+1)
}
