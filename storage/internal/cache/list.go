package cache

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/table"
)

// PositionShift turns a hash into a scan position. 48 bits keep a cursor exact
// in clients that hold it in a float.
const PositionShift = 16

// EndPosition lies past every key.
const EndPosition = 1 << (64 - PositionShift)

// Listed is a key that a scan has met.
type Listed struct {
	Position uint64
	Name     []byte
	crdt.Standing
}

// List returns every cached key of a space from position from up to end, in
// order. It chooses end, no further than to, so that they are about count.
func (c *Cache) List(space crdt.Space, from, to uint64, count int) (listed []Listed, end uint64) {
	var found []table.Slot
	for hash := from << PositionShift; ; {
		slots, next := c.tables[space].Range(hash)
		for _, slot := range slots {
			if slot.Ref != 0 && slot.Hash >= hash && slot.Hash>>PositionShift < to {
				found = append(found, slot)
			}
		}
		hash, end = next, next>>PositionShift
		if next == 0 || end >= to {
			end = to
			break
		} else if len(found) >= count {
			break
		}
	}
	slices.SortFunc(found, func(a, b table.Slot) int { return cmp.Compare(a.Hash, b.Hash) })
	for i, slot := range found {
		position := slot.Hash >> PositionShift
		if i >= count && position > listed[i-1].Position {
			return listed, position
		}
		listed = append(listed, Listed{position, bytes.Clone(c.name(slot.Ref)), c.key(slot.Ref).Standing()})
	}
	return listed, end
}
