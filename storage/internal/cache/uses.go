package cache

import (
	"math"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/table"
)

// Use is what is known of the use of one key, by which a policy chooses the keys to delete.
type Use struct {
	Last int64 // the Unix millisecond of the last use, or zero if that is not known
	// Frequency grows with the logarithm of the uses, on the scale of Redis's LFU counter. It is as of Last.
	Frequency uint8
}

const (
	// A new key begins with this frequency, so that it outlasts those that have gone unused.
	firstFrequency = 5
	// Each step of the frequency takes so many more uses than the one before.
	usesPerStep = 10
	// The frequency falls by one for each such time without a use.
	decayMs = 60_000
)

// FrequencyAt returns what is left of the frequency at a Unix millisecond.
func (u Use) FrequencyAt(now int64) uint8 {
	return u.Frequency - uint8(min(max(now-u.Last, 0)/decayMs, int64(u.Frequency)))
}

// A slot holds a Use in its Ref and its Meta: a bit that keeps Ref from being zero, the frequency, and 48 bits of time.
func useIn(slot *table.Slot) Use {
	return Use{Last: int64(slot.Ref&0xffff)<<32 | int64(slot.Meta), Frequency: uint8(slot.Ref >> 16)}
}

func (u Use) slot(hash uint64) table.Slot {
	return table.Slot{Hash: hash, Ref: 1<<31 | uint32(u.Frequency)<<16 | uint32(u.Last>>32)&0xffff, Meta: uint32(u.Last)}
}

// uses holds a Use for each key of Redis's types. It is a table of its own, so that it costs nothing
// unless it is wanted, and so that it also covers keys that only the rows hold.
//
// Without a disk it has every key, and counts in the cache's size. With one it lies beside the cache, and is
// kept to a quarter of that size by forgetting the keys that have gone unused the longest.
type uses struct {
	now    func() time.Time // nil unless uses are tracked
	random func() uint64
	table  table.Table
	count  int64
	dated  int64 // see DateChanges
}

// TrackUses has an empty cache keep a Use for each key.
func (c *Cache) TrackUses(now func() time.Time, random func() uint64) {
	c.uses = uses{now: now, random: random}
}

// DateChanges makes the changes that follow count as uses at a Unix millisecond, or for zero at the present.
//
// A peer's write counts from when it was made. By its arrival, two sides that meet after a partition
// would each take their own keys for the older ones, and between them evict nearly all.
func (c *Cache) DateChanges(at int64) { c.uses.dated = at }

func (c *Cache) tracks(space crdt.Space) bool { return c.uses.now != nil && space.Type() == crdt.Redis }

// useHash tells apart the keys of one name in several databases.
func useHash(space crdt.Space, hash uint64) uint64 { return hash + uint64(space)*0x9e3779b97f4a7c15 }

func (u *uses) find(hash uint64) *table.Slot {
	return u.table.Find(hash, func(uint32) bool { return true })
}

// UseOf returns the Use of a key, which is zero if none is known.
func (c *Cache) UseOf(id crdt.KeyID) Use {
	if slot := c.uses.find(useHash(id.Space, c.Hash(id.Name))); slot != nil {
		return useIn(slot)
	}
	return Use{}
}

// NoteUses counts some uses of a key, and reports whether the key may exist.
func (c *Cache) NoteUses(id crdt.KeyID, times int) bool {
	if !c.tracks(id.Space) {
		return false
	}
	hash := c.Hash(id.Name)
	if c.noteUses(useHash(id.Space, hash), times, false) {
		return true
	}
	if !c.durable() {
		return false
	}
	var p Place
	c.locateHashed(&p, id, hash)
	if !p.Cold && !c.Key(&p).Exists() {
		return false
	}
	return c.noteUses(useHash(id.Space, hash), times, true)
}

// noteUses makes a key the most recently used, and counts so many uses. It reports whether the key has a Use
// afterwards, which one that had none gets only if add is set.
func (c *Cache) noteUses(hash uint64, times int, add bool) bool {
	u := &c.uses
	slot := u.find(hash)
	if slot == nil && !add {
		return false
	}
	now := u.now().UnixMilli()
	if u.dated != 0 {
		now = min(now, u.dated)
	}
	if slot == nil {
		c.addUse(Use{Last: now, Frequency: firstFrequency}.slot(hash))
		return true
	}
	if u.dated != 0 {
		now = max(now, useIn(slot).Last)
	}
	frequency := useIn(slot).FrequencyAt(now)
	for ; times > 0 && frequency < math.MaxUint8; times-- {
		if odds := uint64(max(int(frequency)-firstFrequency, 0)*usesPerStep + 1); u.random()%odds == 0 {
			frequency++
		}
	}
	*slot = Use{Last: now, Frequency: frequency}.slot(hash)
	return true
}

func (c *Cache) addUse(slot table.Slot) {
	const leastKept = 1 << 16
	u := &c.uses
	if !c.durable() {
		c.used += slotOverhead
	} else if u.count >= max(c.limit/4/slotOverhead, leastKept) {
		c.forgetOldUse(slot.Hash)
	}
	u.table.Insert(slot)
	u.count++
}

// forgetOldUse drops the oldest Use among a few that lie near a hash.
func (c *Cache) forgetOldUse(near uint64) {
	const looks = 16
	var oldest *table.Slot
	slots, _ := c.uses.table.Range(near)
	for i, seen := 0, 0; i < len(slots) && seen < looks; i++ {
		slot := &slots[(near+uint64(i))%uint64(len(slots))]
		if slot.Ref == 0 {
			continue
		}
		seen++
		if oldest == nil || useIn(slot).Last < useIn(oldest).Last {
			oldest = slot
		}
	}
	if oldest != nil {
		c.forgetUse(oldest.Hash)
	}
}

func (c *Cache) forgetUse(hash uint64) {
	slot := c.uses.find(hash)
	if slot == nil {
		return
	}
	c.uses.table.Delete(slot)
	c.uses.count--
	if !c.durable() {
		c.used -= slotOverhead
	}
}
