package rows

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/chunk"
)

// Large is a key in tree form, with what its rows lack. As the key's
// crdt.Journal it lets a checkpoint write only what changed.
type Large struct {
	Name []byte
	Key  *crdt.Key
	Sum  uint32 // HeadSum of the stored head, or zero if there is none

	inline     []byte // the entries that live in the head, packed
	nameStored bool
	added      unstored
	removed    []part // rows to delete, each entry's first part first
	cuts       []cut
	cutBytes   int // the memory that cuts hold
}

// cut is a crdt.Cut whose rows have yet to be deleted. A checkpoint finds them, outside the database's lock.
type cut struct {
	crdt.Cut
	inline chunk.Dots // the entries that lived in the head before it, and so have no rows of their own
}

// NewLarge expands a small key. Its entries stay in its head, so becoming large
// rewrites nothing, and there is no half-moved state to recover from.
func NewLarge(name, packed []byte, sum uint32) *Large {
	var k crdt.Key
	k.Load(packed)
	return &Large{Name: bytes.Clone(name), Key: k.Expand(), Sum: sum, inline: bytes.Clone(packed)}
}

// Size estimates the memory that l takes.
func (l *Large) Size() int {
	return 512 + len(l.Name) + l.Key.Size() + len(l.inline) + l.added.size() + 24*len(l.removed) + l.cutBytes
}

// Added implements crdt.Journal.
func (l *Large) Added(e crdt.Entry) { l.added.add(e, l.Key.Size()) }

// Removed implements crdt.Journal.
func (l *Large) Removed(e crdt.Entry) {
	switch {
	case l.added.remove(e.Dot):
	case holds(l.inline, e):
		l.dropInline(func(d crdt.Dot) bool { return d == e.Dot })
	default:
		l.removed = appendParts(l.removed, e)
	}
}

// Cut implements crdt.Journal, in constant time.
func (l *Large) Cut(c crdt.Cut) {
	inline := chunk.Dots{}
	l.dropInline(func(d crdt.Dot) bool {
		inline.Add(d)
		return c.Doomed(d)
	})
	l.cuts = append(l.cuts, cut{c, inline})
	l.cutBytes += 512 + c.Before.Size()
}

func holds(packed []byte, e crdt.Entry) bool {
	if len(packed) == 0 {
		return false
	}
	var k crdt.Key
	k.Load(packed)
	_, found := k.Lookup(e.Member, e.Dot)
	return found
}

func (l *Large) dropInline(doomed func(crdt.Dot) bool) {
	var head crdt.Key
	head.Load(l.inline)
	head.Drop(doomed, nil)
	l.inline = head.Packed()
}

func appendParts(parts []part, e crdt.Entry) []part {
	for i := range partCount(entrySize(e)) {
		parts = append(parts, part{e.Dot, i})
	}
	return parts
}

// An entry's parts hold its member, with the length before it, and then its payload.
func entrySize(e crdt.Entry) int {
	return codec.UvarintSize(uint64(len(e.Member))) + len(e.Member) + len(e.Payload)
}

// Take returns, in constant time, what must be written to bring the rows up to
// date, and from then on treats it as written.
func (l *Large) Take(hash uint64) *Large {
	taken := *l
	taken.Key = l.Key.Expand()
	l.added, l.removed, l.cuts, l.cutBytes = unstored{}, nil, nil, 0
	l.Sum, l.nameStored = 0, false
	if !l.Key.Empty() {
		l.Sum, l.nameStored = HeadSum(hash, l.inline), len(l.Name) > MaxName
	}
	return &taken
}

// Pending reports whether the rows differ from the key.
func (l *Large) Pending() bool {
	return len(l.removed) > 0 || len(l.cuts) > 0 || l.Key.Empty() == (l.Sum != 0) ||
		!l.Key.Empty() && len(l.Name) > MaxName && !l.nameStored
}
