package cache

import (
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
)

// census counts the database's keys, cached or not.
type census struct {
	total   atomic.Int64
	byDB    [crdt.Databases]int64
	remains [spaces]int64
}

type standing int

const (
	absent  standing = iota
	remains          // it was deleted, and left bookkeeping for a sweep
	exists
)

func standingOf(k *crdt.Key) standing {
	switch {
	case k.Exists():
		return exists
	case k.Empty():
		return absent
	}
	return remains
}

func (c *census) recount(space crdt.Space, was, is standing) {
	if was != is {
		c.add(space, was, -1)
		c.add(space, is, 1)
	}
}

func (c *census) add(space crdt.Space, s standing, n int64) {
	switch s {
	case exists:
		c.byDB[space.DB()] += n
		c.total.Add(n)
	case remains:
		c.remains[space] += n
	case absent:
	}
}

// Keys is the number of keys that exist. Unlike the rest, it may be called at any time.
func (c *census) Keys() int64 { return c.total.Load() }

// KeysByDB is Keys for each database.
func (c *census) KeysByDB() [crdt.Databases]int64 { return c.byDB }

// Unswept counts the deleted keys that have left bookkeeping, and lists their spaces.
func (c *census) Unswept() (keys int64, list []crdt.Space) {
	for space, n := range &c.remains {
		if n > 0 {
			keys, list = keys+n, append(list, crdt.Space(space))
		}
	}
	return keys, list
}
