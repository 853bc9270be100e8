package cache

import "github.com/sluicedb/sluice/storage/internal/slab"

// Defragmenting is a walk that moves small keys out of the slab's sparse pages, so that those can be released.
type Defragmenting struct{ walk cursor }

// StartDefragmenting returns nil unless there is enough memory to gain.
func (c *Cache) StartDefragmenting() *Defragmenting {
	if !c.slab.Drain() {
		return nil
	}
	return new(Defragmenting)
}

// Defragment moves some more keys, and reports whether none is left. No key changes.
func (c *Cache) Defragment(d *Defragmenting) (done bool) {
	for range stepSegments {
		_, slots, ok := c.advance(&d.walk)
		if !ok {
			return true
		}
		for i := range slots {
			if old := slots[i].Ref; old != 0 && old&largeRef == 0 && c.slab.Draining(slab.Ref(old)) {
				s := c.smallAt(old)
				slots[i].Ref = c.newSmall(s.name(), s.packed(), s.sum())
				c.free(old)
			}
		}
	}
	return false
}
