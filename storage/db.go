package storage

import (
	"cmp"
	"errors"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/sequence"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// DB is the data of one epoch, from one start or reload to the next. It holds the lock that
// its parts share, and what they all use. Each part owns the rest of its own state.
type DB struct {
	store    *Store
	opts     *Options
	epoch    uint64
	fs       vfs.FS
	dir      string
	log      *wal.Log
	rows     atomic.Pointer[rows.Store] // nil until the first checkpoint
	replaced chan struct{}

	// offstage is set on a DB that is not the node's data: that of an image, or a stage. Clients, peers and the witness know nothing of it.
	offstage bool
	lacking  atomic.Bool   // see LacksImage
	wiped    atomic.Uint64 // see Wipes

	// These are set only on a DB that stands in for one that cannot be used; see failed.
	unusable error
	reopen   func() (*DB, error) // tries again, if the cause may pass
	wreck    *wreck              // see SetAside

	streamsOutdated atomic.Bool   // see StreamsOutdated
	mirroring       atomic.Bool   // see Mirror
	tried           atomic.Uint64 // the origin of the last Trial

	// exposed is set before the DB first shows its entries to anyone who could go on to remove them elsewhere:
	// a peer, a stream, a stage or a Trial. Until then it is secluded; see crdt.Change.
	exposed atomic.Bool

	mu           sync.RWMutex // only Session.Share and Session.Warm share it
	cache        *cache.Cache
	seq          sequence.Sequencer
	unlogged     crdt.Vector   // see rows.State
	stopped      error         // why nothing more can be done: ErrEnded, or a failure to open
	damage       error         // the first failed read
	arrival      chan struct{} // see Missing; nil if nobody waits
	now          crdt.Time     // zero until Session.Now is called under this hold of mu
	merge        *merge        // the transfer being applied
	replaying    bool          // the log is being applied, by a recovery
	forked       bool          // another DB has taken its memory; see fork
	flushedAt    crdt.Time     // if the log that it was recovered from ends with a flush
	owed         []owedGuards
	claims       claims
	wipes        wipes
	emptyKey     crdt.Key // spares a wipe an allocation for each key
	trial        *Trial   // under way, or nil
	reservations reservations
	readings     crdt.Readings
	lastRead     []crdt.Reading // of the last edit, for its memory
	instants     []*instant     // of the open-ended drafts that keep one
	upheavals    uint64         // counts the transfers and wipes that have begun, each of which voids all drafts

	loader      loader
	warming     warming
	room        room
	evictor     evictor
	sharedUses  sharedUses
	writer      logWriter
	wear        logWear
	history     history
	trimmer     trimmer
	checkpoints checkpointer

	tidyMu  sync.Mutex // held to make or remove files in the background, so that none changes after release
	mergeMu sync.Mutex // held for one StepMerge
	spools  spools
}

// newDB returns an empty database. It does no I/O, so a flush costs the same at any size.
func newDB(s *Store, epoch uint64) *DB { return newDBIn(s, epoch, epochDir(s.opts.Dir, epoch)) }

// newOffstage is newDB for one that is not the node's data.
func newOffstage(s *Store, dir string) *DB {
	db := newDBIn(s, 0, dir)
	db.offstage = true
	return db
}

func newDBIn(s *Store, epoch uint64, dir string) *DB {
	world := s.opts.World
	// The origin is new for each DB, since an old one's last dots may be on a peer and not here.
	origin := crdt.Origin(min(max(world.Random(), 1), math.MaxUint64-sequence.Lanes))
	db := &DB{
		store: s, opts: &s.opts, epoch: epoch, fs: world.FS, dir: dir, replaced: make(chan struct{}),
		seq: sequence.New(epoch, origin, func() time.Time { return world.Now() }), history: newHistory(&s.opts),
	}
	if !s.opts.durable() {
		db.fs = new(vfs.Memory)
	}
	db.loader.db, db.room.db, db.writer.db, db.wear.db, db.trimmer.db, db.checkpoints.db = db, db, db, db, db, db
	db.evictor.db = db
	db.spools.fs, db.spools.dir = db.fs, db.dir
	db.checkpoints.stored.Seed, db.checkpoints.lastEnd = s.seed, world.Now()
	db.newCache()
	db.log = wal.New(db.fs, db.path("log"), db.seq.Vector().Append(nil))
	return db
}

func (db *DB) newCache() {
	var backing cache.Backing
	if db.opts.durable() {
		backing = &db.loader
	}
	db.cache = cache.New(db.checkpoints.stored.Seed, db.opts.CacheSize, backing)
	if db.opts.Policy.Evicts() {
		db.cache.TrackUses(db.opts.World.Now, db.opts.World.Random)
	}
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

// Origin is the origin of this DB's own writes, apart from the slow ones.
func (db *DB) Origin() crdt.Origin { return db.seq.Origin() }

// Owns reports whether an origin's writes are this DB's own.
func (db *DB) Owns(origin crdt.Origin) bool { return db.seq.Owns(origin) }

// Replaced is closed when the Store has moved on to another DB, or has closed.
func (db *DB) Replaced() <-chan struct{} { return db.replaced }

// Vector returns what has been applied. During a transfer it leaves the transfer out.
func (db *DB) Vector() crdt.Vector {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.seq.Seal()
	return db.seq.Vector().Clone()
}

// Frontier is Epoch and Vector together.
func (db *DB) Frontier() crdt.Frontier { return crdt.Frontier{Epoch: db.epoch, Vector: db.Vector()} }

// watched reports whether any client may want to hear of a change to a key.
func (db *DB) watched() bool { return db.store.watched.Load() > 0 && !db.offstage }

// Count is the keys of one database.
type Count = cache.Count

// Stats is the size and health of a DB.
type Stats struct {
	Epoch       uint64
	Keys        int64
	ByDB        [crdt.Databases]Count
	Unswept     int64 // keys that hold spent bookkeeping
	CacheBytes  int64
	DataBytes   int64 // what Options.MaxMemory bounds
	LogBytes    int64
	RowBytes    int64
	ColdReads   int64 // keys and pages that were looked up in the rows
	Checkpoints int64 // that have finished
	Storing     bool  // a checkpoint or a compaction is under way, or is due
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
		Epoch: db.epoch, Keys: db.ClientKeys(), ByDB: counts, Unswept: unswept,
		CacheBytes: db.cache.Used(), DataBytes: db.cache.Weight().Bytes, LogBytes: db.logSize(), RowBytes: db.rowBytes(),
		ColdReads: db.loader.coldReads, Checkpoints: db.checkpoints.finished,
		Storing: db.checkpoints.busy(), Merging: db.merge != nil, Damage: cmp.Or(db.damage, db.store.Unfit()), Failure: db.writer.storageFailure(),
		Refusal: db.room.refusal(), Stall: db.checkpoints.rowsErr,
	}
	if db.reopen != nil {
		stats.Damage, stats.Failure = nil, db.unusable
	}
	return stats
}

// Keys is the number of keys. It takes no lock, so a long command cannot hold up
// the control plane's pings.
func (db *DB) Keys() int64 { return db.cache.Keys() }

// ClientKeys is Keys without the one that holds the functions, which clients do not see as a key.
func (db *DB) ClientKeys() int64 { return db.cache.ClientKeys() }

func (db *DB) cacheUsed() int64 {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.cache.Used()
}

func (db *DB) logSize() int64 { start := db.log.Start(); return int64(db.log.Written() - start) }

func (db *DB) rowBytes() int64 {
	if r := db.rows.Load(); r != nil {
		return r.Size()
	}
	return 0
}

// end stops all use of db. If last is not nil, it runs when no more can be
// applied and before writers learn of the end.
func (db *DB) end(last func()) { db.endIf(func() bool { return true }, last) }

// endIf is end, unless may returns false. That runs under mu.
func (db *DB) endIf(may func() bool, last func()) (ended bool) {
	db.writer.mu.Lock()
	defer db.writer.mu.Unlock()
	db.mu.Lock()
	usable, ended := db.stopped == nil, may()
	if ended {
		db.stopped = ErrEnded
	}
	db.mu.Unlock()
	if !ended {
		return false
	}
	if last == nil {
		db.writer.dropped = true
	} else if usable {
		last()
	}
	db.writer.retired = true
	return true
}

// shut ends db and leaves its files whole for the next start.
func (db *DB) shut() (err error) {
	db.end(func() {
		if db.opts.durable() {
			err = db.writer.close()
			db.writer.closeErr = err
		}
	})
	return errors.Join(err, db.release(false))
}

// release closes the files of an ended DB. A log that is kept is synced instead.
func (db *DB) release(keepLog bool) error {
	db.tidyMu.Lock()
	defer db.tidyMu.Unlock()
	db.checkpoints.mu.Lock()
	defer db.checkpoints.mu.Unlock()
	if job := db.checkpoints.job; job != nil {
		job.queue.Close()
	}
	err := db.spools.close()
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

// withFiles runs use unless the DB has ended, and keeps its files until use returns.
func (db *DB) withFiles(use func() error) error {
	db.tidyMu.Lock()
	defer db.tidyMu.Unlock()
	if db.ended() {
		return ErrEnded
	}
	return use()
}

func (db *DB) ended() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.stopped != nil
}

// relock takes mu for a Session. Its time must not outlast a wait, or it could
// prolong a key after this node has told the sweep that the key's deadline is past.
func (db *DB) relock() {
	db.mu.Lock()
	db.now = 0
}
