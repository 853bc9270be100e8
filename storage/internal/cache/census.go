package cache

import (
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/slab"
)

// Count is the keys of a space or a database, cached or not.
type Count struct {
	Keys     int64 // with those that have expired and are not yet swept
	Expiring int64
	Lapsing  int64 // hashes with fields that expire
	Littered int64 // keys, deleted or not, whose bookkeeping awaits a sweep
	Weight
}

// Weight is the size of some keys, cached or not. For small keys it is the memory that they would take in the cache.
type Weight struct {
	Bytes int64 // of the keys that exist
	Spent int64 // of the deleted keys that still hold bookkeeping
}

func (w Weight) plus(other Weight) Weight {
	return Weight{w.Bytes + other.Bytes, w.Spent + other.Spent}
}

func (w Weight) minus(other Weight) Weight {
	return Weight{w.Bytes - other.Bytes, w.Spent - other.Spent}
}

// counted is what one key adds to a census.
type counted struct {
	crdt.Standing
	Weight
}

func countedAs(standing crdt.Standing, name []byte, bytes int) counted {
	size := smallHeader + len(name) + bytes
	if size <= slab.MaxSize {
		size = slab.Size(size)
	}
	key := counted{Standing: standing}
	if standing.Exists {
		key.Bytes = int64(size + slotOverhead)
	} else if standing.Litter {
		key.Spent = int64(size + slotOverhead)
	}
	return key
}

// census counts the database's keys.
type census struct {
	total   atomic.Int64
	outside atomic.Int64 // those of the total that are in no database
	counts  [spaces]Count
	weight  Weight // of all spaces
	agenda
}

func (c *census) recount(space crdt.Space, hash uint64, was, is *counted) {
	count, gained := &c.counts[space], is.minus(was.Weight)
	count.Weight, c.weight = count.plus(gained), c.weight.plus(gained)
	if was.Standing == is.Standing {
		return
	}
	if grew := difference(is.Exists, was.Exists); grew != 0 {
		count.Keys += grew
		c.total.Add(grew)
		if !space.Type().InDatabase() {
			c.outside.Add(grew)
		}
	}
	count.Expiring += difference(is.Deadline != 0, was.Deadline != 0)
	count.Lapsing += difference(is.Lapse != 0, was.Lapse != 0)
	count.Littered += difference(is.Litter, was.Litter)
	c.Schedule(space, hash>>PositionShift, is.Due())
}

func difference(is, was bool) int64 {
	switch {
	case is == was:
		return 0
	case is:
		return 1
	}
	return -1
}

// Dismiss stops counting all the keys of a database. Each must then be purged before any other change.
func (c *census) Dismiss(db int) {
	for _, t := range crdt.Types() {
		count := &c.counts[crdt.NewSpace(db, t)]
		c.total.Add(-count.Keys)
		c.weight = c.weight.minus(count.Weight)
		*count = Count{}
	}
}

// Keys is the number of keys that exist. Unlike the rest, it may be called at any time.
func (c *census) Keys() int64 { return c.total.Load() }

// ClientKeys is Keys without the one that holds the functions.
func (c *census) ClientKeys() int64 { return max(c.total.Load()-c.outside.Load(), 0) }

// Weight is the size of all keys.
func (c *census) Weight() Weight { return c.weight }

// Count returns the figures of one space.
func (c *census) Count(space crdt.Space) Count { return c.counts[space] }

// CountByDB sums the figures of each database.
func (c *census) CountByDB() (sums [crdt.Databases]Count) {
	for space, count := range &c.counts {
		if !crdt.Space(space).Type().InDatabase() {
			continue
		}
		sum := &sums[crdt.Space(space).DB()]
		sum.Keys, sum.Expiring, sum.Littered = sum.Keys+count.Keys, sum.Expiring+count.Expiring, sum.Littered+count.Littered
		sum.Lapsing += count.Lapsing
	}
	return sums
}
