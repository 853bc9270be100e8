package cache

import (
	"slices"

	"github.com/sluicedb/sluice/storage/internal/slab"
	"github.com/sluicedb/sluice/storage/internal/table"
)

// Move returns a new Cache with all of c's keys, and with any checkpoint that is under way. backing holds the same rows
// as c's did. It takes constant time for each large key. Whoever still uses c finds it empty.
func (c *Cache) Move(backing Backing) *Cache {
	out := c.withoutKeys(backing)
	out.tables, out.slab, out.large, out.freeLarge, out.pages = c.tables, c.slab, c.large, c.freeLarge, c.pages
	out.evicted, out.unlisted, out.shedding, out.repacking, out.giant, out.giantPart = c.evicted, c.unlisted, c.shedding, c.repacking, c.giant, c.giantPart
	out.captures = slices.DeleteFunc(c.captures, func(capture *Capture) bool { return !capture.checkpoint })
	for _, l := range out.large {
		if l != nil {
			l.cache = out
		}
	}
	c.tables, c.slab, c.large, c.freeLarge, c.used = [spaces]table.Table{}, slab.Slab{}, nil, nil, 0
	c.agenda, c.eviction, c.repacking, c.captures = agenda{}, eviction{pins: c.pins}, repacking{}, nil
	c.uses = uses{}
	c.view.Load(nil)
	return out
}

// Clone returns a copy of a Cache that has no Backing. Large keys share their pages until they are changed.
func (c *Cache) Clone() *Cache {
	out := c.withoutKeys(nil)
	out.slab, out.freeLarge, out.agenda = c.slab.Clone(), slices.Clone(c.freeLarge), c.cloneAgenda()
	out.uses.table = c.uses.table.Clone()
	for space := range c.tables {
		out.tables[space] = c.tables[space].Clone()
	}
	out.large = make([]*large, len(c.large))
	for i, l := range c.large {
		if l != nil {
			out.large[i] = &large{Large: l.Large, cache: out, space: l.space, hash: l.hash}
			out.large[i].adopt(l.Key.Expand())
			out.used += out.large[i].size() - l.size()
		}
	}
	return out
}

// withoutKeys returns a Cache with c's figures, which the caller makes true.
func (c *Cache) withoutKeys(backing Backing) *Cache {
	out := New(c.seed, c.limit, backing)
	out.used, out.gen, out.frozen, out.clean, out.dirty, out.writing = c.used, c.gen, c.frozen, c.clean, c.dirty, c.writing
	out.counts, out.weight, out.uses = c.counts, c.weight, c.uses
	out.total.Store(c.total.Load())
	out.outside.Store(c.outside.Load())
	return out
}

// SetLimit changes the size that the cache keeps to.
func (c *Cache) SetLimit(limit int64) { c.limit = limit }
