package cache

import (
	"bytes"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// What the undo log keeps allocated from one transaction to the next.
const (
	keptOriginals = 256
	keptChanges   = 64
	undoArenaSize = 16 << 10
)

// undoLog remembers how the keys were before a transaction changed them.
//
// A small key is copied whole. A large one is changed in place, and the entries that
// it gains and loses are listed; copying its tree on write would make every SADD
// allocate a path of nodes. The list also holds the changes back from the key's rows.Large
// until the commit. Telling it of a removal and then of the same entry's return would
// make a checkpoint delete a row and write it again, and a crash could come in between.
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
	large   *rows.Large
	changes []entryChange
}

// entryChange is an entry that was added or removed, or else a cut.
type entryChange struct {
	crdt.Entry
	added bool
	cut   *crdt.Cut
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
		if o.large != nil && c.durable {
			before := o.large.Size()
			o.tellRows()
			grown := int64(o.large.Size() - before)
			c.used, c.dirty = c.used+grown, c.dirty+grown
		}
		var p Place
		c.locateHashed(&p, o.id, o.hash)
		c.dropIfEmpty(&p, c.key(p.slot.Ref))
	}
	c.undo.end()
}

// Rollback gives every key that the transaction edited its old entries back.
// The keys stay dirty, which costs the next checkpoint a write and changes nothing.
func (c *Cache) Rollback() {
	for i := range c.undo.originals {
		c.restore(&c.undo.originals[i])
	}
	c.undo.end()
}

func (c *Cache) restore(o *original) {
	var p Place
	c.locateHashed(&p, o.id, o.hash)
	edited, used := c.key(p.slot.Ref).Standing(), c.used
	switch {
	case !o.cached:
		c.remove(o.id.Space, p.slot)
		p.slot = nil
	case o.large != nil:
		c.used -= int64(o.large.Size())
		o.reverseChanges()
		c.used += int64(o.large.Size())
		c.noteGiant(o.large)
	default:
		c.put(&p, c.newSmall(o.id.Name, o.packed, o.sum))
	}
	c.dirty += c.used - used
	k := c.Key(&p)
	c.recount(o.id.Space, o.hash, edited, k.Standing())
	if p.slot != nil {
		c.dropIfEmpty(&p, k)
	}
}

func (o *original) tellRows() {
	for _, change := range o.changes {
		switch {
		case change.cut != nil:
			o.large.Cut(*change.cut)
		case change.added:
			o.large.Added(change.Entry)
		default:
			o.large.Removed(change.Entry)
		}
	}
}

func (o *original) reverseChanges() {
	for _, change := range slices.Backward(o.changes) {
		switch {
		case change.cut != nil:
			o.large.Key.Undo(*change.cut)
		case change.added:
			o.large.Key.Remove(change.Member, change.Dot)
		default:
			o.large.Key.Add(change.Entry, nil)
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
func (u *undoLog) records(l *rows.Large) bool { return u.open && u.editing.large == l }

// Added implements crdt.Journal. Neither a rollback nor the rows need the payload.
func (u *undoLog) Added(e crdt.Entry) {
	u.editing.changes = append(u.editing.changes, entryChange{Entry: crdt.Entry{Member: u.copy(e.Member), Dot: e.Dot}, added: true})
}

// Removed implements crdt.Journal. The entry needs no copy, because a tree never changes a cell in place.
func (u *undoLog) Removed(e crdt.Entry) {
	u.editing.changes = append(u.editing.changes, entryChange{Entry: e})
}

// Cut implements crdt.Journal.
func (u *undoLog) Cut(cut crdt.Cut) {
	u.editing.changes = append(u.editing.changes, entryChange{cut: &cut})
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
