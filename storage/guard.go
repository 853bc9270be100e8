package storage

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// owedGuards is what a key needed when a transfer was replayed into it.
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
	p, err := db.loader.findToChange(owed.id)
	if err != nil {
		return err
	}
	return db.pageFailure(catching(func() error {
		db.guard(&p, db.cache.Key(&p).StillLacks(owed.guards))
		return nil
	}))
}
