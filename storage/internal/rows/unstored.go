package rows

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/chunk"
)

// unstored is the entries of a large key that have no rows yet. A map by dot would
// cost each write two misses of the processor's cache, and an allocation.
type unstored struct {
	dots  chunk.Dots
	count int
	// list finds them in the key. It holds each as it was added, without its payload, also if it has
	// gone since. It is given up when reading the whole key would cost about as much.
	list     []byte
	unlisted bool
	rank     int // of the cell that next has reached, if unlisted is set
}

// size guesses at the bitmaps, which are dense unless the key is seldom written.
func (u *unstored) size() int { return cap(u.list) + 4*u.count + 256*len(u.dots) }

func (u *unstored) add(e crdt.Entry, keySize int) {
	if u.dots == nil {
		u.dots = chunk.Dots{}
	}
	u.dots.Add(e.Dot)
	u.count++
	if len(u.list) > keySize/32 {
		u.list, u.unlisted = nil, true
	}
	if !u.unlisted {
		u.list = crdt.Entry{Member: e.Member, Dot: e.Dot}.Append(u.list)
	}
}

func (u *unstored) remove(d crdt.Dot) (found bool) {
	found = u.dots.Remove(d)
	if found {
		u.count--
	}
	return found
}

// next takes about size bytes of them out of u. k is their key, which no longer changes.
func (u *unstored) next(k *crdt.Key, size int) (found []crdt.Entry, more bool) {
	if u.unlisted {
		found, u.rank = k.Batch(u.rank, size)
		more = len(found) > 0
		found = slices.DeleteFunc(found, func(e crdt.Entry) bool { return !u.remove(e.Dot) })
		return found, more && u.count > 0
	}
	r := codec.NewReader(u.list)
	for r.More() && size > 0 {
		if listed := crdt.ReadEntry(&r); u.remove(listed.Dot) {
			e, _ := k.Lookup(listed.Member, listed.Dot)
			found, size = append(found, e), size-entrySize(e)-partFixed
		}
	}
	u.list = r.Rest()
	return found, len(u.list) > 0
}
