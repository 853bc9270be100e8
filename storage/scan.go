package storage

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// maxScanCount bounds the work of one Scan, whatever the client asks for.
const maxScanCount = 10_000

// ScanEnd lies past every cursor, and the keys are spread evenly below it.
const ScanEnd = cache.EndPosition

// Listed is a key that a scan has met.
type Listed = cache.Listed

// List returns about count keys of a space from a cursor on, deleted and expired
// ones among them, and the next cursor. Zero is both the first cursor and the last.
// A key that is there throughout is listed once. Cursors belong to one node, until
// it is flushed or restarts.
func (s *Session) List(space crdt.Space, cursor uint64, count int) (listed []Listed, next uint64, err error) {
	if cursor >= ScanEnd {
		return nil, 0, nil
	}
	count = min(max(count, 1), maxScanCount)
	if then := s.lookAtAll(count); then != nil {
		listed, next, err = then.list(space, cursor, count)
		return listed, next, s.fail(err)
	}
	for {
		s.lock()
		err = s.awaitMerge()
		if w := s.db.wipes.pending[space.DB()]; err == nil && w != nil && w.counted() && s.db.cache.Count(space) == (Count{}) {
			return nil, 0, nil
		}
		if err == nil {
			listed, next, err = s.db.loader.list(space, cursor, ScanEnd, count)
		}
		if err == nil {
			return listed, next % ScanEnd, nil
		}
		err = s.retry(err)
		if err != nil {
			return nil, 0, err
		}
	}
}

// Scan is List for the names of the keys that hold data, expired or not.
func (s *Session) Scan(space crdt.Space, cursor uint64, count int) (names [][]byte, next uint64, err error) {
	listed, next, err := s.List(space, cursor, count)
	for _, key := range listed {
		if key.Exists {
			names = append(names, key.Name)
		}
	}
	return names, next, err
}

// Count returns the number of keys in a space, with those that have expired and are not yet swept.
func (s *Session) Count(space crdt.Space) (int64, error) {
	if then := s.lookAtAll(1); then != nil {
		keys, err := then.count(space)
		return keys, s.fail(err)
	}
	for {
		s.lock()
		err := s.awaitCount(space.DB())
		if err == nil {
			err = s.awaitMerge()
		}
		if err == nil && s.db.wipes.pending[space.DB()].counted() {
			return s.db.cache.Count(space).Keys, nil
		}
		if err := s.retry(err); err != nil {
			return 0, err
		}
	}
}

// lookAtAll comes before a look at keys that have no names yet, and returns nil unless that goes through an instant.
// Any other step that is on a draft starts again under the lock.
func (s *Session) lookAtAll(work int) *instant {
	if s.inStep {
		s.Spend(work)
	}
	step := s.drafting
	if step == nil {
		return nil
	}
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	if step.instant == nil && s.step.openEnded && s.db.merge == nil { // the keys that it has are claimed, and so are as they are now
		step.keepInstant()
	}
	if step.instant == nil {
		rows.Abandon(errUnannounced)
	}
	return step.instant
}

// list reads the cache before the rows: a key that is not in the cache then is
// in the rows, and stays there.
func (l *loader) list(space crdt.Space, from, to uint64, count int) (listed []Listed, end uint64, err error) {
	db := l.db
	if db.stopped != nil {
		return nil, 0, db.stopped
	}
	listed, end = db.cache.List(space, from, to, count)
	if !db.cache.Complete() {
		err = l.readRows(func() (err error) {
			listed, end, err = l.addStored(listed, space, from, end, count)
			return err
		})
	}
	listed = slices.DeleteFunc(listed, func(key Listed) bool { return key.Position >= end })
	if err == nil && db.wipes.pending[space.DB()] != nil {
		err = l.purgeListed(space, listed)
	}
	return listed, end, err
}

// purgeListed makes the standings those that a wipe has left.
func (l *loader) purgeListed(space crdt.Space, listed []Listed) error {
	for i := range listed {
		var p cache.Place
		if err := l.locate(&p, crdt.KeyID{Space: space, Name: listed[i].Name}); err != nil {
			return err
		}
		listed[i].Standing = l.db.cache.Key(&p).Standing()
	}
	return nil
}

// addStored adds the keys that only the rows have, and brings end forward if they are many.
func (l *loader) addStored(listed []Listed, space crdt.Space, from, end uint64, count int) ([]Listed, uint64, error) {
	cached := make(map[string]bool, len(listed))
	for _, key := range listed {
		cached[string(key.Name)] = true
	}
	r, err := l.db.rows.Load().ReadFrom(space, from<<cache.PositionShift)
	if err != nil {
		return nil, 0, err
	}
	defer r.Close()
	for n, previous := 0, from; ; n++ {
		record, standing, ok, err := r.NextName()
		position := record.Hash >> cache.PositionShift
		switch {
		case !ok || record.ID.Space != space || position >= end:
			return listed, end, err
		case n >= count && position > previous:
			return listed, position, nil
		case !cached[string(record.ID.Name)]:
			listed = append(listed, Listed{Position: position, Name: append([]byte{}, record.ID.Name...), Standing: standing})
		}
		previous = position
	}
}
