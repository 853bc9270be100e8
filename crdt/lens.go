package crdt

// Lens lets one goroutine read a key while others read it too. Even a read changes a Key:
// it moves a finger and fills a buffer. So each reader looks through a Key of its own, which
// shares the cells and has all the rest to itself. The zero value is ready.
type Lens struct {
	key         Key
	paging      paging
	tree, ranks tree
}

// Packed returns the packed key b, until the next call.
func (l *Lens) Packed(b []byte) *Key {
	l.key.Load(b)
	return &l.key
}

// Large returns a large key with another Pager, until the next call. Nothing may
// change k for as long as the result, or any copy of the result, is in use.
func (l *Lens) Large(k *Key, pager Pager) *Key {
	l.paging = *k.tree.paging
	l.paging.pager = pager
	l.key.packed, l.key.lone, l.key.index, l.key.original = nil, lone{}, k.index, k
	l.key.tree = l.tree.show(k.tree, &l.paging)
	if k.index.ranks != nil {
		l.key.index.ranks = l.ranks.show(k.index.ranks, &l.paging)
	}
	return &l.key
}

// show gives t the nodes of another tree.
func (t *tree) show(other *tree, p *paging) *tree {
	t.paging, t.root, t.height = p, other.root, other.height
	t.finger.lift()
	return t
}

// Clear lets go of the last key, whose memory the Lens would otherwise keep alive.
func (l *Lens) Clear() {
	l.key.Load(nil)
	for _, t := range [...]*tree{&l.tree, &l.ranks} {
		t.root = link{}
		t.finger.lift()
	}
}
