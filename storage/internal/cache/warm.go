package cache

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/prefetch"
	"github.com/sluicedb/sluice/storage/internal/table"
)

// WarmBatch is the most keys that Warm takes.
const WarmBatch = crdt.WarmBatch

// Warm draws some keys into the processor's cache. A lookup misses there twice, on the slot and on the key,
// and one after another each lookup would wait for both. Here all the slots are on their way at once,
// and the keys arrive while the first commands run.
func (c *Cache) Warm(space crdt.Space, names [][]byte) {
	var hashes [WarmBatch]uint64
	t := &c.tables[space]
	for i, name := range names {
		hashes[i] = c.Hash(name)
		t.Prefetch(hashes[i])
	}
	for _, hash := range hashes[:len(names)] {
		if slot := t.Find(hash, func(uint32) bool { return true }); slot != nil {
			c.prefetch(slot)
		}
	}
}

func (c *Cache) prefetch(slot *table.Slot) {
	if slot.Ref&largeRef == 0 {
		prefetch.Slice(c.smallAt(slot.Ref))
	}
}

// WarmElements is crdt.Key.Warm for a key that may be absent.
func (c *Cache) WarmElements(id crdt.KeyID, names [][]byte, scores []float64) {
	if p := c.Find(id); p.slot != nil && c.largeAt(p.slot.Ref) != nil {
		c.largeAt(p.slot.Ref).Key.Warm(names, scores)
	}
}
