package badgerkv

import (
	"bytes"
	"context"
	"math"
	"sort"

	"github.com/dgraph-io/badger/v4/y"
)

// flush moves the memtable into tables. The caller holds writeMu.
//
// A long stretch of rows among which the store has no other becomes a table of the last level, and is never compacted for its
// own sake. That is most of a first checkpoint, and of the new pages of a large key. The other rows make one table of level 0.
func (s *store) flush() error {
	m, version := s.latest.writable()
	if m == nil {
		return nil
	}
	// A writer that has outrun the compactions does their work, which is both the wait and the cure.
	for s.crowded() {
		if _, err := s.compactIf(context.Background(), s.crowded); err != nil {
			return err
		}
	}
	if err := s.folder.settle(); err != nil {
		return err
	}
	var lone []stretch
	if s.compactMu.TryLock() { // the tables that a compaction is making could reach across a stretch
		lone = s.loneStretches(m)
		if len(lone) > 0 {
			defer s.compactMu.Unlock()
		} else {
			s.compactMu.Unlock()
		}
	}
	top, bottom := output{folder: s.folder}, output{folder: s.folder}
	defer top.abandon()
	defer bottom.abandon()
	if err := writeMemtable(m, lone, &top, &bottom); err != nil {
		return err
	}
	if err := s.folder.commit(change{added: levels{0: top.take(), lastLevel: bottom.take()}, flushed: true}); err != nil {
		return err
	}
	s.latest.publish(nil, version)
	return nil
}

// stretch is the rows of a memtable from one number up to another.
type stretch struct{ start, end int }

// writeMemtable makes a table in bottom for each of some stretches, and one in top for the other rows.
func writeMemtable(m *memtable, lone []stretch, top, bottom *output) error {
	for rows := m.cursor(); rows.Valid(); rows.Next() {
		var err error
		switch value := rows.Value(); {
		case len(lone) == 0 || rows.at < lone[0].start:
			err = top.add(rows.Key(), value)
		case value.Meta&metaDeleted == 0: // a delete has nothing to hide there
			err = bottom.add(rows.Key(), value)
		}
		if err == nil && len(lone) > 0 && rows.at+1 == lone[0].end {
			err, lone = bottom.finishTable(), lone[1:]
		}
		if err != nil {
			return err
		}
	}
	return top.finishTable()
}

// loneStretches returns, in order, stretches that are long enough for a table, and that each lie in one gap between the store's rows.
// It finds none if it cannot read a table, since level 0 can take the rows all the same. The caller holds compactMu.
func (s *store) loneStretches(m *memtable) []stretch {
	v := s.latest.acquire()
	defer v.release()
	lone, err := findLone(m, v.tree, s.tableSize(v.tree)/2)
	if err != nil {
		return nil
	}
	return lone
}

func findLone(m *memtable, t *tree, leastBytes int64) (lone []stretch, err error) {
	var g guard
	defer g.leave(enter(), &err)
	stored := merge(cursors(t.runs, &g))
	keyAt := func(i int) []byte { return y.ParseKey(m.arena.key(m.places[i])) }
	apart := func(from, to int) bool { // the store has nothing from the one row to the other
		first, last := keyAt(from), keyAt(to)
		if r := t.levels[lastLevel].from(first); len(r) > 0 && bytes.Compare(r[0].first(), last) <= 0 {
			return false
		}
		stored.Seek(appendVersioned(nil, first, math.MaxUint64))
		return !stored.Valid() || bytes.Compare(y.ParseKey(stored.Key()), last) > 0
	}
	// A stretch that is long enough holds one of the rows that are probed.
	for i, free, unprobed := 0, 0, int64(0); i < len(m.places); i++ {
		unprobed += m.arena.sizeAt(m.places[i])
		if unprobed < leastBytes {
			continue
		}
		unprobed = 0
		if !apart(i, i) {
			continue
		}
		found := stretch{
			start: free + sort.Search(i-free, func(n int) bool { return apart(free+n, i) }),
			end:   i + sort.Search(len(m.places)-i, func(n int) bool { return !apart(i, i+n) }),
		}
		var size int64
		for _, place := range m.places[found.start:found.end] {
			size += m.arena.sizeAt(place)
		}
		if size >= leastBytes {
			lone = append(lone, found)
		}
		i, free = max(i, found.end-1), found.end
	}
	return lone, nil
}
