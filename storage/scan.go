package storage

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// maxScanCount bounds the work of one Scan, whatever the client asks for.
const maxScanCount = 10_000

// Scan lists about count keys of a space from a cursor on, and returns the next
// cursor. Zero is both the first cursor and the last. A key that exists throughout
// a scan is listed once. Cursors belong to one node, until it restarts.
func (s *Session) Scan(space crdt.Space, cursor uint64, count int) (names [][]byte, next uint64, err error) {
	return s.list(space, cursor, count, true)
}

// list is Scan, of the keys that exist or else of those that do not and still take room.
func (s *Session) list(space crdt.Space, cursor uint64, count int, existing bool) (names [][]byte, next uint64, err error) {
	if cursor >= cache.EndPosition {
		return nil, 0, nil
	}
	for {
		s.lock()
		if names, next, err = s.db.scan(space, cursor, min(max(count, 1), maxScanCount), existing); err == nil {
			return names, next % cache.EndPosition, nil
		}
		if err = s.retry(err); err != nil {
			return nil, 0, err
		}
	}
}

// scan reads the cache before the rows: a key that is not in the cache then is
// in the rows, and stays there. It lets go of mu to read them.
func (db *DB) scan(space crdt.Space, from uint64, count int, existing bool) (names [][]byte, end uint64, err error) {
	if db.stopped != nil {
		return nil, 0, db.stopped
	}
	listed, end := db.cache.List(space, from, count)
	if !db.cache.Complete() {
		db.mu.Unlock()
		if listed, end, err = db.addStored(listed, space, from, end, count); err != nil {
			err = db.readFailed("rows", err)
		}
		db.mu.Lock()
	}
	for _, key := range listed {
		if key.Exists == existing && key.Position < end {
			names = append(names, key.Name)
		}
	}
	return names, end, err
}

// addStored adds the keys that only the rows have, and brings end forward if they are many.
func (db *DB) addStored(listed []cache.Listed, space crdt.Space, from, end uint64, count int) ([]cache.Listed, uint64, error) {
	cached := make(map[string]bool, len(listed))
	for _, key := range listed {
		cached[string(key.Name)] = true
	}
	r, err := db.rows.Load().ReadFrom(space, from<<cache.PositionShift)
	if err != nil {
		return nil, 0, err
	}
	defer r.Close()
	for n, previous := 0, from; ; n++ {
		record, exists, ok, err := r.NextName()
		position := record.Hash >> cache.PositionShift
		switch {
		case !ok || record.ID.Space != space || position >= end:
			return listed, end, err
		case n >= count && position > previous:
			return listed, position, nil
		case !cached[string(record.ID.Name)]:
			listed = append(listed, cache.Listed{Position: position, Name: append([]byte{}, record.ID.Name...), Exists: exists})
		}
		previous = position
	}
}
