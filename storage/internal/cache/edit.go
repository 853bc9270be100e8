package cache

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/slab"
	"github.com/sluicedb/sluice/storage/internal/table"
)

// Edit changes k, which Key has just returned for p. growth bounds how many
// bytes apply adds to a packed key.
func (c *Cache) Edit(p *Place, k *crdt.Key, growth int, apply func(*crdt.Key, crdt.Journal)) {
	if p.slot != nil {
		c.preserve(p.ID.Space, p.slot)
	}
	if c.undo.open {
		c.remember(p)
	}
	was, used, counted := k.Standing(), c.used, p.slot != nil && changedAfter(p.slot, c.frozen)
	if k == &c.view && (len(p.ID.Name) > rows.MaxName || smallHeader+len(p.ID.Name)+k.Size()+growth > slab.MaxSize) {
		k = c.expand(p)
	}
	if k == &c.view {
		apply(k, nil)
		if k.Crowded() && len(k.Packed()) > 0 {
			k = c.expand(p)
		} else {
			c.storeSmall(p, k.Packed())
		}
	} else {
		c.editLarge(c.largeAt(p.slot.Ref), apply)
	}
	c.recount(p.ID.Space, p.Hash, was, k.Standing())
	p.slot.Meta = c.gen<<genShift | changed | referenced | p.slot.Meta&owed
	if counted {
		c.dirty += c.used - used
	} else {
		c.dirty += c.size(p.slot.Ref)
	}
	if k.Empty() && !c.undo.open {
		c.dropIfEmpty(p, k)
	}
}

// dropIfEmpty takes a dirty key out of the cache if it is empty. It stays while it hides
// a row, or while a running checkpoint may still be deleting one.
func (c *Cache) dropIfEmpty(p *Place, k *crdt.Key) {
	if k.Empty() && c.frozen == c.clean && !c.hasRows(p.slot.Ref) {
		c.dirty -= c.size(p.slot.Ref)
		c.remove(p.ID.Space, p.slot)
		p.slot = nil
	}
}

func (c *Cache) hasRows(ref uint32) bool {
	if l := c.largeAt(ref); l != nil {
		return l.Sum != 0
	}
	return c.smallAt(ref).sum() != 0
}

func changedAfter(slot *table.Slot, gen uint32) bool {
	return slot.Meta&changed != 0 && slot.Meta>>genShift > gen
}

func (c *Cache) editLarge(l *rows.Large, apply func(*crdt.Key, crdt.Journal)) {
	c.used -= int64(l.Size())
	switch {
	case c.undo.records(l):
		apply(l.Key, &c.undo)
	case c.durable:
		apply(l.Key, l)
	default:
		apply(l.Key, nil)
	}
	c.used += int64(l.Size())
	c.noteGiant(l)
}

func (c *Cache) storeSmall(p *Place, packed []byte) {
	var sum uint32
	if p.slot != nil {
		s := c.smallAt(p.slot.Ref)
		if slab.Size(s.nameEnd()+len(packed)) == len(s) {
			s.setPacked(packed)
			return
		}
		sum = s.sum()
	}
	c.put(p, c.newSmall(p.ID.Name, packed, sum))
}

// expand turns the small key in c.view into a large one.
func (c *Cache) expand(p *Place) *crdt.Key {
	var l *rows.Large
	switch {
	case !c.durable:
		l = &rows.Large{Name: bytes.Clone(p.ID.Name), Key: c.view.Expand()}
	case p.slot == nil:
		l = rows.NewLarge(p.ID.Name, c.view.Packed(), 0)
	default:
		l = rows.NewLarge(p.ID.Name, c.view.Packed(), c.smallAt(p.slot.Ref).sum())
	}
	c.put(p, c.newLarge(l))
	return l.Key
}

func (c *Cache) put(p *Place, ref uint32) {
	if p.slot == nil {
		p.slot = c.tables[p.ID.Space].Insert(table.Slot{Hash: p.Hash, Ref: ref, Meta: c.gen<<genShift | referenced})
		return
	}
	c.free(p.slot.Ref)
	p.slot.Ref = ref
}

// Install caches a key that is not cached, as its rows have it. A key with no
// rows is cached too, so that it is not cold.
func (c *Cache) Install(r rows.Record) {
	p := Place{ID: r.ID, Hash: r.Hash}
	switch {
	case r.Large != nil:
		c.put(&p, c.newLarge(r.Large))
	case len(r.ID.Name) > rows.MaxName:
		c.put(&p, c.newLarge(rows.NewLarge(r.ID.Name, nil, 0)))
	case len(r.Packed) == 0:
		c.put(&p, c.newSmall(r.ID.Name, nil, 0))
	default:
		c.put(&p, c.newSmall(r.ID.Name, r.Packed, rows.HeadSum(r.Hash, r.Packed)))
	}
}

// Preload takes note of a stored key as the database opens, and caches it if
// there is room.
func (c *Cache) Preload(r rows.Record) {
	k := &c.view
	k.Load(r.Packed)
	if r.Large != nil {
		k = r.Large.Key
	}
	c.recount(r.ID.Space, r.Hash, crdt.Standing{}, k.Standing())
	switch {
	case r.Large != nil && c.Hash(r.ID.Name) != r.Hash: // a crash kept its name from being written
		c.evicted.add(r.Hash, c.limit)
	case r.Large != nil && r.Large.Pending(): // a crash left rows for the next checkpoint to clear
		c.Install(r)
		p := c.Find(r.ID)
		c.Edit(&p, c.Key(&p), 0, func(*crdt.Key, crdt.Journal) {})
	case c.used < c.limit-c.limit/8:
		c.Install(r)
	default:
		c.evicted.add(r.Hash, c.limit)
	}
}
