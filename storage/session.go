package storage

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// Session is one client's use of a Store, for one goroutine at a time.
//
// A batch of commands is any number of Read, Write, Remove and Scan calls, then
// Commit, and only then the replies. The first call takes the database's lock and
// the rest share it, so call Unlock before anything slow.
type Session struct {
	store  *Store
	db     *DB
	locked bool
	seen   uint64 // the DB's count of changes when the lock was last released
	wrote  bool   // since the last Commit
	shared bool   // others have written since this Session last did anything
	lost   error  // writes to an earlier DB of this batch did not reach its log
	change crdt.Change
	mark   Mark
}

// Mark names a Session's writes so far: a replica has them if it is in the same
// epoch and its vector covers the mark's, or if it is in a later epoch.
type Mark struct {
	Epoch  uint64
	Vector crdt.Vector
}

// NewSession returns a Session. It needs no closing.
func (s *Store) NewSession() *Session { return &Session{store: s} }

func (s *Session) lock() {
	if s.locked {
		return
	}
	if db := s.store.DB(); db != s.db {
		if s.wrote {
			s.lost = errors.Join(s.lost, s.db.commit(s.seen))
		}
		s.db = db
	}
	s.db.mu.Lock()
	s.locked, s.shared = true, s.db.applied != s.seen
}

// Unlock lets other clients in. It ends the life of any Key that Read returned.
func (s *Session) Unlock() {
	if s.locked {
		s.seen, s.locked = s.db.applied, false
		s.db.mu.Unlock()
	}
}

// Commit unlocks, and returns once the log holds all that the Session wrote or
// saw. It fails only if the Session wrote; the outcome of those writes is then unknown.
func (s *Session) Commit() error {
	s.Unlock()
	if s.db == nil {
		return nil
	}
	if s.wrote && s.shared {
		runtime.Gosched() // other clients that are ready go first, and one write then logs them all
	}
	err := s.db.commit(s.seen)
	if !s.wrote {
		err = nil
	} else if err == nil && s.store.opts.FsyncAlways {
		err = s.db.syncLog()
	}
	if s.lost != nil {
		err = s.lost
	}
	// An idle client must not keep a flushed database in memory.
	s.db, s.wrote, s.lost = nil, false, nil
	return err
}

// Mark returns the Session's writes so far.
func (s *Session) Mark() Mark { return Mark{s.mark.Epoch, s.mark.Vector.Clone()} }

// retry waits out a replaced database, and returns any other error.
func (s *Session) retry(err error) error {
	if !errors.Is(err, ErrEnded) {
		return err
	}
	if err := s.await(s.db.replaced); err != nil {
		return err
	}
	if s.store.DB() == s.db {
		return ErrClosed
	}
	return nil
}

func (s *Session) await(event <-chan struct{}) error {
	s.Unlock()
	select {
	case <-event:
		return nil
	case <-time.After(patience):
		return ErrLoading
	}
}

// WarmBatch is the most keys that Warm takes.
const WarmBatch = cache.WarmBatch

// Warm says that these keys are about to be used. It changes nothing but speed.
func (s *Session) Warm(space crdt.Space, names [][]byte) {
	if s.locked {
		s.db.cache.Warm(space, names)
	}
}

// Read returns a key, which is empty if it is unset. The caller does not change
// it, and may use it until the Session's next call.
func (s *Session) Read(id crdt.KeyID) (*crdt.Key, error) {
	for {
		s.lock()
		p, err := s.db.find(id)
		if err == nil {
			return s.db.cache.Key(&p), nil
		}
		if err = s.retry(err); err != nil {
			return nil, err
		}
	}
}

// Write calls describe once with a key, and applies the mutations that it puts in
// the Change. If either fails, nothing is written.
func (s *Session) Write(id crdt.KeyID, describe func(*crdt.Key, *crdt.Change) error) error {
	return s.write(id, describe, true)
}

// Remove is Write for commands that take data away. They are accepted when
// memory or disk is short.
func (s *Session) Remove(id crdt.KeyID, describe func(*crdt.Key, *crdt.Change) error) error {
	return s.write(id, describe, false)
}

func (s *Session) write(id crdt.KeyID, describe func(*crdt.Key, *crdt.Change) error, grows bool) error {
	p, err := s.prepare(id, grows)
	if err != nil {
		return err
	}
	db := s.db
	s.change.Reset(db.nextDot())
	if err := describe(db.cache.Key(&p), &s.change); err != nil {
		return err
	}
	if s.mark.Epoch != db.epoch {
		s.mark = Mark{Epoch: db.epoch}
	}
	e := s.change.Edit(id)
	if e.Count == 0 { // it rests on earlier writes, which may be anyone's
		s.mark.Vector.Join(db.vector)
	} else if err := db.accept(&p, e, grows); err != nil {
		return err
	}
	last := db.nextDot()
	last.Seq--
	s.mark.Vector.Advance(last)
	s.change.Reset(last) // lets go of a large buffer
	s.wrote = true
	return nil
}

// prepare returns a key's place once a write to it can go ahead.
func (s *Session) prepare(id crdt.KeyID, grows bool) (p cache.Place, err error) {
	for {
		s.lock()
		if err = s.db.makeRoom(); err == nil || !grows && errors.Is(err, ErrDiskFull) {
			p, err = s.db.find(id)
		}
		// Both calls may have let go of the lock, so only now does the guard's word hold until the write.
		if refusal := s.store.guarded(); refusal != nil {
			return p, refusal
		}
		switch resumed := s.store.resumed.Load(); {
		case err != nil:
			err = s.retry(err)
		case resumed != nil:
			err = s.await(*resumed)
		default:
			return p, nil
		}
		if err != nil {
			return p, err
		}
	}
}

// accept applies and logs a local edit, or refuses it whole.
func (db *DB) accept(p *cache.Place, e crdt.Edit, grows bool) error {
	size := len(e.Key.Name) + e.Size()
	if size > maxEditSize {
		return fmt.Errorf("%w: it needs %d MiB and the limit is %d MiB; do it in parts", ErrTooLarge, size>>20, maxEditSize>>20)
	}
	if db.open.Count == 0 && db.opts.durable() {
		db.store.disk.refresh(db.opts.World.Now())
	}
	err := db.logFailure()
	if grows {
		err = db.admit(size)
	}
	if err != nil {
		return err
	}
	db.edit(p, e)
	db.logEdit(e)
	return nil
}
