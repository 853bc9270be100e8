package cache

import (
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// Install caches a key that is not cached, as its rows have it. A key with no
// rows is cached too, so that it is not cold.
//
// The next checkpoint rewrites a key whose rows are untidy, or are of format 1 when they
// could be pages. Install reports whether that is so.
func (c *Cache) Install(r rows.Record) (dirty bool) {
	p := Place{ID: r.ID, Hash: r.Hash}
	switch {
	case r.Large != nil:
		c.put(&p, c.newLarge(&p, r.Large))
		dirty = r.Large.Untidy || !r.Large.Paged && c.backing.Paged() && !c.Choked()
	case len(r.ID.Name) > rows.MaxName:
		c.put(&p, c.newLarge(&p, rows.NewLarge(r.ID.Name, nil, false)))
	case len(r.Packed) == 0:
		c.put(&p, c.newSmall(r.ID.Name, nil, 0))
	default:
		c.put(&p, c.newSmall(r.ID.Name, r.Packed, rows.HeadSum(r.Hash, r.Packed)))
	}
	if r.Large != nil && !r.Large.Key.Resident() {
		c.evicted.add(r.Hash, c.limit)
	}
	if c.tracks(r.ID.Space) && c.key(p.slot.Ref).Exists() && c.uses.find(useHash(r.ID.Space, r.Hash)) == nil {
		c.noteUses(useHash(r.ID.Space, r.Hash), 0, true)
	}
	if dirty {
		c.touch(&p)
	}
	return dirty
}

// Preload takes note of a stored key as the database opens, and caches as much of it as there is room for.
// It may read pages, so the caller defers rows.Catch.
func (c *Cache) Preload(r rows.Record) {
	k := &c.view
	k.Load(r.Packed)
	if r.Large != nil {
		k = r.Large.Key
	}
	c.recount(r.ID.Space, r.Hash, new(counted), new(countedAs(k.Standing(), r.ID.Name, k.Bytes())))
	room := c.Room()
	nameless := r.Large != nil && c.Hash(r.ID.Name) != r.Hash // a crash kept its name from being written
	cached := !nameless && (room > 0 || r.Large != nil && r.Large.Untidy)
	if cached && k.Large() {
		k.Fetch(int(room))
	}
	if cached {
		c.Install(r)
	} else {
		c.evicted.add(r.Hash, c.limit)
	}
}
