package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// Write calls describe once with a key, and applies the mutations that it puts in
// the Change. If either fails, nothing is written.
func (s *Session) Write(id crdt.KeyID, describe func(*crdt.Key, *crdt.Change) error) error {
	return s.write(id, describe, true)
}

// Shrink is Write for commands that take data away. They are accepted when
// memory or disk is short.
func (s *Session) Shrink(id crdt.KeyID, describe func(*crdt.Key, *crdt.Change) error) error {
	return s.write(id, describe, false)
}

func (s *Session) write(id crdt.KeyID, describe func(*crdt.Key, *crdt.Change) error, grows bool) error {
	var p cache.Place
	if err := s.reach(func() error { return s.locate(&p, id) }, true, grows); err != nil {
		return err
	}
	db := s.db
	s.change.Reset(db.seq.NextDot())
	k := db.cache.Key(&p)
	if err := describe(k, &s.change); err != nil {
		return err
	}
	if s.written.Epoch != db.epoch {
		s.written = crdt.Frontier{Epoch: db.epoch}
	}
	e := s.change.Edit(id)
	if e.Count == 0 { // it rests on earlier writes, which may be anyone's
		s.written.Vector.Join(db.seq.Vector())
		if db.merge != nil {
			s.written.Vector.Join(db.merge.vector)
		}
	} else if err := db.accept(&p, k, &e, grows); err != nil {
		return s.fail(err)
	}
	last := db.seq.NextDot()
	last.Seq--
	s.written.Vector.Advance(last)
	s.change.Reset(last) // lets go of a large buffer
	s.wrote = true
	return nil
}

// reach returns, locked, once load has succeeded and, if there is to be one, a write can go ahead.
func (s *Session) reach(load func() error, writes, grows bool) (err error) {
	if s.inStep {
		return s.fail(load())
	}
	for {
		s.lock()
		if grows && s.db.room.awaitsSweep() {
			if err := s.awaitSweep(); err != nil {
				return err
			}
		}
		if writes && s.noWait && (s.store.opts.FsyncAlways || s.db.cache.Choked()) {
			return ErrWouldWait
		}
		if writes {
			err = s.db.checkpoints.makeRoom()
		}
		if err == nil || !grows && errors.Is(err, ErrDiskFull) {
			err = load()
		}
		var resumed *chan struct{}
		if writes {
			// Both calls may have let go of the lock, so only now does the guard's word hold until the write.
			if refusal := s.store.guarded(); refusal != nil {
				return refusal
			}
			resumed = s.store.resumed.Load()
		}
		switch {
		case err != nil:
			err = s.retry(err)
		case resumed != nil:
			err = s.await(*resumed)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// accept applies and logs a local edit, or refuses it whole.
func (db *DB) accept(p *cache.Place, k *crdt.Key, e *crdt.Edit, grows bool) error {
	size := len(e.Key.Name) + e.Size()
	if err := db.room.check(size, grows); err != nil {
		return err
	}
	db.edit(p, k, e)
	db.seq.Add(e)
	return nil
}
