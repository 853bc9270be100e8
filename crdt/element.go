package crdt

import (
	"bytes"
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// The fast path for the commonest edit of a large collection, which adds, replaces or removes
// one element. Like those of lone.go, it leaves the very cells and index that its general twin would.

// isPlain reports whether a large key is several elements of one kind and perhaps an expiry, with no
// run and no other bookkeeping. Its standing then stays as it is when one element comes or goes.
func (k *Key) isPlain(kind Kind) bool {
	x := &k.index
	return kind > String && x.cells[kind] > 1 && x.cells[kind]+count(x.expiry != nil) == k.tree.size() && x.runs == 0
}

// applyElement is Key.Apply for one mutation of a plain collection, whose cell is empty or has only the entry that it removes.
func (k *Key) applyElement(e *Edit, journal Journal) bool {
	if k.tree == nil || e.Count != 1 {
		return false
	}
	r := codec.NewReader(e.body)
	m := readMutation(&r)
	kind := kindOf(m.member)
	if m.flags&^adds != 0 || !k.isPlain(kind) {
		return false
	}
	slotMember, name, _ := splitSlot(m.member)
	number := lead(m.member)
	old := k.tree.get(number, m.member)
	if len(slotMember) < len(m.member) || old != nil && !removesWhole(&m, old) {
		return false
	}
	if old != nil && journal != nil {
		for removed := range old.entries {
			journal.Removed(removed)
		}
	}

	var edited cell
	if m.flags == adds {
		edited = k.cellOf(Entry{m.member, e.First, m.payload}, journal)
		k.index.dots.stretch(e.First)
	}
	x, grew := &k.index, count(edited != nil)-count(old != nil)
	x.cells[kind] += grew
	if !kind.isSequence() {
		x.slots[kind] += grew
	}
	if kind == ZSet {
		k.rerank(name, slot{values: old}, slot{values: edited})
	}
	if journal == nil && len(edited) > 0 && len(edited) <= len(old) { // a journal holds on to the old cell
		x.total = max(x.total+len(edited)-len(old), 0)
		k.tree.overwrite(number, edited)
	} else if edited != nil || old != nil {
		k.put(old, edited)
	}
	return true
}

// removesWhole reports whether a cell has a single entry, and a mutation removes just that.
func removesWhole(m *mutation, c cell) bool {
	sole := findLone(c)
	dot, single := bytes.CutSuffix(m.removes, []byte(loneSetEnd))
	return sole.is && single && bytes.Equal(dot, c[sole.dotAt:sole.dotEnd])
}

// cellOf returns the cell of one entry that is being added. It lasts until the next edit.
func (k *Key) cellOf(e Entry, journal Journal) cell {
	c := binary.AppendUvarint(codec.AppendBytes(k.spare(), e.Member), uint64(entrySize(e.Dot, e.Payload)))
	c = appendAdded(c, e, journal)
	if cap(c) <= keptBuffer {
		k.buffers[k.turn] = c
	}
	return c
}

// entrySize is the length that an entry has within its cell.
func entrySize(d Dot, payload []byte) int {
	return originSize + codec.UvarintSize(d.Seq) + codec.UvarintSize(uint64(len(payload))) + len(payload)
}
