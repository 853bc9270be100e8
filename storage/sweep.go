package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/sequence"
)

const sweepBatch = 512

// Horizon is what the members of a cluster have reported, in one epoch.
type Horizon struct {
	crdt.Settled
	Epoch uint64
	Known crdt.Vector // none of them had applied more than this
}

// Writers returns the origins with which this node makes writes now, other than its Trials'.
func (db *DB) Writers() []crdt.Origin {
	var writers []crdt.Origin
	for lane := range crdt.Origin(1 + sequence.Lanes) {
		writers = append(writers, db.Origin()+lane)
	}
	return writers
}

// Expired returns how many expired keys Sweep has removed since the Store opened.
func (s *Store) Expired() int64 { return s.expired.Load() }

// SweepDue reports whether some key may have expired, or hold spent bookkeeping.
func (db *DB) SweepDue() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.sweepDue()
}

func (db *DB) sweepDue() bool {
	_, due := db.cache.NextDue(0, db.opts.World.Now().UnixMilli())
	return due
}

// Perishable counts the keys that a sweep will have work in, sooner or later.
func (db *DB) Perishable() (keys int64) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, count := range db.cache.CountByDB() {
		keys += count.Expiring + count.Lapsing + count.Littered
	}
	return keys
}

// SweepStart returns a random cursor for Sweep, in the first keyspace that has work.
func (db *DB) SweepStart() uint64 {
	db.mu.Lock()
	defer db.mu.Unlock()
	first, _ := db.cache.NextDue(0, db.opts.World.Now().UnixMilli())
	return uint64(first.Beside(db.opts.World.Random()))
}

// Sweep looks at a small part of the keys, the next from a cursor on in which one
// is due. With ordinary mutations it removes what h shows to have expired or to be
// spent, and nothing unless this node has all that h knows of. Zero is both the
// first cursor and the last.
func (s *Session) Sweep(cursor uint64, h Horizon) (next uint64, err error) {
	s.lock()
	db := s.db
	stretch, due := db.cache.NextDue(cache.Stretch(cursor), max(h.Time.UnixMilli(), 2))
	if !due || !db.reached(h) {
		return 0, nil
	}
	db.cache.Unschedule(stretch)
	space, start := stretch.Start()
	for from, to := start, start+cache.StretchWidth; from < to && err == nil && s.db == db; {
		var listed []Listed
		listed, from, err = db.loader.list(space, from, to, sweepBatch)
		if err == nil {
			err = s.sweepKeys(space, listed, h)
		}
	}
	if err != nil { // some keys may not have been scheduled again
		s.Unlock()
		db.mu.Lock()
		defer db.mu.Unlock()
		db.cache.Schedule(space, start, 1)
	}
	return uint64(stretch) + 1, err
}

func (db *DB) reached(h Horizon) bool {
	return db.epoch == h.Epoch && db.merge == nil && db.seq.Vector().Covers(h.Known)
}

func (s *Session) sweepKeys(space crdt.Space, listed []Listed, h Horizon) error {
	for _, key := range listed {
		due := key.Due()
		if key.Litter || key.Exists && !key.Live(h.Time) || key.HasLapsed(h.Time) {
			id := crdt.KeyID{Space: space, Name: key.Name}
			swept, err := s.sweepKey(id, h)
			if err != nil {
				return err
			}
			s.noteSwept(id, swept, key.Standing)
			k, err := s.Read(id)
			if err != nil {
				return err
			}
			due = k.Standing().Due()
		}
		s.db.cache.Schedule(space, key.Position, due)
	}
	return nil
}

func (s *Session) noteSwept(id crdt.KeyID, swept crdt.Swept, was crdt.Standing) {
	if swept == crdt.SweptKey {
		s.store.expired.Add(1)
	}
	if s.OnSwept != nil && swept != crdt.SweptNothing {
		s.OnSwept(id, swept, was)
	}
}

// errUnreached calls off the sweep of a key.
var errUnreached = errors.New("the node lacks writes that a member has")

func (s *Session) sweepKey(id crdt.KeyID, h Horizon) (swept crdt.Swept, err error) {
	reached := func() error {
		if !s.db.reached(h) {
			return errUnreached
		}
		return nil
	}
	err = s.Atomically(Intent{Keys: []crdt.KeyID{id}, Writes: true, Check: reached}, func() error {
		return s.Shrink(id, func(k *crdt.Key, c *crdt.Change) error {
			swept = crdt.Sweep(k, c, h.Settled)
			return nil
		})
	})
	if errors.Is(err, errUnreached) {
		return crdt.SweptNothing, nil
	}
	return swept, err
}
