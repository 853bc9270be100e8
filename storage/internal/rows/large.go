package rows

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
)

// Large is a key in tree form, with what a checkpoint needs to know of its rows.
type Large struct {
	Name []byte
	Key  *crdt.Key

	HasRows bool
	Paged   bool // its rows are pages, and not one for each entry
	Untidy  bool // a crash has left rows that are no part of it, or has left some unwritten
}

// NewLarge expands a small key.
func NewLarge(name, packed []byte, hasRows bool) *Large {
	var k crdt.Key
	k.Load(packed)
	return &Large{Name: bytes.Clone(name), Key: k.Expand(), HasRows: hasRows}
}

// Take returns, in constant time, a copy for a checkpoint to write, in pages if paged
// is set. From then on l speaks of its rows as that checkpoint will leave them.
func (l *Large) Take(paged bool) *Large {
	taken := *l
	taken.Key, taken.Paged = l.Key.Expand(), paged
	l.HasRows, l.Paged, l.Untidy = !l.Key.Empty(), paged, false
	return &taken
}
