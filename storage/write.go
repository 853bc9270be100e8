package storage

import (
	"cmp"
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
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
	if s.drafting != nil {
		return s.writeDraft(id, describe, grows)
	}
	var p cache.Place
	if err := s.reach(func() error { return s.locateToWrite(&p, id) }, true, grows); err != nil {
		return err
	}
	if s.budget != nil || s.inStep {
		return s.writeAt(&p, describe, grows)
	}
	return s.db.pageFailure(s.writeCaught(&p, describe, grows))
}

func (s *Session) locateToWrite(p *cache.Place, id crdt.KeyID) error {
	if s.inStep && s.step.openEnded {
		if err := s.meet(id, true); err != nil {
			return err
		}
	}
	if err := s.locate(p, id); err != nil {
		return err
	}
	if err := s.db.claimed(id); err != nil || s.inStep { // a step has looked at the holds before it began
		return err
	}
	return cmp.Or(s.held(id), s.db.reserved(id))
}

// writeCaught is writeAt for a caller that is not within Briefly or a step.
func (s *Session) writeCaught(p *cache.Place, describe func(*crdt.Key, *crdt.Change) error, grows bool) (err error) {
	defer rows.Catch(&err)
	return s.writeAt(p, describe, grows)
}

func (s *Session) writeAt(p *cache.Place, describe func(*crdt.Key, *crdt.Change) error, grows bool) error {
	db := s.db
	s.resetChange(db.seq.NextDot())
	k := db.cache.KeyWithin(p, s.budget)
	if err := describe(k, &s.change); err != nil {
		return err
	}
	e := s.change.Edit(p.ID)
	if e.Count > 1 || k.Large() {
		s.budget.Spend(int(e.Count) * workPerMutation)
	}
	if e.Count == 0 {
		s.restsOnAll()
	} else if err := db.accept(p, k, &e, grows); err != nil {
		return s.fail(err)
	} else {
		s.noteMade(&e)
	}
	if db.merge != nil && s.inStep {
		db.merge.noteWritten(p.ID)
	}
	if s.written.Epoch != db.epoch {
		s.written = crdt.Frontier{Epoch: db.epoch}
	}
	last := db.seq.LastDot()
	s.written.Vector.Advance(last)
	s.change.Reset(last) // lets go of a large buffer
	s.wrote = true
	if !s.inStep {
		s.budget = nil // the command can no longer be abandoned
	}
	return nil
}

func (s *Session) resetChange(first crdt.Dot) {
	s.change.Level2 = s.change.Level2 || s.store.atLevel2()
	s.change.Secluded = !s.db.exposed.Load()
	s.change.Generation = s.db.claims.lapses.Load()
	s.change.Reset(first)
}

// restsOnAll notes a write that rests on earlier ones, which may be anyone's.
func (s *Session) restsOnAll() {
	db := s.db
	if s.written.Epoch != db.epoch {
		s.written = crdt.Frontier{Epoch: db.epoch}
	}
	s.written.Vector.Join(db.seq.Vector())
	if db.merge != nil {
		s.written.Vector.Join(db.merge.vector)
	}
}

// reach returns, locked, once load has succeeded and, if there is to be one, a write can go ahead.
func (s *Session) reach(load func() error, writes, grows bool) error {
	if s.inStep {
		return s.fail(load())
	}
	for {
		s.lock()
		var err error
		if writes {
			err = s.makeRoom(grows)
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

// makeRoom comes before a write, and returns locked.
func (s *Session) makeRoom(grows bool) error {
	for grows && s.db.room.fullOfWiped() {
		if s.noWait {
			return ErrWouldWait
		}
		if err := s.db.stepWipe(); err != nil {
			return err
		}
		s.db.letOthersIn()
	}
	if grows && s.db.room.awaitsSweep() {
		if err := s.awaitSweep(); err != nil {
			return err
		}
	}
	if s.noWait && (s.store.opts.FsyncAlways && !s.db.writer.rounds.quick() || s.db.cache.Choked()) {
		return ErrWouldWait
	}
	return s.db.checkpoints.makeRoom()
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
