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

// entries returns them in the order of their rows, and uses u up.
func (u *unstored) entries(k *crdt.Key) []crdt.Entry {
	found := make([]crdt.Entry, 0, u.count)
	for r := codec.NewReader(u.list); r.More(); {
		if listed := crdt.ReadEntry(&r); u.remove(listed.Dot) {
			e, _ := k.Lookup(listed.Member, listed.Dot)
			found = append(found, e)
		}
	}
	if u.unlisted {
		for e := range k.Entries {
			if u.dots.Has(e.Dot) {
				found = append(found, e)
			}
		}
	}
	slices.SortFunc(found, func(a, b crdt.Entry) int { return a.Dot.Compare(b.Dot) })
	return found
}
