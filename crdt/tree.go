package crdt

import (
	"bytes"
	"math/bits"
	"sort"
	"sync/atomic"
)

// tree is a B+ tree of cells, ordered by a number that comes with each and then by
// member. General-purpose trees follow a pointer for each comparison and for each
// step of a rank, and in a large key each of those misses the processor's cache.
// Here a node holds the numbers and its children's sizes side by side.
//
// Each node is also a page that storage can keep on disk; see paging.go.
type tree struct {
	*paging
	root   link
	height int // zero if the root is a leaf

	finger finger
	streak streak
}

// link leads to a node.
type link struct {
	id   PageID
	size int   // the cells in and below it
	node *node // nil if it is not in memory
}

// node is a leaf, or has links. Then its i-th cell and number are a bound: they lie at or before
// all of child i, and after all of the child before. No search uses the first bound.
type node struct {
	page
	links []link
	used  atomic.Bool // since Shed last looked
}

func newTree(p *paging) *tree {
	t := &tree{paging: p}
	t.root = t.newLink(new(node), 0)
	return t
}

func (t *tree) size() int { return t.root.size }

// below counts the sorted numbers that are less than number. Its search has no branch to mispredict.
func below(numbers []uint64, number uint64) (n int) {
	// A queue or a stream is nearly always searched at one of its ends.
	if len(numbers) == 0 || number <= numbers[0] {
		return 0
	} else if number > numbers[len(numbers)-1] {
		return len(numbers)
	}
	for size := len(numbers); size > 0; size /= 2 {
		_, less := bits.Sub64(numbers[n+size/2], number, 0)
		n += (size - size/2) & -int(less)
	}
	return n
}

// find returns where in n a cell is or would go.
func (n *node) find(from int, number uint64, member []byte) (int, bool) {
	from += below(n.numbers[from:], number)
	if from == len(n.numbers) || n.numbers[from] != number {
		return from, false
	}
	to := from + 1
	if to < len(n.numbers) && n.numbers[to] == number {
		to = len(n.numbers)
	}
	if to-from > 2 && n.numbers[to-1] == number && bytes.Compare(n.cell(to-1).member(), member) < 0 { // a stream's entry of the same millisecond
		return to, false
	}
	for from < to {
		mid, order := int(uint(from+to)>>1), 1
		if n.numbers[mid] == number {
			order = bytes.Compare(n.cell(mid).member(), member)
		}
		switch {
		case order == 0:
			return mid, true
		case order < 0:
			from = mid + 1
		default:
			to = mid
		}
	}
	return from, false
}

func (n *node) child(number uint64, member []byte) int {
	i, found := n.find(1, number, member)
	return i - count(!found)
}

func (t *tree) get(number uint64, member []byte) cell {
	if f := t.seek(number, member); f.found {
		return f.leaf.node.cell(f.place())
	}
	return nil
}

// loadedLeaf returns the leaf in which a cell is or would go, or nil if that is not in memory.
func (t *tree) loadedLeaf(number uint64, member []byte) *node {
	n := t.root.node
	for n != nil && n.links != nil {
		n = n.links[n.child(number, member)].node
	}
	return n
}

// rank returns how many cells come before the first that has reached something. reached also
// sees bounds, which are places between cells: only their numbers and members mean anything.
func (t *tree) rank(reached func(uint64, cell) bool) (rank int) {
	n := t.open(&t.root)
	for n.links != nil {
		i := sort.Search(n.len()-1, func(i int) bool { return reached(n.numbers[i+1], n.cell(i+1)) })
		rank, n = rank+addUp(n.links[:i]), t.open(&n.links[i])
	}
	return rank + sort.Search(n.len(), func(i int) bool { return reached(n.numbers[i], n.cell(i)) })
}

// rankOf is rank for the place of a number and a member.
func (t *tree) rankOf(number uint64, member []byte) (rank int) {
	l := &t.root
	n := t.open(l)
	for n.links != nil {
		i := n.child(number, member)
		if i > len(n.links)/2 { // it is quicker to count from the nearer end
			rank += l.size - addUp(n.links[i:])
		} else {
			rank += addUp(n.links[:i])
		}
		l = &n.links[i]
		n = t.open(l)
	}
	place, _ := n.find(0, number, member)
	return rank + place
}

func addUp(links []link) (cells int) {
	for i := range links {
		cells += links[i].size
	}
	return cells
}

// walk visits the cells from a rank on, upwards with a step of 1 and downwards with -1.
func (t *tree) walk(rank, step int, visit func(uint64, cell) bool) {
	t.walkBelow(&t.root, rank, step, visit)
}

func (t *tree) walkBelow(l *link, rank, step int, visit func(uint64, cell) bool) bool {
	n := t.open(l)
	if n.links == nil {
		return t.walkLeaf(n, rank, step, visit)
	}
	i, rank := n.childAt(rank, l.size)
	for first := true; i >= 0 && i < len(n.links); i, first = i+step, false {
		if !first {
			rank = count(step < 0) * (n.links[i].size - 1)
		}
		if !t.walkBelow(&n.links[i], rank, step, visit) {
			return false
		}
	}
	return true
}

// childAt returns the child that has the cell with a rank, and its rank there. It counts from the nearer end of n's cells.
func (n *node) childAt(rank, cells int) (i, within int) {
	if rank > cells/2 && rank < cells {
		for i, rank = len(n.links), rank-cells; rank < 0; rank += n.links[i].size {
			i--
		}
		return i, rank
	}
	for ; i < len(n.links) && rank >= n.links[i].size; i++ {
		rank -= n.links[i].size
	}
	return i, rank
}

func (t *tree) walkLeaf(n *node, i, step int, visit func(uint64, cell) bool) bool {
	going, work := true, 0
	for ; going && i >= 0 && i < n.len(); i += step {
		c := n.cell(i)
		going, work = visit(n.numbers[i], c), work+1+len(c)/BytesPerWork
	}
	t.spend(work)
	return going
}

// ascend visits the cells from the place of a number and a member on.
func (t *tree) ascend(number uint64, member []byte, visit func(uint64, cell) bool) {
	t.ascendBelow(&t.root, number, member, visit)
}

func (t *tree) ascendBelow(l *link, number uint64, member []byte, visit func(uint64, cell) bool) bool {
	n := t.open(l)
	if n.links == nil {
		i, _ := n.find(0, number, member)
		return t.walkLeaf(n, i, 1, visit)
	}
	i := n.child(number, member)
	going := t.ascendBelow(&n.links[i], number, member, visit)
	for i++; going && i < len(n.links); i++ {
		going = t.walkBelow(&n.links[i], 0, 1, visit)
	}
	return going
}

// at returns the cell with a rank, which exists.
func (t *tree) at(rank int) (found cell) {
	t.walk(rank, 1, func(_ uint64, c cell) bool { found = c; return false })
	return found
}
