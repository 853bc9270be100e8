package storage

import (
	"github.com/sluicedb/sluice/crdt"
)

// Intent is what an atomic step is going to do.
type Intent struct {
	Keys   []crdt.KeyID // that it uses; one that is left out may be read from disk while others wait
	Writes bool
	Growth int // about the bytes that it adds, or zero if it only takes data away
}

// Atomically runs several calls of the Session as one step. No other client or peer
// comes between them, they see one time, and their writes are one frame, so other
// nodes get all of them or none. Nothing is rolled back: what can refuse a write is
// checked first, and run is then not called. It may be nested.
//
// run must be brief, and must not use the Store in any other way. Unlock does nothing there.
func (s *Session) Atomically(intent Intent, run func() error) error {
	if s.atomic {
		return run()
	}
	load := func() error {
		if s.hasty && s.db.anyCold(intent.Keys...) {
			return ErrWouldWait
		}
		return s.db.loadAll(func() []crdt.KeyID { return intent.Keys })
	}
	err := s.reach(load, intent.Writes, intent.Growth > 0)
	if err == nil && intent.Writes {
		err = s.db.check(intent.Growth, intent.Growth > 0)
	}
	if err != nil {
		return err
	}
	db := s.db
	s.atomic, db.held, db.admitted = true, true, intent.Growth
	defer func() {
		s.atomic, db.held = false, false
		db.endEdit()
	}()
	return run()
}
