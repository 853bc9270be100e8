package crdt

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"

	"github.com/sluicedb/sluice/internal/codec"
)

const fanout = 64

// tree is a B+ tree of cells, ordered by a number that comes with each and then by
// member. General-purpose trees follow a pointer for each comparison and for each
// step of a rank, and in a large key each of those misses the processor's cache.
// Here a node holds the numbers and its children's sizes side by side.
type tree struct {
	root  *node
	size  int
	owner *byte // nodes with another owner are shared with a copy

	// The leaf and place that get last found, until the tree changes shape. A write looks
	// its cell up to describe itself, again to apply that, and then replaces it.
	finger *node
	place  int
}

// node is a leaf, or has children. Then its i-th cell and number lie at or before
// all of child i and after all of the child before; the first pair is not used.
type node struct {
	page
	owner    *byte
	children []*node
	sizes    []int
}

func newTree() *tree {
	owner := new(byte)
	return &tree{root: &node{owner: owner}, owner: owner}
}

// copy takes constant time. The result may be read, by one goroutine, while t changes.
func (t *tree) copy() *tree {
	t.owner = new(byte)
	return &tree{root: t.root, size: t.size, owner: new(byte)}
}

// own returns the node that a link points to, having copied it if it is shared.
func (t *tree) own(link **node) *node {
	if n := *link; n.owner != t.owner {
		*link = &node{n.clone(), t.owner, slices.Clone(n.children), slices.Clone(n.sizes)}
	}
	return *link
}

// below counts the sorted numbers that are less than number. It has no branch to mispredict.
func below(numbers []uint64, number uint64) (n int) {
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

func (t *tree) fingers(number uint64, member []byte) bool {
	return t.finger != nil && t.finger.numbers[t.place] == number && bytes.Equal(t.finger.cell(t.place).member(), member)
}

func (t *tree) get(number uint64, member []byte) cell {
	if t.fingers(number, member) {
		return t.finger.cell(t.place)
	}
	n := t.root
	for n.children != nil {
		n = n.children[n.child(number, member)]
	}
	if i, found := n.find(0, number, member); found {
		t.finger, t.place = n, i
		return n.cell(i)
	}
	return nil
}

// set adds a copy of c, or puts that in the place of its equal.
func (t *tree) set(number uint64, c cell) {
	if t.fingers(number, c.member()) && t.finger.owner == t.owner {
		t.finger.replace(t.place, c)
		return
	}
	t.finger = nil
	t.size += count(t.insert(t.own(&t.root), number, c))
	if old := t.root; old.len() >= fanout {
		t.root = &node{owner: t.owner, children: []*node{old}, sizes: []int{t.size}}
		t.root.insert(0, 0, nil)
		t.split(t.root, 0)
	}
}

func (t *tree) insert(n *node, number uint64, c cell) (added bool) {
	if n.children == nil {
		i, found := n.find(0, number, c.member())
		if found {
			n.replace(i, c)
		} else {
			n.insert(i, number, c)
		}
		return !found
	}
	i := n.child(number, c.member())
	added = t.insert(t.own(&n.children[i]), number, c)
	if added {
		n.sizes[i]++
		if n.children[i].len() >= fanout {
			t.split(n, i)
		}
	}
	return added
}

func (t *tree) split(parent *node, i int) {
	const half = fanout / 2
	n := parent.children[i]
	upper := &node{page: n.slice(half, n.len()), owner: t.owner}
	n.page = n.slice(0, half)
	size := upper.len()
	if n.children != nil {
		upper.children, upper.sizes = slices.Clone(n.children[half:]), slices.Clone(n.sizes[half:])
		n.children, n.sizes = slices.Delete(n.children, half, len(n.children)), n.sizes[:half]
		size = addUp(upper.sizes)
	}
	parent.sizes[i] -= size
	// A bound needs only the member.
	parent.insert(i+1, upper.numbers[0], codec.AppendBytes(nil, upper.cell(0).member()))
	parent.children, parent.sizes = slices.Insert(parent.children, i+1, upper), slices.Insert(parent.sizes, i+1, size)
}

func addUp(sizes []int) (total int) {
	for _, size := range sizes {
		total += size
	}
	return total
}

// delete returns the cell that it has taken out, or nil.
func (t *tree) delete(number uint64, member []byte) cell {
	t.finger = nil
	gone := t.remove(t.own(&t.root), number, member)
	for t.size -= count(gone != nil); len(t.root.children) == 1; {
		t.root = t.root.children[0]
	}
	return gone
}

func (t *tree) remove(n *node, number uint64, member []byte) (gone cell) {
	if n.children == nil {
		if i, found := n.find(0, number, member); found {
			gone = n.cell(i)
			n.delete(i)
		}
		return gone
	}
	i := n.child(number, member)
	gone = t.remove(t.own(&n.children[i]), number, member)
	if gone != nil {
		n.sizes[i]--
		if n.children[i].len() < fanout/4 && len(n.children) > 1 {
			t.join(n, min(i, len(n.children)-2))
		}
	}
	return gone
}

// join makes one child of two, and splits that again if it is too large.
func (t *tree) join(parent *node, i int) {
	n, upper := t.own(&parent.children[i]), parent.children[i+1]
	seam := n.len()
	n.extend(&upper.page)
	if n.children != nil {
		n.children, n.sizes = append(n.children, upper.children...), append(n.sizes, upper.sizes...)
		n.numbers[seam] = parent.numbers[i+1]
		n.replace(seam, parent.cell(i+1))
	}
	parent.sizes[i] += parent.sizes[i+1]
	parent.delete(i + 1)
	parent.children, parent.sizes = slices.Delete(parent.children, i+1, i+2), slices.Delete(parent.sizes, i+1, i+2)
	if n.len() >= fanout {
		t.split(parent, i)
	}
}

// rank returns how many cells come before the first that has reached something.
// reached also sees bounds, of which only the number and the member mean anything.
func (t *tree) rank(reached func(uint64, cell) bool) (rank int) {
	n := t.root
	for n.children != nil {
		i := sort.Search(n.len()-1, func(i int) bool { return reached(n.numbers[i+1], n.cell(i+1)) })
		rank, n = rank+addUp(n.sizes[:i]), n.children[i]
	}
	return rank + sort.Search(n.len(), func(i int) bool { return reached(n.numbers[i], n.cell(i)) })
}

// walk visits the cells from a rank on, upwards with a step of 1 and downwards with -1.
func (n *node) walk(rank, step int, visit func(uint64, cell) bool) bool {
	if n.children == nil {
		for ; rank >= 0 && rank < n.len(); rank += step {
			if !visit(n.numbers[rank], n.cell(rank)) {
				return false
			}
		}
		return true
	}
	i := 0
	for ; i < len(n.sizes) && rank >= n.sizes[i]; i++ {
		rank -= n.sizes[i]
	}
	for first := true; i >= 0 && i < len(n.children); i, first = i+step, false {
		if !first {
			rank = count(step < 0) * (n.sizes[i] - 1)
		}
		if !n.children[i].walk(rank, step, visit) {
			return false
		}
	}
	return true
}

// ascend visits the cells from the place of a number and a member on.
func (n *node) ascend(number uint64, member []byte, visit func(uint64, cell) bool) bool {
	if n.children == nil {
		i, _ := n.find(0, number, member)
		return n.walk(i, 1, visit)
	}
	i := n.child(number, member)
	going := n.children[i].ascend(number, member, visit)
	for i++; going && i < len(n.children); i++ {
		going = n.children[i].walk(0, 1, visit)
	}
	return going
}

// at returns the cell with a rank, which exists.
func (t *tree) at(rank int) (found cell) {
	t.root.walk(rank, 1, func(_ uint64, c cell) bool { found = c; return false })
	return found
}
