package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// ErrMerging refuses a snapshot or a second transfer while one is being applied.
var ErrMerging = errors.New("the node is applying a state transfer")

// Snapshot is every key as it was at one vector, to be read once by one goroutine.
type Snapshot struct {
	Vector crdt.Vector
	clock  crdt.Time

	db         *DB
	position   uint64 // of the log at that instant
	merging    bool
	wiped      rows.Wiped
	outlivesDB bool // it can be read after the DB has ended
	key        crdt.Key

	// It reads the cache if that holds every key, and else the rows of a checkpoint.
	capture *cache.Capture
	taken   []cache.Taken
	walked  bool
	reader  *rows.Reader
}

// Snapshot opens a Snapshot. Close it.
func (db *DB) Snapshot() (*Snapshot, error) {
	if st := db.Stats(); st.Damage != nil {
		return nil, st.Damage
	}
	if db.StreamsOutdated() {
		return nil, errors.New("a repair lost data, and the streams that began before it have yet to be ended")
	}
	s, err := db.snapshot()
	// Mid-transfer the keys are ahead of the vector, and a peer would take them for the whole truth.
	if err == nil && s.merging {
		s.Close()
		return nil, ErrMerging
	}
	return s, err
}

func (db *DB) snapshot() (*Snapshot, error) {
	db.exposed.Store(true)
	s := &Snapshot{db: db}
	if err := s.openCache(); err != nil {
		s.Close()
		return nil, err
	} else if s.capture != nil {
		return s, nil
	}
	db.checkpoints.mu.Lock()
	defer db.checkpoints.mu.Unlock()
	err := db.checkpoints.takeExact(s.stamp)
	if err == nil {
		s.reader, err = db.rows.Load().ReadAll()
	}
	return s, err
}

func (s *Snapshot) openCache() error {
	return s.db.writer.cut(func(position uint64) {
		if s.db.cache.Complete() {
			s.capture = s.db.cache.Snapshot()
			s.stamp(position)
		}
	})
}

func (s *Snapshot) stamp(position uint64) {
	s.Vector, s.clock, s.position, s.merging = s.db.seq.Vector().Clone(), s.db.seq.Clock(), position, s.db.merge != nil
	s.wiped = s.db.wipes.vectors()
}

// Each visits the keys that hold entries. Both arguments last for the call. The keys
// are the whole truth only if it returns no error.
func (s *Snapshot) Each(visit func(crdt.KeyID, *crdt.Key) error) error {
	return s.reading(func() error {
		for {
			id, k, err := s.next()
			if k != nil {
				err = visit(id, k)
			}
			if k == nil || err != nil {
				return err
			}
		}
	})
}

// step is Each for the next key alone, if there is one.
func (s *Snapshot) step(visit func(crdt.KeyID, *crdt.Key) error) error {
	return s.reading(func() error {
		id, k, err := s.next()
		if k == nil {
			return err
		}
		return visit(id, k)
	})
}

// reading runs something that calls next, or that uses its keys.
func (s *Snapshot) reading(run func() error) error {
	err := catching(run)
	if err == nil {
		return nil
	}
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	return s.db.pageFailure(err)
}

// next returns a key that holds entries, or a nil key at the end. Both results last until the next call.
func (s *Snapshot) next() (crdt.KeyID, *crdt.Key, error) {
	for {
		record, ok, err := s.nextRecord()
		if !ok {
			return crdt.KeyID{}, nil, err
		}
		k := &s.key
		k.Load(record.Packed)
		if record.Large != nil {
			k = record.Large.Key
		}
		if wiped := s.wiped.In(record.ID.Space); wiped != nil && k.MayHold(wiped) {
			k.DropCovered(wiped)
		}
		if !k.Empty() {
			return record.ID, k, nil
		}
	}
}

func (s *Snapshot) nextRecord() (record rows.Record, ok bool, err error) {
	db := s.db
	if s.reader != nil {
		record, ok, err = s.reader.Next()
		if err != nil {
			err = db.readFailed("rows", err)
		}
		return record, ok, err
	}
	for len(s.taken) == 0 {
		if s.walked || err != nil {
			return record, false, err
		}
		db.mu.Lock()
		if !s.outlivesDB {
			err = db.stopped
		}
		if err == nil {
			s.taken, s.walked = db.cache.Step(s.capture)
		}
		db.mu.Unlock()
	}
	record, s.taken = s.taken[0].Record, s.taken[1:]
	return record, true, nil
}

// Close releases the Snapshot.
func (s *Snapshot) Close() {
	if s.reader != nil {
		s.reader.Close()
	}
	if s.capture != nil {
		s.db.mu.Lock()
		defer s.db.mu.Unlock()
		s.db.cache.Release(s.capture)
	}
}
