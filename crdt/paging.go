package crdt

import "slices"

// A large key need not be in memory as a whole. Each node of its trees is a page with an id, and
// a page never changes once a copy of the key can see it: a write makes a new page, with a new
// id, and new pages on the way up to the root. So a copy takes constant time, a checkpoint has
// only to store the ids above those of the last, and a stored page can be dropped from memory.

// PageID names one page within its key. Ids rise from 1, and none is used twice.
type PageID uint64

// BytesPerWork is how many bytes count, for Pager.Spend, as much as looking at one cell.
const BytesPerWork = 1024

// Pager is how a large key reaches beyond memory. Either method may panic, to abandon whatever is
// using the key. That leaves a key which is being read as it was. One that is being changed
// is left unusable, so change a copy unless EditsInPlace says that there is no need.
type Pager interface {
	// Page returns a page that is not in memory. The key does not keep it unless it changes it.
	Page(id PageID) Page
	// Spend hears of work as it is done, in cells.
	Spend(work int)
}

// paging is what the trees of one key share.
type paging struct {
	pager  Pager  // nil if the key is all in memory, and its work is not counted
	last   PageID // the highest id so far
	shared PageID // a copy may see the pages up to this one, so they must not change
	sealed PageID // see Seal

	resident int // bytes in memory
	unstored int // of them, in pages above sealed
	absent   int // links, in memory, to pages that are not
}

func (p *paging) spend(work int) {
	if p.pager != nil {
		p.pager.Spend(work)
	}
}

// open returns the node that a link leads to, for reading.
func (p *paging) open(l *link) *node {
	n := l.node
	if n == nil {
		return p.pager.Page(l.id).node
	}
	if !n.used.Load() {
		n.used.Store(true)
	}
	return n
}

func (p *paging) owns(l *link) bool { return l.id > p.shared }

// own returns the node that a link leads to, for changing. The caller owns the link's own node.
func (p *paging) own(l *link) *node {
	if p.owns(l) {
		return l.node
	}
	old := p.open(l)
	if l.node == nil {
		p.absent += len(old.links) - 1
	} else {
		p.count(l.id, -old.footprint())
	}
	*l = p.newLink(&node{page: old.clone(), links: slices.Clone(old.links)}, l.size)
	return l.node
}

func (p *paging) newLink(n *node, size int) link {
	p.last++
	p.grew(n.footprint())
	n.used.Store(true)
	return link{p.last, size, n}
}

// grew counts a change in the size of a node that the tree owns.
func (p *paging) grew(bytes int) { p.resident, p.unstored = p.resident+bytes, p.unstored+bytes }

// count is grew for any page.
func (p *paging) count(id PageID, bytes int) {
	p.resident += bytes
	if id > p.sealed {
		p.unstored += bytes
	}
}

// discard stops counting a node and all that is below it.
func (p *paging) discard(l link) {
	if l.node == nil {
		p.absent--
		return
	}
	p.count(l.id, -l.node.footprint())
	for _, child := range l.node.links {
		p.discard(child)
	}
}

// footprint estimates the memory that a node takes, with the spare room in its arena.
func (n *node) footprint() int {
	const perNode, perCell, perLink, perLong = 160, 13, 32, 40
	return perNode + n.bytes + min(n.bytes, maxLeafBytes)/8 + perCell*n.len() + perLink*len(n.links) + perLong*len(n.long)
}

// withChild returns l with another child in memory, or none. It is still the same page.
func (p *paging) withChild(l link, i int, child *node) link {
	if old := l.node; !p.owns(&l) {
		l.node = &node{page: old.page, links: slices.Clone(old.links)}
		l.node.used.Store(old.used.Load())
	}
	l.node.links[i].node = child
	return l
}

func (p *paging) admit(l link, n *node) link {
	p.resident += n.footprint()
	p.absent += len(n.links) - 1
	l.node = n
	return l
}

// SetPager gives a large key its Pager. Copies get the same.
func (k *Key) SetPager(pager Pager) { k.tree.pager = pager }

// Resident reports whether all of k is in memory.
func (k *Key) Resident() bool { return k.tree == nil || k.tree.absent == 0 }

// LastPage returns the highest id that a large key has used.
func (k *Key) LastPage() PageID { return k.tree.last }

// SkipPages keeps a large key from using the ids up to one.
func (k *Key) SkipPages(last PageID) { k.tree.last = max(k.tree.last, last) }

// Seal says that the pages up to one are stored, or are on their way there.
func (k *Key) Seal(last PageID) {
	p := k.tree.paging
	p.sealed = max(p.sealed, last)
	if p.sealed == p.last {
		p.unstored = 0
	}
}

// Unstored estimates the memory of the pages that a large key has made since Seal.
func (k *Key) Unstored() int { return min(max(k.tree.unstored, 0), k.tree.resident) }

// trees returns the one or two trees of a large key.
func (k *Key) trees() []*tree {
	if k.index.ranks == nil {
		return []*tree{k.tree}
	}
	return []*tree{k.tree, k.index.ranks}
}

// Keep puts a page in memory, if the key lacks it and holds the page above it.
func (k *Key) Keep(page Page) {
	t := k.tree
	if page.ofRanks {
		t = k.index.ranks
	}
	if t != nil {
		t.root = t.keep(t.root, page)
	}
}

func (t *tree) keep(l link, page Page) link {
	switch n := l.node; {
	case n == nil && l.id == page.ID:
		page.node.used.Store(true)
		return t.admit(l, page.node)
	case n == nil || n.links == nil:
		return l
	}
	i := l.node.child(page.probe())
	if child := l.node.links[i]; child.node == nil || child.node.links != nil {
		return t.withChild(l, i, t.keep(child, page).node)
	}
	return l
}

// Fetch reads the pages of a large key into memory, until that takes about limit bytes.
// Nothing else may hold the key or a copy of it, or have its pages.
func (k *Key) Fetch(limit int) {
	for _, t := range k.trees() {
		t.fetch(&t.root, limit)
	}
}

func (t *tree) fetch(l *link, limit int) {
	if t.resident >= limit {
		return
	}
	if l.node == nil {
		*l = t.admit(*l, t.open(l))
	}
	for i := range l.node.links {
		t.fetch(&l.node.links[i], limit)
	}
}

// Shedding is one round of the CLOCK algorithm over the pages of a large key.
type Shedding struct {
	Stored PageID // only the pages up to this one can be read back
	Spared int    // if it is not zero, pages of at least this many bytes stay

	tree int // how far the round has come
	rank int
	left int // of the pages that one call may look at
}

// Shed looks at some more pages, and drops from memory those that have not been
// used since the last round. It reports whether the round is over.
func (k *Key) Shed(s *Shedding) (over bool) {
	const pagesPerCall = 512
	s.left = pagesPerCall
	for trees := k.trees(); s.tree < len(trees); s.tree, s.rank = s.tree+1, 0 {
		t := trees[s.tree]
		t.root = t.shed(t.root, t.height, 0, s)
		t.finger.lift()
		if s.left == 0 {
			return false
		}
	}
	return true
}

// shed returns what becomes of a link whose first cell has the rank start.
func (t *tree) shed(l link, height, start int, s *Shedding) link {
	end, bare := start+l.size, true
	if l.node == nil || end <= s.rank || s.left == 0 {
		return l
	}
	s.left--
	var links []link // a copy of the node's, once one of them has changed
	for i, child := range l.node.links {
		kept := child.node
		if kept != nil && (height > 1 || child.id <= s.Stored) { // a leaf that is not stored is not worth a look
			kept = t.shed(child, height-1, start, s).node
		}
		if kept != child.node && links == nil {
			l = t.withChild(l, i, kept)
			links = l.node.links
		} else if kept != child.node {
			links[i].node = kept
		}
		start, bare = start+child.size, bare && kept == nil
	}
	if s.left == 0 {
		return l
	}
	s.rank = end
	n := l.node
	if n.used.Swap(false) || !bare || l.id > s.Stored || s.Spared > 0 && n.bytes >= s.Spared {
		return l
	}
	t.resident -= n.footprint()
	t.absent += 1 - len(n.links)
	l.node = nil
	return l
}

// WalkPages visits the pages of a large key, each before those below it, and passes over
// those if visit returns false. It reads no leaf. Only a page that is in memory can be encoded.
func (k *Key) WalkPages(visit func(Page) (descend bool)) {
	for _, t := range k.trees() {
		t.walkPages(&t.root, t.height, t != k.tree, visit)
	}
}

func (t *tree) walkPages(l *link, height int, ofRanks bool, visit func(Page) bool) {
	if !visit(Page{ID: l.id, node: l.node, ofRanks: ofRanks}) || height == 0 {
		return
	}
	n := l.node
	if n == nil {
		n = t.open(l)
	}
	for i := range n.links {
		t.walkPages(&n.links[i], height-1, ofRanks, visit)
	}
}
