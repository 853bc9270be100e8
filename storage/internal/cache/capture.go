package cache

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/table"
)

// Capture copies keys out as they were at one instant, while the cache goes on
// changing. Starting one takes constant time: it then walks the tables a few
// segments a step, and a key that is about to change ahead of the walk is copied first.
type Capture struct {
	gen        uint32 // keys of this generation or earlier belong to it
	checkpoint bool   // it takes only dirty keys
	loose      bool   // and takes each as it is when the walk reaches it
	paged      bool   // and stores large keys as pages
	walk       cursor
	takings             // since the last Step
	given      takings  // by the last Step, whose caller may still be reading them
	emptied    []cursor // keys whose rows the checkpoint deletes
	sealed     []*large // keys whose pages it stores
}

// takings is some captured keys, and the memory for the next names and cells.
type takings struct {
	taken []Taken
	arena []byte
}

const (
	// A Step ends once it has so many keys.
	stepKeys = 512
	// An arena doubles from the one size to the other.
	firstArena, lastArena = 4 << 10, 1 << 20
)

// Taken is a captured key. Its name and packed cells last until the next Step.
type Taken struct {
	rows.Record
	OldSum uint32 // of the head that a checkpoint replaces, for a small key
}

// Snapshot starts a capture of every cached key. Release ends it.
func (c *Cache) Snapshot() *Capture {
	capture := &Capture{gen: c.gen}
	c.captures = append(c.captures, capture)
	c.gen++
	return capture
}

// Checkpoint starts a capture of the dirty keys, which must be carried through
// to Written before the next. From then on the keys' sums assume that it will be.
//
// A loose one gives up the single instant. It then holds no copies however slowly it
// goes, and yields the keys in the order of their rows.
func (c *Cache) Checkpoint(loose bool) *Capture {
	capture := c.Snapshot()
	capture.checkpoint, capture.loose, capture.paged = true, loose, c.backing.Paged()
	c.frozen, c.writing, c.dirty = capture.gen, c.dirty, 0
	return capture
}

// Release ends a capture.
func (c *Cache) Release(capture *Capture) {
	c.captures = slices.DeleteFunc(c.captures, func(other *Capture) bool { return other == capture })
}

// Step returns some more of a capture's keys, perhaps none, and whether they are the last.
func (c *Cache) Step(capture *Capture) (taken []Taken, done bool) {
	for step := 0; step < stepSegments && len(capture.taken) < stepKeys && !done; step++ {
		from := capture.walk
		space, slots, ok := c.advance(&capture.walk)
		var batch [WarmBatch]*table.Slot
		found := batch[:0]
		for i := range slots {
			if slot := &slots[i]; slot.Ref != 0 && c.belongs(capture, slot) && !from.passed(space, slot.Hash) {
				found = append(found, slot)
				c.prefetch(slot)
			}
			if len(found) == len(batch) || i == len(slots)-1 {
				for _, slot := range found {
					c.take(capture, space, slot)
				}
				found = found[:0]
			}
		}
		done = !ok
	}
	spent := capture.given
	clear(spent.taken)
	capture.given, capture.takings = capture.takings, takings{spent.taken[:0], spent.arena[:0]}
	return capture.given.taken, done
}

func (c *Cache) belongs(capture *Capture, slot *table.Slot) bool {
	return capture.loose && slot.Meta&owed != 0 ||
		slot.Meta>>genShift <= capture.gen && (!capture.checkpoint || changedAfter(slot, c.clean))
}

func (c *Cache) owedToSnapshot(space crdt.Space, slot *table.Slot) bool {
	return slices.ContainsFunc(c.captures, func(capture *Capture) bool {
		return !capture.checkpoint && c.belongs(capture, slot) && !capture.walk.passed(space, slot.Hash)
	})
}

// preserve must come before a key is changed or removed.
func (c *Cache) preserve(space crdt.Space, slot *table.Slot) {
	for _, capture := range c.captures {
		switch {
		case !c.belongs(capture, slot) || capture.walk.passed(space, slot.Hash):
		case capture.loose:
			slot.Meta |= owed
		default:
			c.take(capture, space, slot)
		}
	}
}

func (c *Cache) take(capture *Capture, space crdt.Space, slot *table.Slot) {
	t := Taken{Record: rows.Record{ID: crdt.KeyID{Space: space}, Hash: slot.Hash}}
	l := c.largeAt(slot.Ref)
	switch {
	case l == nil:
		s := c.smallAt(slot.Ref)
		t.ID.Name, t.Packed, t.OldSum = capture.copy(s.name()), capture.copy(s.packed()), s.sum()
		if capture.checkpoint && len(t.Packed) == 0 {
			s.setSum(0)
		} else if capture.checkpoint {
			s.setSum(rows.HeadSum(slot.Hash, t.Packed))
		}
	case capture.checkpoint:
		t.ID.Name, t.Large = l.Name, l.Take(capture.paged)
		if capture.paged && l.HasRows {
			l.sealed = l.Key.LastPage()
			l.Key.Seal(l.sealed)
			capture.sealed = append(capture.sealed, l)
		}
	default:
		t.ID.Name, t.Large = l.Name, &rows.Large{Key: l.Key.Expand()}
	}
	if l != nil {
		t.Large.Key.SetPager(nil) // a snapshot begins with all pages in memory, and a checkpoint brings its own
	}
	if capture.loose {
		slot.Meta &^= owed
	}
	if capture.checkpoint && !c.hasRows(slot.Ref) {
		capture.emptied = append(capture.emptied, cursor{int(space), slot.Hash})
	}
	capture.taken = append(capture.taken, t)
}

func (capture *Capture) copy(b []byte) []byte {
	if cap(capture.arena)-len(capture.arena) < len(b) {
		capture.arena = make([]byte, 0, min(max(2*cap(capture.arena), firstArena), lastArena))
	}
	start := len(capture.arena)
	capture.arena = append(capture.arena, b...)
	return slices.Clip(capture.arena[start:])
}

// Written records that a checkpoint's keys are on disk. It then drops those
// that were deleted, some with each call, until it returns true.
func (c *Cache) Written(capture *Capture) (done bool) {
	c.Release(capture)
	c.clean, c.writing = capture.gen, 0
	for _, l := range capture.sealed {
		l.stored = l.sealed
	}
	capture.sealed = nil
	n := min(len(capture.emptied), 2048)
	for _, at := range capture.emptied[:n] {
		slot := c.tables[at.space].Find(at.hash, func(ref uint32) bool { return c.key(ref).Empty() })
		if slot != nil && !changedAfter(slot, c.clean) && c.pins[slot.Hash] == 0 {
			c.remove(crdt.Space(at.space), slot)
		}
	}
	capture.emptied = capture.emptied[n:]
	return len(capture.emptied) == 0
}
