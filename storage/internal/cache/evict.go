package cache

import (
	"math/bits"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/table"
)

// stepSegments bounds the table segments that one call walks, and so how long
// it keeps the caller's lock.
const stepSegments = 8

// cursor is a place in a walk over all keys, by space and then by hash.
type cursor struct {
	space int
	hash  uint64
}

func (cu cursor) passed(space crdt.Space, hash uint64) bool {
	return int(space) < cu.space || int(space) == cu.space && hash < cu.hash
}

// advance returns the next segment's slots, and false after the last.
func (c *Cache) advance(cu *cursor) (crdt.Space, []table.Slot, bool) {
	for cu.space < spaces {
		space := cu.space
		slots, next := c.tables[space].Range(cu.hash)
		cu.hash = next
		if next == 0 {
			cu.space++
		}
		if len(slots) > 0 {
			return crdt.Space(space), slots, true
		}
	}
	return 0, nil, false
}

// eviction is the CLOCK algorithm over clean keys.
type eviction struct {
	hand     cursor
	evicted  filter
	unlisted bool // see Assume
	pins     map[uint64]int
	// giant is the last key used of which over half the cache must be in memory together: one huge
	// value, or a whole key while rows have format 1. That much is held on top of the
	// limit, or each use of the key would evict it and load it again.
	giant     *large
	giantPart int64
	shedding  shedding
}

func (c *Cache) noteGiant(l *large) {
	part := l.size()
	if part > c.limit/2 && c.durable() && c.backing.Paged() {
		part = int64(l.Key.LongestCell())
	}
	if part > c.limit/2 && c.durable() {
		c.giant, c.giantPart = l, part
	} else if c.giant == l {
		c.giant = nil
	}
}

func (c *Cache) giantSize() int64 {
	if c.giant == nil {
		return 0
	}
	return min(c.giantPart, c.giant.size())
}

// Complete reports whether all of every key is in memory.
func (c *Cache) Complete() bool { return c.evicted == nil && !c.unlisted }

// Over reports whether the cache would be past its limit with extra bytes more.
func (c *Cache) Over(extra int) bool { return c.used-c.giantSize()+int64(extra) > c.limit }

// Dirty is the size of the keys that a checkpoint would write.
func (c *Cache) Dirty() int64 { return c.dirty }

// Pressed reports whether a checkpoint should start, so that there will be clean keys to evict.
func (c *Cache) Pressed() bool {
	return c.durable() && c.Over(int(c.limit/4)) && c.dirty-c.giantSize() > c.limit/4
}

// Roomy reports whether writers are far from having to wait for a checkpoint.
func (c *Cache) Roomy() bool { return c.dirty+c.writing-c.giantSize() < c.limit/2 && !c.Pressed() }

// Choked reports whether writers must wait for a checkpoint.
func (c *Cache) Choked() bool {
	return c.durable() && c.Over(0) && c.dirty+c.writing-c.giantSize() > c.limit-c.limit/8
}

// Pin keeps the keys with this hash from being evicted, until as many calls of Unpin.
func (c *Cache) Pin(hash uint64) {
	if c.pins == nil {
		c.pins = map[uint64]int{}
	}
	c.pins[hash]++
}

// Unpin undoes Pin.
func (c *Cache) Unpin(hash uint64) {
	c.pins[hash]--
	if c.pins[hash] == 0 {
		delete(c.pins, hash)
	}
}

// Evict does a bounded amount of work towards bringing the cache under its limit.
// It does nothing during a transaction, whose rollback needs the pages that it has changed.
func (c *Cache) Evict() {
	if c.undo.open {
		return
	}
	for steps, sheds := 0, 0; c.durable() && steps < stepSegments && sheds < shedSteps && c.Over(0); {
		if len(c.shedding.queue) > 0 {
			sheds++
			if over := c.shedSome(); over && len(c.shedding.queue) == 0 { // when most pages are dirty, more rounds would find no more
				steps += stepSegments / 2
			}
			continue
		}
		steps++
		space, slots, ok := c.advance(&c.hand)
		if !ok {
			c.hand = cursor{}
		}
		for i := 0; i < len(slots); {
			if !c.evict(space, &slots[i]) { // a removal moves a later slot here
				i++
			}
		}
	}
}

func (c *Cache) evict(space crdt.Space, slot *table.Slot) bool {
	if l := c.largeAt(slot.Ref); l != nil {
		c.shedding.add(l)
	}
	if slot.Meta&referenced != 0 {
		slot.Meta &^= referenced
		return false
	}
	if slot.Ref == 0 || changedAfter(slot, c.clean) || c.pins[slot.Hash] > 0 ||
		c.giant != nil && c.largeAt(slot.Ref) == c.giant {
		return false
	}
	c.preserve(space, slot)
	if c.hasRows(slot.Ref) {
		c.evicted.add(slot.Hash, c.limit)
	}
	c.remove(space, slot)
	return true
}

// filter is a Bloom filter of the keys that have rows and have been out of the
// cache. A key that is in neither is absent, with no need to ask the disk. All
// of a key's bits lie in one word, so a test is one memory read.
type filter []uint64

func (f filter) probe(hash uint64) (word, mask uint64) {
	word, _ = bits.Mul64(hash, uint64(len(f)))
	return word, 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f filter) has(hash uint64) bool {
	if f == nil {
		return false
	}
	word, mask := f.probe(hash)
	return f[word]&mask == mask
}

// add makes the filter on first use, a sixteenth the size of the cache.
func (f *filter) add(hash uint64, cacheLimit int64) {
	if *f == nil {
		*f = make(filter, cacheLimit/16/8+1)
	}
	word, mask := f.probe(hash)
	(*f)[word] |= mask
}
