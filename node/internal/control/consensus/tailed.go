package consensus

import "github.com/hashicorp/raft"

const foldedKey = "Folded"

// tailed is a store that appends to a tail, since bbolt syncs twice for each write. Now and then it
// folds the tail: it moves all of its entries into bbolt. So the tail's entries always follow bbolt's last with no gap.
//
// It is not safe for concurrent use, and must be opened again after any failure.
type tailed struct {
	backend // bbolt
	tail    *tail
	// allowed reports whether appends may go to the tail. A release that knows of none would lose them.
	allowed func() bool
}

func newTailed(bolt backend, in space, seed uint64, allowed func() bool) (*tailed, error) {
	last, err := bolt.LastIndex()
	if err != nil {
		return nil, err
	}
	t, err := loadTail(in, seed, last)
	if err != nil {
		return nil, err
	}
	return &tailed{backend: bolt, tail: t, allowed: allowed}, nil
}

func (t *tailed) LastIndex() (uint64, error) {
	if entries := t.tail.entries; len(entries) > 0 {
		return entries[len(entries)-1].Index, nil
	}
	return t.backend.LastIndex()
}

func (t *tailed) GetLog(index uint64, entry *raft.Log) error {
	entries := t.tail.entries
	if len(entries) == 0 || index < entries[0].Index {
		return t.backend.GetLog(index, entry)
	}
	if index > entries[len(entries)-1].Index {
		return raft.ErrLogNotFound
	}
	*entry = entries[index-entries[0].Index]
	return nil
}

func (t *tailed) StoreLog(entry *raft.Log) error { return t.StoreLogs([]*raft.Log{entry}) }

// StoreLogs takes consecutive entries, as Raft gives them. The first of a log, and those after a gap, go to bbolt.
func (t *tailed) StoreLogs(entries []*raft.Log) error {
	last, err := t.LastIndex()
	if err != nil || len(entries) == 0 {
		return err
	}
	follows := last > 0 && entries[0].Index == last+1
	if follows && t.allowed() && recordBound(entries) <= t.tail.room() {
		return t.tail.append(entries)
	}
	return t.foldWith(entries)
}

func (t *tailed) DeleteRange(first, last uint64) error {
	if err := t.foldWith(nil); err != nil {
		return err
	}
	return t.backend.DeleteRange(first, last)
}

// foldWith durably stores the tail's entries in bbolt, and then some more, and empties the tail.
func (t *tailed) foldWith(more []*raft.Log) error {
	var all []*raft.Log
	for i := range t.tail.entries {
		all = append(all, &t.tail.entries[i])
	}
	all = append(all, more...)
	if len(all) == 0 {
		return nil
	}
	if err := t.backend.StoreLogs(all); err != nil || len(t.tail.entries) == 0 {
		return err
	}
	// bbolt takes damage to its latest transaction for a torn write, and goes back to the one
	// before. So a second has to follow before the tail lets go.
	if err := t.SetUint64([]byte(foldedKey), all[len(all)-1].Index); err != nil {
		return err
	}
	return t.tail.clear()
}

// fold empties the tail of a store, if it has one. Damage to a tail's last record looks like a torn write, so none stays for long.
func fold(store backend) error {
	if t, ok := store.(*tailed); ok {
		return t.foldWith(nil)
	}
	return nil
}
