package storage

import (
	"context"

	"github.com/sluicedb/sluice/crdt"
)

// Advance durably replaces the database with an empty one of a later epoch. It does nothing if the Store has
// reached that epoch. If onlyIfEmpty is set and there are keys, it does nothing and returns false.
func (s *Store) Advance(epoch uint64, onlyIfEmpty bool) (ok bool, err error) {
	err = s.swap(func(old *DB) (err error) {
		ok = epoch <= old.epoch
		if !ok {
			ok, err = s.flush(old, onlyIfEmpty, func() (*DB, error) { return newDB(s, epoch), s.makeEpoch(epoch) })
		}
		return err
	})
	return ok, err
}

// AdvanceFrom is Advance for an epoch that begins from an Image. It is quick if it follows Prepare. After a failure
// it can be called again, and the Store may take no writes until then.
func (s *Store) AdvanceFrom(epoch uint64, start Start, onlyIfEmpty bool) (ok bool, err error) {
	err = s.swap(func(old *DB) error {
		ok = epoch <= old.epoch
		if ok {
			return nil
		}
		s.stager.mu.Lock()
		defer s.stager.mu.Unlock()
		st, err := s.stager.prepare(context.Background(), start, old)
		if err != nil {
			return err
		}
		st.epoch = epoch
		s.Continue(epoch, start)
		if st.live == nil {
			ok, err = s.flush(old, onlyIfEmpty, func() (*DB, error) { return st.commit(epoch) })
		} else {
			err = s.goOnFrom(st, epoch)
			ok = err == nil
		}
		if ok {
			s.stager.stage = nil
			s.wakeWarming.Raise()
		}
		return err
	})
	return ok, err
}

// flush replaces old, and all that it holds but its functions. commit makes the next epoch durable, and returns its DB.
func (s *Store) flush(old *DB, onlyIfEmpty bool, commit func() (*DB, error)) (ok bool, err error) {
	if onlyIfEmpty {
		defer s.Pause()()
		if old.mayHoldKeys() {
			return false, nil
		}
	}
	libraries := s.librariesToCarry(old)
	next, err := commit()
	if err != nil {
		return false, err
	}
	var sealed *pastLog
	old.end(func() {
		if s.keeps(old.epoch) || s.shelf.wants(old) {
			sealed, _ = old.sealLog()
		}
	})
	s.succeed(old, next, sealed, s.shelf.wants(old), libraries)
	return true, nil
}

// goOnFrom replaces the DB that a stage follows, and loses none of its writes.
func (s *Store) goOnFrom(st *stage, epoch uint64) error {
	if err := st.takeOver(); err != nil {
		return err
	}
	next, err := st.commit(epoch)
	if err == nil {
		s.succeed(st.live, next, st.sealed, false, nil)
	}
	return err
}

// succeed puts the DB of a later epoch, which is durable, in the place of old. The rest is as for retire.
func (s *Store) succeed(old, next *DB, sealed *pastLog, shelve bool, libraries []crdt.Item) {
	old.end(nil)
	_, ended := old.Stamp()
	next.seq.ComeAfter(ended) // a backup orders the epochs by time
	full := s.retire(old, sealed, shelve)
	s.shelf.lastFlush = s.opts.World.Now()
	if libraries != nil && !next.LacksImage() {
		s.noteLostLibraries(next.beginWith(libraries))
	}
	s.install(old, next)
	if full {
		if err := s.collect(); err != nil {
			s.opts.Log.Error("cannot remove an old epoch", "error", err)
		}
	}
}

// continuation says that an epoch holds all the writes of those since an earlier one.
type continuation struct{ epoch, since uint64 }

// Continue tells a Store that has been opened how an epoch began. If that kept the writes of earlier
// epochs, then those that arrive late are applied to it.
func (s *Store) Continue(epoch uint64, start Start) {
	if start.Merges {
		s.continued.Store(&continuation{epoch, start.Since})
	}
}

// continues reports whether the writes of an earlier epoch belong to the DB too.
func (db *DB) continues(epoch uint64) bool {
	c := db.store.continued.Load()
	return c != nil && c.epoch == db.epoch && c.since <= epoch && epoch < db.epoch
}

// Lift returns a frontier as one of the DB's own epoch, if that has kept its writes. As a rule a later epoch
// covers an earlier one, because a flush has ended it. A DB has a write that was kept only once it has applied it.
func (db *DB) Lift(f crdt.Frontier) crdt.Frontier {
	if db.continues(f.Epoch) {
		f.Epoch = db.epoch
	}
	return f
}

// LacksImage reports whether the DB's epoch began from an Image that this node did not have, and no state transfer has brought it yet.
func (db *DB) LacksImage() bool { return db.lacking.Load() }
