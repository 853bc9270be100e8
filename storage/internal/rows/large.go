package rows

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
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
	return 512 + len(l.Name) + l.Key.Size() + len(l.inline) + l.added.size() + 24*len(l.removed)
}

// Added implements crdt.Journal.
func (l *Large) Added(e crdt.Entry) { l.added.add(e, l.Key.Size()) }

// Removed implements crdt.Journal.
func (l *Large) Removed(e crdt.Entry) {
	if l.added.remove(e.Dot) || len(l.inline) > 0 && l.removeInline(e) {
		return
	}
	for i := range partCount(entrySize(e)) {
		l.removed = append(l.removed, part{e.Dot, i})
	}
}

func (l *Large) removeInline(e crdt.Entry) bool {
	var head crdt.Key
	head.Load(l.inline)
	_, found := head.Lookup(e.Member, e.Dot)
	if found {
		head.Drop(func(d crdt.Dot) bool { return d == e.Dot }, nil)
		l.inline = head.Packed()
	}
	return found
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
	l.added, l.removed = unstored{}, nil
	l.Sum, l.nameStored = 0, false
	if !l.Key.Empty() {
		l.Sum, l.nameStored = HeadSum(hash, l.inline), len(l.Name) > MaxName
	}
	return &taken
}

// Pending reports whether the rows differ from the key.
func (l *Large) Pending() bool {
	return len(l.removed) > 0 || l.Key.Empty() == (l.Sum != 0) ||
		!l.Key.Empty() && len(l.Name) > MaxName && !l.nameStored
}
