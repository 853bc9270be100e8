package storage

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// owedGuards is what a key was found to need, at a time when it could not be written.
type owedGuards struct {
	id     crdt.KeyID
	guards []crdt.Guard
}

// addGuards writes the baselines that keep a peer's late increments from bringing deleted
// ones back; see crdt.Guard. A replay writes none, because the guards of a frame are logged ahead
// of it; for a transfer, see guard. Nor does a DR destination, which gets them from its source.
// It returns the edit that it has made, if any.
func (db *DB) addGuards(p *cache.Place, guards []crdt.Guard) crdt.Edit {
	if db.replaying || db.store.guarded() != nil {
		return crdt.Edit{}
	}
	var change crdt.Change
	change.Reset(db.seq.NextDot())
	change.AddGuards(guards)
	e := change.Edit(p.ID)
	db.edit(p, db.cache.Key(p), &e)
	db.seq.Add(&e)
	// The frame is sealed before the vector covers the peer's write, and so is logged ahead
	// of it. No crash can then keep that write and lose its guard.
	db.seq.Seal()
	return e
}

// guard is addGuards, except that during the replay of a transfer it notes them. A transfer is logged before
// it is applied, so the node may have stopped before it wrote them. Only the log's end shows whether it did.
func (db *DB) guard(p *cache.Place, guards []crdt.Guard) crdt.Edit {
	switch {
	case guards == nil:
	case db.replaying:
		db.owed = append(db.owed, owedGuards{crdt.KeyID{Space: p.ID.Space, Name: bytes.Clone(p.ID.Name)}, guards})
	default:
		return db.addGuards(p, guards)
	}
	return crdt.Edit{}
}

// WriteOwedGuards ends the recovery of a Store that was opened with AwaitGuard. It comes
// once the Guard can tell whether the node takes writes, and before the first Session.
func (db *DB) WriteOwedGuards() error {
	db.mu.Lock()
	for len(db.owed) > 0 {
		if err := db.writeOwed(db.owed[0]); err != nil {
			db.mu.Unlock()
			return err
		}
		db.owed = db.owed[1:]
	}
	db.mu.Unlock()
	_ = db.WriteLog() // the upkeep tries again, and no checkpoint can pass the frames until then
	return nil
}

func (db *DB) writeOwed(owed owedGuards) error {
	return db.guardKey(owed.id, func(k *crdt.Key) []crdt.Guard { return k.StillLacks(owed.guards) })
}

// guardKey gives a key the guards that needed returns for it. It may let go of DB.mu before that.
func (db *DB) guardKey(id crdt.KeyID, needed func(*crdt.Key) []crdt.Guard) error {
	p, err := db.loader.findToChange(id)
	if err != nil {
		return err
	}
	return db.pageFailure(catching(func() error {
		db.guard(&p, needed(db.cache.Key(&p)))
		return nil
	}))
}

// guardAgainstWipe comes before a peer's frame is applied, and lets go of DB.mu if that is a wipe which leaves some
// writes. A run that began within its vector and has gone on would keep the steps that it removes. The guards
// go ahead of it, so that no crash keeps the wipe without them. No such step comes during the search, since
// one goroutine applies all the peers' frames.
func (db *DB) guardAgainstWipe(f *crdt.Frame) error {
	if f.Count != 1 || db.replaying {
		return nil
	}
	for e := range f.Edits {
		if e.IsWipe() && !db.within(e.Key.Space.DB(), e.Wiped()) && db.store.guarded() == nil {
			return db.guardSurvivors(e.Key.Space.DB(), e.Wiped())
		}
	}
	return nil
}

func (db *DB) guardSurvivors(database int, seen crdt.Vector) error {
	var found []owedGuards
	everyRun := crdt.Ending{Seen: seen, Ended: func(crdt.Dot) bool { return true }}
	err := db.unlocked(func() error {
		s, err := db.snapshot()
		if err != nil {
			return err
		}
		defer s.Close()
		s.wiped[database] = s.wiped[database].Clone()
		s.wiped[database].Join(seen) // a baseline that the wipe takes is no guard
		return s.Each(func(id crdt.KeyID, k *crdt.Key) error {
			if id.Space.DB() != database {
				return nil
			}
			if guards := k.GuardsAgainst(everyRun); guards != nil {
				found = append(found, owedGuards{crdt.KeyID{Space: id.Space, Name: bytes.Clone(id.Name)}, guards})
			}
			return nil
		})
	})
	for i := 0; i < len(found) && err == nil; i++ {
		if db.merge != nil { // the frame now has to wait for that, which may be bringing the wipe
			return errOvertaken
		}
		err = db.guardKey(found[i].id, func(*crdt.Key) []crdt.Guard { return found[i].guards })
	}
	return err
}
