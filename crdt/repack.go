package crdt

// Growing a large key leaves its leaves scattered among the memory that earlier versions of them
// took, and Go never moves an object. The gaps are about half as large as the key. Repacking moves
// the leaves of each inner node into a few allocations of exactly their size, so that the rest can
// go back to the system. One leaf that stays in use keeps its whole allocation.

// Repacking is how far a pass over a large key has come. The zero value is its start.
type Repacking struct {
	tree, rank int
	bounds     stock // for the inner nodes, which outlive their leaves
}

// stock is memory from which pages are cut.
type stock struct {
	numbers []uint64
	places  []place
	arena   []byte
}

func newStock(cells, bytes int) stock {
	return stock{make([]uint64, cells), make([]place, cells), make([]byte, bytes)}
}

// take returns a copy of a page that lies in s, or in a new stock if s is used up.
func (s *stock) take(old *page) page {
	const cells, bytes = 4096, 32 << 10
	n, used := old.len(), old.arenaBytes(0, old.len())
	if len(s.numbers) < n || len(s.arena) < used {
		*s = newStock(cells, max(used, bytes))
	}
	packed := page{numbers: append(s.numbers[:0:n], old.numbers...), places: s.places[:0:n], arena: s.arena[:0:used]}
	for i := range n {
		packed.places = append(packed.places, packed.share(old.cell(i)))
	}
	*s = stock{s.numbers[n:], s.places[n:], s.arena[used:]}
	return packed
}

// Repack repacks some more leaves of a key that is Resident, and reports whether the pass is over.
// They remain the same pages.
func (k *Key) Repack(at *Repacking) (over bool) {
	trees := k.trees()
	if at.tree >= len(trees) {
		return true
	}
	t := trees[at.tree]
	if t.height == 0 || at.rank >= t.size() {
		*at = Repacking{tree: at.tree + 1}
		return false
	}
	t.root = t.repack(t.root, t.height, 0, at)
	t.finger.lift()
	return false
}

// repack goes down to the parent of the leaf with the rank that the pass has reached.
func (t *tree) repack(l link, height, start int, at *Repacking) link {
	if height == 1 {
		at.rank = start + l.size
		l = t.withChild(l, 0, l.node.links[0].node)
		before := l.node.footprint()
		l.node.page = at.bounds.take(&l.node.page)
		t.count(l.id, l.node.footprint()-before)
		t.packLeaves(l.node.links)
		return l
	}
	i := 0
	for ; start+l.node.links[i].size <= at.rank; i++ {
		start += l.node.links[i].size
	}
	return t.withChild(l, i, t.repack(l.node.links[i], height-1, start, at).node)
}

func (t *tree) packLeaves(links []link) {
	cells, size := addUp(links), 0
	for _, l := range links {
		size += l.node.arenaBytes(0, l.node.len())
	}
	nodes, room := make([]node, len(links)), newStock(cells, size)
	for i, l := range links {
		packed := &nodes[i]
		packed.page = room.take(&l.node.page)
		packed.used.Store(l.node.used.Load())
		t.count(l.id, packed.footprint()-l.node.footprint())
		links[i].node = packed
	}
}
