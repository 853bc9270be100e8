package cache

import (
	"github.com/sluicedb/sluice/crdt"
)

// WarmBatch is the most keys that Warm takes.
const WarmBatch = crdt.WarmBatch

// Warm draws some keys into the processor's cache. A lookup misses there twice,
// on the slot and on the key, and one after another each lookup would wait for
// both. Here the reads of all the keys are in flight at once. They are summed only
// so that the compiler keeps them.
//
//go:noinline
func (c *Cache) Warm(space crdt.Space, names [][]byte) (sum uint32) {
	var (
		t       = &c.tables[space]
		hashes  [WarmBatch]uint64
		records [WarmBatch]small
	)
	for i, name := range names {
		hashes[i] = c.Hash(name)
	}
	for _, hash := range hashes[:len(names)] {
		sum += t.Touch(hash)
	}
	for i, hash := range hashes[:len(names)] {
		if slot := t.Find(hash, func(ref uint32) bool { return ref&largeRef == 0 }); slot != nil {
			records[i] = c.smallAt(slot.Ref)
		}
	}
	for _, s := range records[:len(names)] {
		if s != nil {
			sum += uint32(s[0] + s[len(s)/2] + s[len(s)-1])
		}
	}
	return sum
}

// WarmElements is crdt.Key.Warm for a key that may be absent.
func (c *Cache) WarmElements(id crdt.KeyID, names [][]byte, scores []float64) {
	if p := c.Find(id); p.slot != nil && c.largeAt(p.slot.Ref) != nil {
		c.largeAt(p.slot.Ref).Key.Warm(names, scores)
	}
}
