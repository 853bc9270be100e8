package cache

import (
	"bytes"
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// What the undo log keeps allocated from one transaction to the next.
const (
	keptOriginals = 256
	keptChanges   = 64
	undoArenaSize = 16 << 10
)

// undoLog remembers how the keys were before a transaction changed them.
//
// A small key is copied whole. A large one is as a rule changed in place, and the entries that it
// gains and loses are listed; copying its tree on write would make every SADD allocate a path of nodes.
type undoLog struct {
	open      bool
	originals []original
	index     map[uint64]int // into originals, by hash; a collision moves on to the next number
	arena     []byte
	usedAtTop int64 // the size of the cache when the transaction began
	editing   *original
}

// original is one key as it was when the transaction began.
type original struct {
	id     crdt.KeyID
	hash   uint64
	cached bool

	// Of a small key.
	packed []byte
	sum    uint32

	// Of a large key.
	large   *large
	changes []entryChange
}

// entryChange is an entry that was added or removed, or else the swap of the key for a changed copy.
type entryChange struct {
	crdt.Entry
	added    bool
	previous *crdt.Key
}

// Begin starts a transaction, which Commit or Rollback must end before the caller
// lets go of its lock. Until then, the keys that it edits stay in the cache even if they are empty.
func (c *Cache) Begin() { c.undo.open, c.undo.usedAtTop = true, c.used }

// Grown returns by how many bytes the open transaction has grown the cache, or zero if there is none.
func (c *Cache) Grown() int {
	if !c.undo.open {
		return 0
	}
	return int(max(c.used-c.undo.usedAtTop, 0))
}

// Commit keeps what the transaction did.
func (c *Cache) Commit() {
	for i := range c.undo.originals {
		o := &c.undo.originals[i]
		var p Place
		c.locateHashed(&p, o.id, o.hash)
		c.dropIfEmpty(&p, c.key(p.slot.Ref))
	}
	c.undo.end()
}

// Rollback gives every key that the transaction edited its old entries back.
// The keys stay dirty, which costs the next checkpoint a write and changes nothing.
// first is the dot of the transaction's first mutation.
func (c *Cache) Rollback(first crdt.Dot) {
	for i := range c.undo.originals {
		c.restore(&c.undo.originals[i], first)
	}
	c.undo.end()
}

func (c *Cache) restore(o *original, first crdt.Dot) {
	var p Place
	c.locateHashed(&p, o.id, o.hash)
	k := c.key(p.slot.Ref)
	edited, dirty := countedAs(k.Standing(), o.id.Name, k.Bytes()), c.dirtySize(p.slot.Ref)
	switch {
	case !o.cached:
		c.remove(o.id.Space, p.slot)
		p.slot = nil
	case o.large != nil:
		c.used -= o.large.size()
		o.reverseChanges()
		o.large.Key.Rewind(first)
		c.used += o.large.size()
		c.noteGiant(o.large)
	default:
		c.put(&p, c.newSmall(o.id.Name, o.packed, o.sum))
	}
	c.dirty -= dirty
	k = c.Key(&p)
	c.noteChange(&p, k, &edited)
	if p.slot != nil {
		c.dirty += c.dirtySize(p.slot.Ref)
		c.dropIfEmpty(&p, k)
	}
}

func (o *original) reverseChanges() {
	o.large.budget = nil
	for _, change := range slices.Backward(o.changes) {
		switch {
		case change.previous != nil:
			o.large.adopt(change.previous)
		case change.added:
			o.large.Key.Remove(change.Member, change.Dot)
		default:
			o.large.Key.Add(change.Entry)
		}
	}
}

// remember comes before each edit of a transaction, and saves the key if this is its first.
func (c *Cache) remember(p *Place) {
	u := &c.undo
	number := p.Hash
	for i, taken := u.index[number]; taken; i, taken = u.index[number] {
		if o := &u.originals[i]; o.id.Space == p.ID.Space && bytes.Equal(o.id.Name, p.ID.Name) {
			u.editing = o
			return
		}
		number++
	}
	if u.index == nil {
		u.index = map[uint64]int{}
	}
	n := len(u.originals)
	u.index[number] = n
	u.originals = slices.Grow(u.originals, 1)[:n+1] // so that the element's list of changes is used again
	o := &u.originals[n]
	o.id, o.hash, o.cached = crdt.KeyID{Space: p.ID.Space, Name: u.copy(p.ID.Name)}, p.Hash, p.slot != nil
	u.editing = o
	if !o.cached {
		return
	}
	o.large = c.largeAt(p.slot.Ref)
	if o.large == nil {
		s := c.smallAt(p.slot.Ref)
		o.packed, o.sum = u.copy(s.packed()), s.sum()
	}
}

// records reports whether the edit under way must be listed. A key that has only become
// large in this transaction needs no list, since a rollback discards its tree.
func (u *undoLog) records(l *large) bool { return u.open && u.editing.large == l }

// Added implements crdt.Journal. A rollback does not need the payload.
func (u *undoLog) Added(e crdt.Entry) {
	u.editing.changes = append(u.editing.changes, entryChange{Entry: crdt.Entry{Member: u.copy(e.Member), Dot: e.Dot}, added: true})
}

// Removed implements crdt.Journal. The entry needs no copy, because a tree never changes a cell in place.
func (u *undoLog) Removed(e crdt.Entry) {
	u.editing.changes = append(u.editing.changes, entryChange{Entry: e})
}

func (u *undoLog) replaced(previous *crdt.Key) {
	u.editing.changes = append(u.editing.changes, entryChange{previous: previous})
}

func (u *undoLog) copy(b []byte) []byte {
	if len(b) > undoArenaSize {
		return bytes.Clone(b)
	}
	if cap(u.arena)-len(u.arena) < len(b) {
		u.arena = make([]byte, 0, undoArenaSize)
	}
	start := len(u.arena)
	u.arena = append(u.arena, b...)
	return slices.Clip(u.arena[start:])
}

// end forgets the transaction, and lets go of all but a little memory.
func (u *undoLog) end() {
	if len(u.originals) > keptOriginals {
		*u = undoLog{}
		return
	}
	for i := range u.originals {
		changes := u.originals[i].changes
		if cap(changes) > keptChanges {
			changes = nil
		}
		clear(changes)
		u.originals[i] = original{changes: changes[:0]}
	}
	clear(u.index)
	u.open, u.originals, u.arena, u.editing = false, u.originals[:0], u.arena[:0], nil
}
