package crdt

import (
	"bytes"
	"slices"

	"github.com/sluicedb/sluice/internal/codec"
)

// fewAdditions is how many an edit has before it is worth sorting them.
const fewAdditions = 4

// applyFill is Key.Apply for an edit that empties a key and then gives it many new members, as a command that
// stores its result does. It lays the cells out in order, where adding them one by one would rewrite a packed
// key for each. For any other edit it reports false, and may have applied the removals, which can be done twice.
func (k *Key) applyFill(e *Edit) bool {
	if e.Count <= fewAdditions {
		return false
	}
	removals, entries := Edit{First: e.First}, make([]Entry, 0, min(e.Count, 1024))
	for r := codec.NewReader(e.body); r.More(); {
		m := readMutation(&r)
		switch dot := (Dot{e.First.Origin, e.First.Seq + removals.Count + uint64(len(entries))}); {
		case m.flags&adds == 0 && len(entries) == 0:
			removals.Count, removals.body = removals.Count+1, e.body[:len(e.body)-r.Len()]
		case m.flags == adds && len(m.removes) == 0 && !isRun(m.member) && len(entries) < maxSurvivors:
			entries = append(entries, Entry{m.member, dot, m.payload})
		default:
			return false
		}
	}
	if len(entries) <= fewAdditions || removals.Count == 0 && !k.Empty() {
		return false
	}
	slices.SortFunc(entries, func(a, b Entry) int { return bytes.Compare(a.Member, b.Member) })
	for i := 1; i < len(entries); i++ {
		if bytes.Equal(entries[i-1].Member, entries[i].Member) {
			return false
		}
	}
	k.applyAny(removals, nil)
	if !k.Empty() {
		return false
	}
	cells := k.spare()
	for _, entry := range entries {
		cells = appendEdited(cells, nil, cellEdit{entry: entry, adds: true})
		if k.tree != nil {
			k.adoptCell(cells)
			cells = cells[:0]
		}
	}
	if k.tree == nil {
		k.adopt(cells)
	}
	k.settle()
	return true
}
