package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
)

// A node repairs itself in these steps, each of which may be run again after a crash:
//
//  1. SetAside moves the damaged epoch away and starts an empty one, which replication fills.
//     Nothing that the damaged one lacks can then look deleted, because its vector is gone too.
//     If every key was in memory, the new epoch gets them from there, and needs no peer.
//  2. Replay applies the frames in the old log that the peers lacked.
//  3. Graft is needed only if that log was trimmed or damaged. It writes again what else can be read.
//  4. Finish lets clients in.

// SetAside begins the repair of a damaged DB. It does nothing if the DB is sound. If it
// fails, the DB still counts as damaged, and what memory held is kept for the next call.
func (s *Store) SetAside() error {
	return s.swap(func(old *DB) error {
		damage := old.damaged()
		if damage == nil || !s.opts.durable() {
			return nil
		}
		if err := s.lookout.probe.InPlace(); err != nil {
			return err // a new copy would go to whatever has taken the disk's place
		}
		left := old.wreck
		if left == nil {
			left = s.abandon(old, damage)
		}
		next, err := s.startOver(left)
		if err != nil {
			next = newDB(s, old.epoch).failed(damage)
			next.wreck = left
		}
		s.install(old, next)
		return err
	})
}

// wreck is what the process still knows of a damaged DB that has ended.
type wreck struct {
	finding
	memory *DB // nil unless its cache holds every key
}

// abandon ends a damaged DB.
func (s *Store) abandon(db *DB, damage error) *wreck {
	_ = db.shut() // whatever fails here is part of the damage
	left := &wreck{finding: finding{Cause: damage.Error(), Seen: s.witness.latest().of(db.epoch)}}
	if db.unusable != nil {
		return left
	}
	// It was running, and knows more than the witness may.
	left.Seen, left.Had = db.sighting(db.log.Written(), false), new(db.Vector())
	if db.InMemory() {
		left.memory = db
	}
	return left
}

// startOver moves the damaged files away, and returns a new DB with whatever memory held.
func (s *Store) startOver(left *wreck) (*DB, error) {
	if err := s.beginRepair(left.finding); err != nil {
		return nil, err
	}
	if err := s.makeEpoch(left.Seen.Epoch); err != nil {
		return nil, err
	}
	db := newDB(s, left.Seen.Epoch)
	if left.memory == nil {
		return db, nil
	}
	if err := db.importAll(left.memory.exportMemory()); err != nil {
		db.end(nil)
		return nil, errors.Join(err, db.release(false))
	}
	return db, nil
}

// Damaged reports whether the data is damaged, and has yet to be set aside.
func (s *Store) Damaged() bool { return s.DB().damaged() != nil }

// InMemory reports whether the DB has every key in memory, and so could be repaired without a peer.
func (db *DB) InMemory() bool {
	if db.wreck != nil {
		return db.wreck.memory != nil
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.unusable == nil && db.merge == nil && db.cache.Complete()
}

// exportMemory returns a transfer of the whole of a DB that has ended, and is InMemory.
func (db *DB) exportMemory() *Export {
	db.mu.Lock()
	defer db.mu.Unlock()
	s := &Snapshot{db: db, outlivesDB: true, capture: db.cache.Snapshot()}
	s.stamp(0)
	return newExport(s, nil)
}

// importAll spools and accepts a transfer from this same process.
func (db *DB) importAll(x *Export) error {
	defer x.Close()
	im, err := db.Import(x.Transfer)
	if err != nil {
		return err
	}
	for {
		encoded, _, err := x.Next()
		if err == nil && encoded == nil {
			break
		}
		if err == nil {
			err = im.Add(encoded)
		}
		if err != nil {
			im.Abort()
			return err
		}
	}
	if err := im.Accept(); err != nil {
		return err
	}
	return db.Sync()
}

// NeedsRepair returns why the data cannot be served, with the way out for a node that has no peer.
func (s *Store) NeedsRepair() error {
	db := s.DB()
	if damage := db.damaged(); damage != nil {
		return RepairAdvice(damage, s.opts.Dir)
	}
	return nil
}

// beginRepair leaves the data directory with no folder for the epoch, and the witness with no claim on it.
func (s *Store) beginRepair(found finding) error {
	return s.disk.retry(func() error {
		if err := s.aside.take(found); err != nil {
			return err
		}
		return s.witness.record(sighting{Running: true})
	})
}

func (db *DB) damaged() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.damage
}

// SelfRepair is the rest of a repair that SetAside began, for one goroutine. Its calls
// fail with ErrEnded once its DB has been replaced.
type SelfRepair struct {
	db   *DB
	dir  string
	seen sighting
	had  *crdt.Vector // see finding

	wanted  crdt.Vector // all that the damaged DB is known to have had
	unsure  bool        // it may have had more, and been the only one
	partial bool        // it may have had more
}

// SelfRepair returns the repair under way. It returns nil if there is none, or if
// the DB is damaged and has yet to be set aside.
func (s *Store) SelfRepair() *SelfRepair {
	db := s.DB()
	found := s.aside.repairing(db.epoch)
	if found == nil || db.unusable != nil || db.damaged() != nil {
		return nil
	}
	return &SelfRepair{db: db, dir: s.aside.repairingDir(db.epoch), seen: found.Seen, had: found.Had}
}

// Overtaken reports whether the repair's DB has been replaced, or is itself damaged.
func (r *SelfRepair) Overtaken() bool { return r.db.ended() || r.db.damaged() != nil }

// Has reports whether the DB is in an epoch, and holds all of it that v covers.
func (r *SelfRepair) Has(epoch uint64, v crdt.Vector) bool {
	return r.db.epoch == epoch && !r.db.Merging() && r.db.Vector().Covers(v)
}

// LacksOwn reports whether v covers writes that the damaged DB had and this one lacks. Replay comes first.
func (r *SelfRepair) LacksOwn(v crdt.Vector) bool { return !r.db.Vector().Covers(v.Meet(r.wanted)) }

// NeedsPeers reports whether the DB may lack something that the damaged one had. Replay comes first.
func (r *SelfRepair) NeedsPeers() bool { return r.partial || !r.Complete() }

// Complete reports whether nothing is lost, if the DB has what its peers have. Replay comes first.
func (r *SelfRepair) Complete() bool { return !r.unsure && r.db.Vector().Covers(r.wanted) }

// Replay applies every frame of the old log that the DB lacks and can take. It returns Complete.
func (r *SelfRepair) Replay() (complete bool, err error) {
	if r.db.Merging() {
		return false, ErrMerging
	}
	found, err := salvagedLog{r.db.fs, r.dir, r.seen}.each(func(record salvagedRecord) error {
		if record.frame == nil {
			return nil
		}
		if r.db.Merging() {
			return ErrMerging
		}
		outcome, err := r.db.Apply(record.frame, record.body)
		if err != nil || outcome != Applied {
			return err
		}
		return r.db.WriteLog()
	})
	if err != nil {
		return false, err
	}
	r.wanted, r.unsure, r.partial = found.vector, found.unsure, found.partial
	if r.had != nil {
		r.wanted.Join(*r.had)
		r.unsure, r.partial = false, false
	}
	return r.Complete(), nil
}

// Graft writes anew, under the DB's own origin, what can be read of the writes that Replay
// could not apply. It removes only what a surviving frame says to remove. The DB should first
// have all that any member has, or a write could exist twice, and outlive its delete.
func (r *SelfRepair) Graft() error {
	db, have := r.db, r.db.Vector()
	left, err := surveyRemains(db.opts.World, r.dir, r.seen)
	if err != nil {
		return err
	}
	var change crdt.Change
	_, err = left.log.each(func(record salvagedRecord) error {
		if record.frame == nil || have.Has(record.frame.Last()) {
			return nil
		}
		for e := range record.frame.Edits {
			if e.IsWipe() {
				return r.reissueWipe(&e)
			}
			if err := r.reissue(e.Key, &change, func(k *crdt.Key) { crdt.ReissueRemoves(k, &change, e) }); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return left.eachEntry(func(id crdt.KeyID, e crdt.Entry) error {
		if have.Has(e.Dot) {
			return nil
		}
		return r.reissue(id, &change, func(k *crdt.Key) { crdt.Reissue(k, &change, e) })
	})
}

// reissueWipe removes what a wipe did, as far as the DB has that.
func (r *SelfRepair) reissueWipe(e *crdt.Edit) error {
	db := r.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.merge != nil {
		return ErrMerging
	}
	db.seq.Seal()
	return db.wipe(e.Key.Space.DB(), e.Wiped().Meet(db.seq.Vector()))
}

// reissue makes one local write, as a Session would if Sessions were not refused.
func (r *SelfRepair) reissue(id crdt.KeyID, change *crdt.Change, describe func(*crdt.Key)) error {
	db := r.db
	write := func() error {
		db.mu.Lock()
		defer db.mu.Unlock()
		if err := db.checkpoints.makeRoom(); err != nil {
			return err
		}
		p, err := db.loader.findToChange(id)
		if err != nil {
			return err
		}
		change.Reset(db.seq.NextDot())
		k := db.cache.Key(&p)
		return db.pageFailure(catching(func() error {
			describe(k)
			e := change.Edit(id)
			if e.Count == 0 {
				return nil
			}
			return db.accept(&p, k, &e, true)
		}))
	}
	if err := write(); err != nil {
		return err
	}
	return db.WriteLog()
}

// Finish lets clients in, and returns where the damaged files are kept. Replay comes first.
func (r *SelfRepair) Finish() (kept string, lossy bool, err error) {
	db, s := r.db, r.db.store
	lossy = !r.Complete()
	if err := db.Sync(); err != nil {
		return "", false, err
	}
	if lossy {
		if err := db.outdateStreams(); err != nil {
			return "", false, err
		}
	}
	err = s.swap(func(current *DB) error {
		if current != db {
			return ErrEnded
		}
		kept, err = s.aside.finish(damagedPrefix, lossy)
		s.serve(db)
		return err
	})
	return kept, lossy, err
}
