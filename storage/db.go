package storage

import (
	"cmp"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// DB is the data of one epoch, from one start or reload to the next.
type DB struct {
	store    *Store
	opts     *Options
	epoch    uint64
	origin   crdt.Origin // new for each DB: an old one's last dots may be on a peer and not here
	fs       vfs.FS
	dir      string
	log      *wal.Log
	rows     atomic.Pointer[rows.Store] // nil until the first checkpoint
	replaced chan struct{}

	// These are set only on a DB that stands in for one that cannot be used; see failed.
	unusable error
	reopen   func() (*DB, error) // tries again, if the cause may pass
	wreck    *wreck              // see SetAside

	streamsOutdated atomic.Bool // see StreamsOutdated
	mirroring       atomic.Bool // see Mirror
	lastWrite       crdt.Time   // see LastWrite; under mu

	mu        sync.Mutex
	cache     *cache.Cache
	vector    crdt.Vector // without the open frame
	clock     crdt.Time
	unlogged  crdt.Vector // see rows.State
	stopped   error       // why nothing more can be done: ErrEnded, or a failure to open
	damage    error       // the first failed read
	wear      logWear
	arrival   chan struct{} // see Missing; nil if nobody waits
	loads     map[loadKey]chan struct{}
	coldReads int64
	now       crdt.Time // zero until Session.Now is called under this hold of mu
	merge     *merge    // the transfer being applied
	refused   refusedWrite
	owed      []owedGuards

	frames
	history
	checkpoints

	tidyMu     sync.Mutex // held to make or remove files in the background, so that none changes after release
	openSpools map[*spool]bool
}

// newDB returns an empty database. It does no I/O, so a flush costs the same at any size.
func newDB(s *Store, epoch uint64) *DB {
	world := s.opts.World
	db := &DB{
		store: s, opts: &s.opts, epoch: epoch, origin: crdt.Origin(max(world.Random(), 1)),
		fs: world.FS, dir: epochDir(s.opts.Dir, epoch), replaced: make(chan struct{}),
	}
	if !s.opts.durable() {
		db.fs = new(vfs.Memory)
	}
	db.stored.Seed, db.lastCheckpoint = world.Random(), world.Now()
	db.cache = cache.New(db.stored.Seed, s.opts.CacheSize, s.opts.durable())
	db.log = wal.New(db.fs, db.path("log"), db.vector.Append(nil))
	db.marks = []mark{{}}
	return db
}

// failed makes a new DB refuse everything with err.
func (db *DB) failed(err error) *DB {
	db.stopped, db.unusable = err, err
	if errors.Is(err, ErrDamaged) {
		db.damage = err
	}
	return db
}

func (db *DB) path(name string) string { return filepath.Join(db.dir, name) }

// Epoch is the flush epoch that the data belongs to.
func (db *DB) Epoch() uint64 { return db.epoch }

// Origin is the origin of this DB's own writes.
func (db *DB) Origin() crdt.Origin { return db.origin }

// Replaced is closed when the Store has moved on to another DB, or has closed.
func (db *DB) Replaced() <-chan struct{} { return db.replaced }

// Vector returns what has been applied. During a transfer it leaves the transfer out.
func (db *DB) Vector() crdt.Vector {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.sealFrame()
	return db.vector.Clone()
}

// Frontier is Epoch and Vector together.
func (db *DB) Frontier() crdt.Frontier { return crdt.Frontier{Epoch: db.epoch, Vector: db.Vector()} }

// Count is the keys of one database.
type Count = cache.Count

// Stats is the size and health of a DB.
type Stats struct {
	Epoch       uint64
	Keys        int64
	ByDB        [crdt.Databases]Count
	Unswept     int64 // keys that hold spent bookkeeping
	CacheBytes  int64
	LogBytes    int64
	RowBytes    int64
	ColdReads   int64 // keys that were looked up in the rows
	Checkpoints int64 // that have finished
	Merging     bool  // a state transfer is being applied
	Damage      error // stored data could not be read, and has not been repaired yet
	Failure     error // the storage under the data has failed or gone away
	Refusal     error // why writes are refused now, if they are
	Stall       error // why the rows cannot be written, so that the log grows
}

// Stats returns the current figures.
func (db *DB) Stats() Stats {
	db.mu.Lock()
	defer db.mu.Unlock()
	counts, unswept := db.cache.CountByDB(), int64(0)
	for _, count := range counts {
		unswept += count.Littered
	}
	stats := Stats{
		Epoch: db.epoch, Keys: db.Keys(), ByDB: counts, Unswept: unswept,
		CacheBytes: db.cache.Used(), LogBytes: db.logSize(), RowBytes: db.rowBytes(),
		ColdReads: db.coldReads, Checkpoints: db.finished,
		Merging: db.merge != nil, Damage: cmp.Or(db.damage, db.store.Unfit()), Failure: db.storageFailure(),
		Refusal: db.refusal(), Stall: db.rowsErr,
	}
	if db.reopen != nil {
		stats.Damage, stats.Failure = nil, db.unusable
	}
	return stats
}

// Keys is the number of keys. It takes no lock, so a long command cannot hold up
// the control plane's pings.
func (db *DB) Keys() int64 { return db.cache.Keys() }

func (db *DB) logSize() int64 { start := db.log.Start(); return int64(db.log.Written() - start) }

func (db *DB) rowBytes() int64 {
	if r := db.rows.Load(); r != nil {
		return r.Size()
	}
	return 0
}

// end stops all use of db. If last is not nil, it runs when no more can be
// applied and before writers learn of the end.
func (db *DB) end(last func()) {
	db.writeMu.Lock()
	defer db.writeMu.Unlock()
	db.mu.Lock()
	usable := db.stopped == nil
	db.stopped = ErrEnded
	db.mu.Unlock()
	if last == nil {
		db.dropped = true
	} else if usable {
		last()
	}
	db.retired = true
}

// shut ends db and leaves its files whole for the next start.
func (db *DB) shut() (err error) {
	db.end(func() {
		if db.opts.durable() {
			err = db.closeLog()
		}
	})
	return errors.Join(err, db.release(false))
}

// closeLog makes the log durable, and records a clean stop. The caller holds writeMu.
func (db *DB) closeLog() error {
	var needed uint64 // the end of the last record that holds data
	if db.log.Written() > 0 || db.applied > 0 {
		db.mu.Lock()
		db.sealFrame()
		db.pending.AddBytes(wal.Closed, nil)
		db.mu.Unlock()
		// What was acknowledged is synced even if the rest cannot be written.
		if err := errors.Join(db.flush(nil), db.log.Sync(db.log.Written())); err != nil {
			return err
		}
		needed = db.log.Written() - wal.HeaderSize
	}
	return db.store.witness.record(db.sighting(needed, false))
}

// release closes the files of an ended DB. A log that is kept is synced instead.
func (db *DB) release(keepLog bool) error {
	db.tidyMu.Lock()
	defer db.tidyMu.Unlock()
	db.checkpointMu.Lock()
	defer db.checkpointMu.Unlock()
	err := db.closeSpools()
	if keepLog {
		err = errors.Join(err, db.log.Sync(db.log.Written()))
	} else {
		err = errors.Join(err, db.log.Close())
	}
	if r := db.rows.Load(); r != nil {
		err = errors.Join(err, r.Close())
	}
	return err
}

// NewID returns a random number, from the simulated source if there is one.
func (db *DB) NewID() uint64 { return db.opts.World.Random() }
