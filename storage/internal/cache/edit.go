package cache

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/slab"
	"github.com/sluicedb/sluice/storage/internal/table"
)

// Edit changes k, which Key has just returned for p. growth bounds how many bytes
// apply adds to a packed key. On a large key, apply must read no page; see Replace.
func (c *Cache) Edit(p *Place, k *crdt.Key, growth int, apply func(*crdt.Key, crdt.Journal)) {
	if k == &c.view && Fits(p.ID.Name, k.Size()+growth) {
		c.editSmall(p, apply)
		return
	}
	was, dirty := countedAs(k.Standing(), p.ID.Name, k.Bytes()), c.beginChange(p)
	if k == &c.view {
		k = c.expand(p, c.view.Expand())
	}
	c.editLarge(c.largeAt(p.slot.Ref), apply)
	c.endChange(p, k, &was, dirty)
}

func (c *Cache) editSmall(p *Place, apply func(*crdt.Key, crdt.Journal)) {
	k := &c.view
	standing, bytes, dirty := k.Standing(), k.Bytes(), c.beginChange(p)
	apply(k, nil)
	// Most writes leave a key in its buffer and with its standing, and so change nothing that is counted.
	if standing.Exists && k.Standing() == standing && !k.Crowded() && !c.tracks(p.ID.Space) {
		if s := c.smallAt(p.slot.Ref); s.suits(k.Packed()) {
			s.setPacked(k.Packed())
			c.markChanged(p, dirty)
			return
		}
	}
	was := countedAs(standing, p.ID.Name, bytes)
	c.endChange(p, c.store(p, k), &was, dirty)
}

// Replace puts in a key's place a copy of it that has been changed. The cache keeps next, if that is large.
func (c *Cache) Replace(p *Place, next *crdt.Key) { c.replace(p, next, c.Key(p).Standing()) }

// Purge is Replace for what a wipe has removed from a key. was is how the key has been
// counted, which is not at all after Dismiss. It is no part of an open transaction.
func (c *Cache) Purge(p *Place, next *crdt.Key, was crdt.Standing) {
	open := c.undo.open
	c.undo.open = false
	c.replace(p, next, was)
	c.undo.open = open
}

func (c *Cache) replace(p *Place, next *crdt.Key, standing crdt.Standing) {
	was, dirty := countedAs(standing, p.ID.Name, c.Key(p).Bytes()), c.beginChange(p)
	if p.slot != nil && c.largeAt(p.slot.Ref) != nil {
		l := c.largeAt(p.slot.Ref)
		if c.undo.records(l) {
			c.undo.replaced(l.Key)
		}
		if !next.Large() { // the key has become a tree since it was copied
			next = next.Expand()
		}
		c.swap(l, next)
	} else {
		next = c.store(p, next)
	}
	c.endChange(p, next, &was, dirty)
}

func (c *Cache) swap(l *large, next *crdt.Key) {
	before := l.size()
	l.adopt(next)
	c.resized(l, l.size()-before)
}

func (c *Cache) resized(l *large, grown int64) {
	c.used += grown
	c.noteGiant(l)
	c.repacking.stir(l, grown)
}

// touch makes a cached key dirty.
func (c *Cache) touch(p *Place) {
	dirty := c.beginChange(p)
	c.markChanged(p, dirty)
}

// Fits reports whether a key can be small, with so many bytes of cells.
func Fits(name []byte, size int) bool {
	return len(name) <= rows.MaxName && smallHeader+len(name)+size <= slab.MaxSize
}

// beginChange returns how much of the key already counts as dirty.
func (c *Cache) beginChange(p *Place) (dirty int64) {
	if p.slot != nil {
		c.preserve(p.ID.Space, p.slot)
	}
	if c.undo.open {
		c.remember(p)
	}
	if p.slot != nil && changedAfter(p.slot, c.frozen) {
		return c.dirtySize(p.slot.Ref)
	}
	return 0
}

func (c *Cache) endChange(p *Place, k *crdt.Key, was *counted, dirty int64) {
	c.noteChange(p, k, was)
	c.markChanged(p, dirty)
	if k.Empty() && !c.undo.open {
		c.dropIfEmpty(p, k)
	}
}

// noteChange brings the census and the key's Use up to date.
func (c *Cache) noteChange(p *Place, k *crdt.Key, was *counted) {
	is := countedAs(k.Standing(), p.ID.Name, k.Bytes())
	c.recount(p.ID.Space, p.Hash, was, &is)
	switch {
	case !c.tracks(p.ID.Space):
	case is.Exists:
		c.noteUses(useHash(p.ID.Space, p.Hash), 0, true)
	default:
		c.forgetUse(useHash(p.ID.Space, p.Hash))
	}
}

func (c *Cache) markChanged(p *Place, dirty int64) {
	p.slot.Meta = c.gen<<genShift | changed | referenced | p.slot.Meta&owed
	c.dirty += c.dirtySize(p.slot.Ref) - dirty
}

// dropIfEmpty takes a dirty key out of the cache if it is empty. It stays while it hides
// a row, or while a running checkpoint may still be deleting one.
func (c *Cache) dropIfEmpty(p *Place, k *crdt.Key) {
	if k.Empty() && c.frozen == c.clean && !c.hasRows(p.slot.Ref) {
		c.dirty -= c.dirtySize(p.slot.Ref)
		c.remove(p.ID.Space, p.slot)
		p.slot = nil
	}
}

func (c *Cache) hasRows(ref uint32) bool {
	if l := c.largeAt(ref); l != nil {
		return l.HasRows
	}
	return c.smallAt(ref).sum() != 0
}

func changedAfter(slot *table.Slot, gen uint32) bool {
	return slot.Meta&changed != 0 && slot.Meta>>genShift > gen
}

func (c *Cache) editLarge(l *large, apply func(*crdt.Key, crdt.Journal)) {
	before := l.size()
	l.budget = nil // a change in place cannot be abandoned
	if c.undo.records(l) {
		apply(l.Key, &c.undo)
	} else {
		apply(l.Key, nil)
	}
	c.resized(l, l.size()-before)
}

// store puts k in a place that holds no large key, and returns it as the cache now has it.
func (c *Cache) store(p *Place, k *crdt.Key) *crdt.Key {
	switch {
	case k.Large():
		return c.expand(p, k)
	case k.Crowded() && !k.Empty():
		return c.expand(p, k.Expand())
	}
	c.storeSmall(p, k.Packed())
	return k
}

func (c *Cache) storeSmall(p *Place, packed []byte) {
	var sum uint32
	if p.slot != nil {
		s := c.smallAt(p.slot.Ref)
		if s.suits(packed) {
			s.setPacked(packed)
			return
		}
		sum = s.sum()
	}
	c.put(p, c.newSmall(p.ID.Name, packed, sum))
}

// expand puts a tree in a place that holds no large key.
func (c *Cache) expand(p *Place, k *crdt.Key) *crdt.Key {
	c.put(p, c.newLarge(p, &rows.Large{Name: bytes.Clone(p.ID.Name), Key: k, HasRows: p.slot != nil && c.hasRows(p.slot.Ref)}))
	c.repacking.stir(c.largeAt(p.slot.Ref), int64(k.Size()))
	return k
}

func (c *Cache) put(p *Place, ref uint32) {
	if p.slot == nil {
		p.slot = c.tables[p.ID.Space].Insert(table.Slot{Hash: p.Hash, Ref: ref, Meta: c.gen<<genShift | referenced})
		return
	}
	c.free(p.slot.Ref)
	p.slot.Ref = ref
}
