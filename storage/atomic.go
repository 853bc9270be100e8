package storage

import (
	"cmp"
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/sequence"
)

// Intent is what an atomic step is going to do.
type Intent struct {
	Keys []crdt.KeyID // that it uses
	// AnyKey says that it may use other keys too, or list them, or do something that must not be repeated.
	// It then runs once, and other clients wait for all of it. It does not begin during a state transfer.
	AnyKey bool
	// OpenEnded says that it may use other keys too, or list them, but can be repeated; see openended.go.
	// It does not begin during a state transfer either.
	OpenEnded bool
	Writes    bool
	Growth    int // about the bytes that it adds, or zero if it only takes data away
	// Check may be nil. It is called under the database's lock, at the last moment before the
	// step's writes can be seen. If it fails, so does the step.
	Check func() error
}

func (i *Intent) check() error {
	if i.Check == nil {
		return nil
	}
	return i.Check()
}

// Atomically runs several calls of the Session as one step. No other client or peer
// comes between them, they see one time, and their writes are one frame, so other
// nodes get all of them or none.
//
// The step is applied whole or not at all. If run fails, all its writes are rolled back.
// So they are if storage refused a write or failed a read, even if run goes on and returns nil.
// An error of a describe function fails the step only if run returns it. A nested call is
// part of the outer step.
//
// run may be called several times, and all calls but the last have no effect on the keys. If it
// is slow, it holds up only those who write its keys; see slow.go. It must not
// use the Store in any other way. Unlock does nothing there.
func (s *Session) Atomically(intent Intent, run func() error) error {
	if s.inStep {
		return run()
	}
	if s.trial != nil {
		return s.trial.step(&intent, run)
	}
	if err := s.makeWayFor(&intent); err != nil {
		return err
	}
	if intent.AnyKey {
		return s.runStep(&intent, run)
	}
	err := s.Briefly(func() error { return s.runStep(&intent, run) })
	if err != nil && errors.Is(err, ErrSlow) {
		return s.Slowly(intent, run)
	}
	return err
}

// runStep runs a step under the lock.
func (s *Session) runStep(intent *Intent, run func() error) error {
	if len(intent.Keys) > 0 && intent.Growth/len(intent.Keys) >= longValue {
		s.budget.Spend(intent.Growth / crdt.BytesPerWork)
	}
	if err := s.reach(func() error { return s.prepare(intent) }, intent.Writes, intent.Growth > 0); err != nil {
		return err
	}
	if err := s.admitStep(intent); err != nil {
		return err
	}
	s.step.begin(s)
	s.step.openEnded = intent.OpenEnded
	err := s.db.pageFailure(catching(run))
	if intent.Writes {
		err = cmp.Or(s.step.failure, err)
	}
	s.step.end(s, err == nil)
	return err
}

// longValue is the size from which copying the values is most of a step's work.
const longValue = 4 << 10

// admitStep spares a step that cannot succeed its work.
func (s *Session) admitStep(intent *Intent) error {
	if intent.Writes {
		if err := s.db.room.check(intent.Growth, intent.Growth > 0); err != nil {
			return err
		}
	}
	return intent.check()
}

// step is what a rollback must put back, beside the keys, which the cache remembers itself.
type step struct {
	failure   error // the first that storage met
	openEnded bool
	began     sequence.Step
	wrote     bool
	written   crdt.Frontier
}

func (t *step) begin(s *Session) {
	db := s.db
	*t = step{
		began: db.seq.BeginStep(),
		wrote: s.wrote, written: crdt.Frontier{Epoch: s.written.Epoch, Vector: append(t.written.Vector[:0], s.written.Vector...)},
	}
	s.inStep = true
	db.cache.Begin()
}

func (t *step) end(s *Session, keep bool) {
	db := s.db
	if keep {
		db.cache.Commit()
	} else {
		t.rollBack(s)
	}
	db.store.endStep(keep)
	s.inStep = false
	db.seq.EndStep()
}

func (t *step) rollBack(s *Session) {
	db := s.db
	db.seq.RollBack(t.began)
	db.cache.Rollback(db.seq.NextDot())
	db.wipes.rewind(db.seq.NextDot())
	s.wrote, s.written, t.written = t.wrote, t.written, s.written
	s.change.Reset(db.seq.NextDot()) // lets go of a large buffer
}

// fail returns err, which storage has met, and dooms the atomic step if one is running.
func (s *Session) fail(err error) error {
	if s.inStep && s.step.failure == nil {
		s.step.failure = err
	}
	return err
}

// StepFailed reports whether storage has refused a write or failed a read in the running atomic step.
func (s *Session) StepFailed() bool { return s.inStep && s.step.failure != nil }
