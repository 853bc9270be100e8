package cache

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// As a rule a cache is told of every stored key before it is used. It can instead begin with only their
// Census. It then takes any key that it lacks for cold, until it has been told of them all.

// Census is the keys of each space that has any.
type Census map[crdt.Space]Count

// Census returns the figures of every space.
func (c *Cache) Census() Census {
	all := Census{}
	for space, count := range &c.counts {
		if count != (Count{}) {
			all[crdt.Space(space)] = count
		}
	}
	return all
}

// Assume takes the place of Preload for an empty cache. Admit and Listed follow, while the cache is in use.
func (c *Cache) Assume(stored Census) {
	c.unlisted = true
	for space, count := range stored {
		c.counts[space] = count
		c.weight = c.weight.plus(count.Weight)
		c.total.Add(count.Keys)
		if !space.Type().InDatabase() {
			c.outside.Add(count.Keys)
		}
		if count.Expiring > 0 || count.Lapsing > 0 || count.Littered > 0 {
			c.scheduleAll(space)
		}
	}
}

// Unlisted reports whether the rows may hold keys that the cache has not been told of.
func (c *Cache) Unlisted() bool { return c.unlisted }

// Listed says that Admit has been called for every stored key.
func (c *Cache) Listed() { c.unlisted = false }

// Room is how many bytes of stored keys Preload and Admit would still cache.
func (c *Cache) Room() int64 { return c.limit - c.limit/8 - c.used }

// Cleaned changes whenever a checkpoint ends. Until it does, each key whose rows have changed is in the cache.
func (c *Cache) Cleaned() uint32 { return c.clean }

// Admit takes note of a stored key that may be cached already. Unless there is no Room, the
// record must be what the rows hold now.
func (c *Cache) Admit(r rows.Record) {
	var p Place
	c.locateHashed(&p, r.ID, r.Hash)
	switch {
	case p.slot != nil:
	case c.Room() > 0 && c.Hash(r.ID.Name) == r.Hash: // a checkpoint may have yet to write a long name
		c.Install(r)
	default:
		c.evicted.add(r.Hash, c.limit)
	}
}
