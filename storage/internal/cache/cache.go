// Package cache holds the keys of one database that are in memory: small ones
// packed in slabs, large ones as trees. It decides what is dirty and what to evict, and does
// no I/O, except to read a page for a caller that has no Budget. It may import crdt, internal/prefetch and storage's other parts, and is not safe for
// concurrent use, except that several goroutines may call Peek, Warm and WarmElements while none calls anything else.
package cache

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/slab"
	"github.com/sluicedb/sluice/storage/internal/table"
)

const (
	spaces       = 256
	largeRef     = 1 << 31 // in a slot's Ref: the rest is an index into Cache.large
	slotOverhead = 22      // the table's memory for one key, at its average load
)

// A slot's Meta is the generation in which its key was last loaded or changed, above some flags.
const (
	referenced = 1 << iota // used since eviction last looked
	changed                // changed since it was loaded
	owed                   // a loose checkpoint has yet to take it
	genShift   = iota
)

// small is a small key in its slab buffer:
//
//	length of packed (12 bits), length of name (12 bits), rows.HeadSum of the stored row (4), name, packed
type small []byte

const (
	smallHeader = 7
	lengthBits  = 12 // enough, since the header and both parts fit in slab.MaxSize
	lengthMask  = 1<<lengthBits - 1
)

func (s small) lengths() (packed, name int) {
	both := binary.LittleEndian.Uint32(s)
	return int(both & lengthMask), int(both >> lengthBits & lengthMask)
}

func (s small) setLengths(packed, name int) {
	both := packed | name<<lengthBits
	s[0], s[1], s[2] = byte(both), byte(both>>8), byte(both>>16)
}

func (s small) nameEnd() int {
	_, name := s.lengths()
	return smallHeader + name
}

func (s small) name() []byte      { return s[smallHeader:s.nameEnd()] }
func (s small) sum() uint32       { return binary.LittleEndian.Uint32(s[3:]) }
func (s small) setSum(sum uint32) { binary.LittleEndian.PutUint32(s[3:], sum) }

func (s small) packed() []byte {
	packed, name := s.lengths()
	return s[smallHeader+name:][:packed]
}

// suits reports whether the slab would give a buffer of this very size for the key with other cells.
func (s small) suits(packed []byte) bool { return slab.Size(s.nameEnd()+len(packed)) == len(s) }

func (s small) setPacked(packed []byte) {
	_, name := s.lengths()
	s.setLengths(len(packed), name)
	copy(s[smallHeader+name:], packed)
}

// Cache is the keys in memory. A dirty key is one whose rows are not up to date.
type Cache struct {
	seed    uint64
	limit   int64
	backing Backing // if it is nil, nothing is dirty and nothing is evicted

	tables    [spaces]table.Table
	slab      slab.Slab
	large     []*large
	freeLarge []uint32
	view      crdt.Key // the small key in use
	used      int64

	census

	gen      uint32 // raised by each Capture
	frozen   uint32 // the generation of the last checkpoint begun
	clean    uint32 // the generation of the last checkpoint finished
	dirty    int64  // bytes of the keys changed since the last checkpoint began
	writing  int64  // bytes of the keys in the running checkpoint
	captures []*Capture

	eviction
	uses      uses
	undo      undoLog
	repacking repacking
}

// New returns an empty cache of about limit bytes.
func New(seed uint64, limit int64, backing Backing) *Cache {
	return &Cache{seed: seed, limit: limit, backing: backing, gen: 1}
}

func (c *Cache) durable() bool { return c.backing != nil }

// Used is the memory that the keys take.
func (c *Cache) Used() int64 { return c.used }

// Place is where a key is or would go. It lasts until the cache next changes.
type Place struct {
	ID   crdt.KeyID
	Hash uint64
	Cold bool // the key may have rows, and must be installed before use
	slot *table.Slot
}

// Seed returns that of Hash.
func (c *Cache) Seed() uint64 { return c.seed }

// Hash returns the hash that orders a key. The seed keeps users from choosing collisions.
func (c *Cache) Hash(name []byte) uint64 { return xxh3.HashSeed(name, c.seed) }

// Find looks a key up.
func (c *Cache) Find(id crdt.KeyID) (p Place) {
	c.Locate(&p, id)
	return p
}

// Locate is Find for the path of every command, where copying a Place up through the callers shows in a profile.
func (c *Cache) Locate(p *Place, id crdt.KeyID) { c.locateHashed(p, id, c.Hash(id.Name)) }

func (c *Cache) locateHashed(p *Place, id crdt.KeyID, hash uint64) {
	p.ID.Space, p.ID.Name, p.Hash = id.Space, id.Name, hash
	p.slot = c.tables[id.Space].Find(hash, func(ref uint32) bool { return bytes.Equal(c.name(ref), id.Name) })
	p.Cold = p.slot == nil && (c.unlisted || c.evicted.has(hash))
	if p.slot != nil && atomic.LoadUint32(&p.slot.Meta)&referenced == 0 { // several readers may be at this slot
		atomic.OrUint32(&p.slot.Meta, referenced)
	}
}

// Key returns the key at a place that is not cold. The caller does not change it.
func (c *Cache) Key(p *Place) *crdt.Key { return c.KeyWithin(p, nil) }

// KeyWithin is Key for a caller whose work on the key, and on copies of it, counts against a Budget.
func (c *Cache) KeyWithin(p *Place, budget *Budget) *crdt.Key {
	if p.slot == nil {
		c.view.Load(nil)
		return &c.view
	}
	if l := c.largeAt(p.slot.Ref); l != nil {
		l.budget = budget
		c.noteGiant(l)
	}
	return c.key(p.slot.Ref)
}

func (c *Cache) key(ref uint32) *crdt.Key {
	if l := c.largeAt(ref); l != nil {
		return l.Key
	}
	c.view.Load(c.smallAt(ref).packed())
	return &c.view
}

func (c *Cache) smallAt(ref uint32) small { return c.slab.Bytes(slab.Ref(ref)) }

func (c *Cache) largeAt(ref uint32) *large {
	if ref&largeRef == 0 {
		return nil
	}
	return c.large[ref&^largeRef]
}

func (c *Cache) name(ref uint32) []byte {
	if l := c.largeAt(ref); l != nil {
		return l.Name
	}
	return c.smallAt(ref).name()
}

func (c *Cache) size(ref uint32) int64 {
	if l := c.largeAt(ref); l != nil {
		return l.size()
	}
	return int64(len(c.smallAt(ref)) + slotOverhead)
}

// dirtySize is the memory that a changed key holds until a checkpoint has written it.
func (c *Cache) dirtySize(ref uint32) int64 {
	if l := c.largeAt(ref); l != nil {
		return int64(largeOverhead + len(l.Name) + l.Key.Unstored())
	}
	return c.size(ref)
}

func (c *Cache) newSmall(name, packed []byte, sum uint32) uint32 {
	ref := uint32(c.slab.Alloc(smallHeader + len(name) + len(packed)))
	s := c.smallAt(ref)
	s.setLengths(0, len(name))
	copy(s[smallHeader:], name)
	s.setSum(sum)
	s.setPacked(packed)
	c.used += c.size(ref)
	return ref
}

func (c *Cache) newLarge(p *Place, key *rows.Large) uint32 {
	l := &large{Large: *key, cache: c, space: p.ID.Space, hash: p.Hash}
	if l.Paged {
		l.sealed, l.stored = l.Key.LastPage(), l.Key.LastPage()
	}
	l.adopt(l.Key)
	c.used += l.size()
	if last := len(c.freeLarge) - 1; last >= 0 {
		index := c.freeLarge[last]
		c.freeLarge, c.large[index] = c.freeLarge[:last], l
		return index | largeRef
	}
	c.large = append(c.large, l)
	return uint32(len(c.large)-1) | largeRef
}

func (c *Cache) free(ref uint32) {
	c.used -= c.size(ref)
	l := c.largeAt(ref)
	if l == nil {
		c.slab.Free(slab.Ref(ref))
		return
	}
	if c.giant == l {
		c.giant = nil
	}
	l.cache, l.Key = nil, nil
	c.large[ref&^largeRef], c.freeLarge = nil, append(c.freeLarge, ref&^largeRef)
}

func (c *Cache) remove(space crdt.Space, slot *table.Slot) {
	c.free(slot.Ref)
	c.tables[space].Delete(slot)
}
