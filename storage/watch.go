package storage

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
)

const maxWatched = 1 << 16

// ErrTooManyWatches refuses a Watch past the limit of one Session.
var ErrTooManyWatches = errors.New("a connection may watch at most 65536 keys; use UNWATCH")

// watch is one Session's interest in one key.
type watch struct {
	id      crdt.KeyID
	origin  crdt.Origin // of the DB in which it began
	live    bool        // the key was, then
	changed atomic.Bool
	notify  func() // nil unless it is from Notify
}

// watches belongs to the Store, so that an idle client keeps no flushed DB alive.
type watches struct {
	watched atomic.Int64
	watchMu sync.Mutex
	byKey   map[string][]*watch
	// touched is the watches whose keys the running atomic step has changed. It is under the DB's lock.
	touched map[*watch]bool
}

// endStep tells the watchers of an atomic step's changes, unless it was rolled back.
func (all *watches) endStep(kept bool) {
	if all.touched == nil {
		return
	}
	for w := range all.touched {
		if kept {
			w.changed.Store(true)
		}
	}
	all.touched = nil
}

// shortName is the length up to which a key is looked up without an allocation.
const shortName = 128

func appendWatchKey(dst []byte, id crdt.KeyID) []byte {
	return append(append(dst, byte(id.Space)), id.Name...)
}

func watchKey(id crdt.KeyID) string { return string(appendWatchKey(nil, id)) }

func (all *watches) add(key string, w *watch) {
	all.watchMu.Lock()
	defer all.watchMu.Unlock()
	if all.byKey == nil {
		all.byKey = map[string][]*watch{}
	}
	all.byKey[key] = append(all.byKey[key], w)
	all.watched.Add(1)
}

func (all *watches) remove(key string, w *watch) {
	all.watchMu.Lock()
	defer all.watchMu.Unlock()
	all.byKey[key] = slices.DeleteFunc(all.byKey[key], func(other *watch) bool { return other == w })
	if len(all.byKey[key]) == 0 {
		delete(all.byKey, key)
	}
	all.watched.Add(-1)
}

// Notify calls changed whenever a key may have changed, until stop. That happens under the
// database's lock, so it must not wait. See also Replaced.
func (s *Session) Notify(id crdt.KeyID, changed func()) (stop func()) {
	all, key, w := &s.store.watches, watchKey(id), &watch{notify: changed}
	all.add(key, w)
	return func() { all.remove(key, w) }
}

// Replaced is closed when the DB that Sessions use now has been replaced, as by a flush.
func (s *Session) Replaced() <-chan struct{} { return s.store.served.Load().replaced }

// Watch makes Changed report on a key, until Unwatch.
func (s *Session) Watch(id crdt.KeyID) error {
	key := watchKey(id)
	if s.watching[key] != nil {
		return nil
	} else if len(s.watching) >= maxWatched {
		return ErrTooManyWatches
	}
	k, err := s.Read(id)
	if err != nil {
		return err
	}
	w := &watch{id: crdt.KeyID{Space: id.Space, Name: []byte(key[1:])}, origin: s.db.seq.Origin(), live: k.Standing().Live(s.Now())}
	if s.watching == nil {
		s.watching = map[string]*watch{}
	}
	s.watching[key] = w
	all := &s.store.watches
	all.add(key, w)
	return nil
}

// Watched lists the watched keys.
func (s *Session) Watched() (ids []crdt.KeyID) {
	for _, w := range s.watching {
		ids = append(ids, w.id)
	}
	return ids
}

// Changed reports whether a client or a peer has written to a watched key, or it
// has expired or been flushed. The answer holds for as long as Atomically runs.
func (s *Session) Changed() (bool, error) {
	for _, w := range s.watching {
		k, err := s.Read(w.id)
		if err != nil {
			return false, err
		}
		if w.changed.Load() || k.Standing().Live(s.Now()) != w.live || w.live && s.db.seq.Origin() != w.origin {
			return true, nil
		}
	}
	return false, nil
}

// WatchedKey is how a watched key stands on one replica, so that another can tell whether it has changed.
type WatchedKey struct {
	ID    crdt.KeyID
	Live  bool
	Cells int
}

// DescribeWatched returns the watched keys, and all that the Session can have seen at that instant.
// If one has changed on this node, it says only that.
func (s *Session) DescribeWatched() (keys []WatchedKey, seen crdt.Frontier, changed bool, err error) {
	err = s.Atomically(Intent{Keys: s.Watched(), AnyKey: true}, func() (err error) {
		changed, err = s.Changed()
		for _, w := range s.watching {
			if changed || err != nil {
				break
			}
			var k *crdt.Key
			k, err = s.Read(w.id)
			if err == nil {
				keys = append(keys, WatchedKey{w.id, w.live, k.Cells()})
			}
		}
		seen = s.Seen()
		return err
	})
	return keys, seen, changed, err
}

// ChangedSince is Changed for keys that a replica with the vector seen has described. This one has
// all that it had, so a write that it lacked has either left a dot beyond seen, or taken a cell away.
func (s *Session) ChangedSince(keys []WatchedKey, seen crdt.Vector) (bool, error) {
	for _, w := range keys {
		k, err := s.Read(w.ID)
		if err != nil {
			return false, err
		}
		if k.Standing().Live(s.Now()) != w.Live || w.Live && (k.Cells() != w.Cells || !k.Within(seen)) {
			return true, nil
		}
	}
	return false, nil
}

// Unwatch ends the Session's watches. One that has any must call it before it is dropped.
func (s *Session) Unwatch() {
	for key, w := range s.watching {
		all := &s.store.watches // a Session that watches nothing may have no store
		all.remove(key, w)
	}
	s.watching = nil
}

// touch tells the watchers of a key that has just been changed, once any atomic step has been kept.
// gained says that the change has added data, which it may have removed again.
func (db *DB) touch(id crdt.KeyID, k *crdt.Key, gained bool) {
	db.tellWatchers(id, k, gained, !db.seq.InStep())
}

// touchOutsideStep is touch for a change that no rollback undoes.
func (db *DB) touchOutsideStep(id crdt.KeyID, k *crdt.Key) { db.tellWatchers(id, k, false, true) }

func (db *DB) tellWatchers(id crdt.KeyID, k *crdt.Key, gained, atOnce bool) {
	all := &db.store.watches
	all.watchMu.Lock()
	defer all.watchMu.Unlock()
	var room [shortName]byte
	for _, w := range all.byKey[string(appendWatchKey(room[:0], id))] {
		switch {
		case w.notify != nil:
			w.notify()
		case !w.live && !gained && !k.Standing().Live(crdt.TimeOf(db.opts.World.Now())): // sweeping what nobody saw is no change
		case atOnce:
			w.changed.Store(true)
		case all.touched == nil:
			all.touched = map[*watch]bool{w: true}
		default:
			all.touched[w] = true
		}
	}
}
