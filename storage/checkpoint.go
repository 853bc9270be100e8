package storage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

const (
	// Dirty keys reach the rows at least this often.
	checkpointAge = time.Minute
	// Each fill of a loose checkpoint costs a sync of the log.
	stepsPerFill = 8
)

// checkpoints moves dirty keys into the rows. A checkpoint is never abandoned:
// after a failed step the next one tries the same again, so nothing is rolled back.
type checkpoints struct {
	checkpointMu sync.Mutex // held for one step, by whoever needs the checkpoint to move
	job          *checkpoint

	// Under DB.mu, and changed only under checkpointMu too.
	stored         rows.State
	lastCheckpoint time.Time
	frozenAt       uint64 // the position of the last that began
	finished       int64
	replaying      bool
	// Under DB.mu.
	checkpointWanted bool
	rowsErr          error // see noteRows
	pace
}

type checkpoint struct {
	capture  *cache.Capture
	position uint64 // of the log, past every frame that has shaped a queued row
	loose    bool
	state    rows.State // to store with the last rows
	queue    rows.Queue
	ahead    bool // some queued rows are ahead of position
	walked   bool
}

func (db *DB) wantCheckpoint() {
	db.checkpointWanted = true
	db.store.wakeCheckpoint.Raise()
}

func (db *DB) checkpointing() bool {
	db.checkpointMu.Lock()
	defer db.checkpointMu.Unlock()
	return db.job != nil
}

// checkpointDue says whether the background should start a checkpoint.
func (db *DB) checkpointDue() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !db.opts.durable() || db.stopped != nil {
		return false
	}
	if db.checkpointWanted {
		return true
	}
	if db.merge != nil { // the stored position could not move
		return false
	}
	return int64(db.log.Written()-db.stored.Position) > db.opts.checkpointEvery() ||
		db.cache.Dirty() > 0 && (db.opts.World.Now().Sub(db.lastCheckpoint) > checkpointAge || db.admit(0) != nil)
}

// StepCheckpoint starts a checkpoint or writes one more transaction of it, and
// reports whether it has finished.
func (db *DB) StepCheckpoint() (done bool, err error) {
	if !db.opts.durable() {
		return true, nil
	}
	db.checkpointMu.Lock()
	defer db.checkpointMu.Unlock()
	return db.stepCheckpoint()
}

// relieve checkpoints until dirty keys no longer fill the cache.
func (db *DB) relieve() error {
	db.checkpointMu.Lock()
	defer db.checkpointMu.Unlock()
	db.mu.Lock()
	choked := db.cache.Choked() // another writer may have done it meanwhile
	db.mu.Unlock()
	if !choked {
		return nil
	}
	return db.finishCheckpoint()
}

// finishCheckpoint runs the checkpoint under way to its end, or a new one.
func (db *DB) finishCheckpoint() error {
	for {
		if done, err := db.stepCheckpoint(); done || err != nil {
			return err
		}
	}
}

func (db *DB) stepCheckpoint() (done bool, err error) {
	if db.job == nil {
		return false, db.freeze(nil)
	}
	job := db.job
	if err := db.fill(job); err != nil {
		return false, err
	}
	// A row must not outlive, in a power loss, the frames that shaped it.
	if err := db.syncTo(job.position); err != nil {
		return false, err
	}
	state := db.stored
	if done = job.walked && job.queue.Len() == 0; done {
		state = job.state
	}
	state.Reach = job.position
	if err := db.noteRows(db.writeRows(&job.queue, state, done)); err != nil {
		return false, err
	}
	if done {
		db.endCheckpoint(job)
	}
	return done, nil
}

// freeze starts a checkpoint. If also is not nil, it runs under mu at that instant, and the rows
// will be exactly as of then. Otherwise they may be ahead, which replay allows for.
func (db *DB) freeze(also func(position uint64)) error {
	return db.cut(func(position uint64) {
		db.job = &checkpoint{capture: db.cache.Checkpoint(also == nil), loose: also == nil, position: position, state: db.stored}
		// Half of a transfer or of a replay is a state that no vector describes.
		// Its rows are written, and recovery still starts from before it.
		if db.merge == nil && !db.replaying && len(db.owed) == 0 {
			db.job.state = rows.State{
				Seed: db.stored.Seed, Position: position,
				Vector: db.vector.Clone(), Clock: db.clock, Unlogged: db.unlogged.Clone(),
			}
		}
		db.frozenAt, db.checkpointWanted = position, false
		if also != nil {
			also(position)
		}
	})
}

func (db *DB) syncTo(position uint64) error {
	// The freeze's write failed. WriteLog would not try again if only a segment's header is left.
	if db.log.Written() < position {
		if err := db.retryLog(); err != nil {
			return err
		}
		if db.log.Written() < position {
			return ErrEnded
		}
	}
	if db.log.Sync(position) != nil {
		return cmp.Or(db.syncLog(), ErrEnded)
	}
	return nil
}

// fill sees that a transaction's worth of the frozen keys is queued, or all the rest.
func (db *DB) fill(job *checkpoint) error {
	if job.queue.Bytes() < db.opts.World.StepBytes {
		if err := db.take(job, stepsPerFill*db.opts.World.StepBytes); err != nil {
			return err
		}
		job.ahead = job.loose
	}
	if !job.ahead {
		return nil
	}
	return db.cut(func(position uint64) { job.position, job.ahead = position, false })
}

func (db *DB) take(job *checkpoint, bytes int) error {
	for {
		db.mu.Lock()
		if err := db.stopped; err != nil || job.walked || job.queue.Bytes() >= bytes {
			db.mu.Unlock()
			return err
		}
		var taken []cache.Taken
		taken, job.walked = db.cache.Step(job.capture)
		db.mu.Unlock()
		// Badger's memtable takes rows fastest in order.
		slices.SortFunc(taken, func(a, b cache.Taken) int { return cmp.Compare(a.Hash, b.Hash) })
		for _, t := range taken {
			if t.Large != nil {
				job.queue.AddLarge(t.ID.Space, t.Hash, t.Large)
			} else {
				job.queue.AddSmall(t.ID, t.Hash, t.Packed, t.OldSum)
			}
		}
	}
}

// writeRows stores one transaction. The last of a checkpoint is synced, since the log before it can then go.
func (db *DB) writeRows(queue *rows.Queue, state rows.State, last bool) error {
	size := 2 * min(queue.Bytes(), db.opts.World.StepBytes)
	if err := db.roomFor(size); err != nil {
		return err
	}
	if db.rows.Load() == nil {
		if _, err := db.openRows(); err != nil {
			return err
		}
	}
	store := db.rows.Load()
	defer db.store.wakeCompaction.Raise()
	err := store.Write(queue, db.opts.World.StepBytes, state)
	if err == nil && last {
		err = store.Sync()
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", db.path("rows"), err)
	}
	db.store.disk.free.Add(-int64(size))
	return nil
}

func (db *DB) openRows() (*rows.State, error) {
	dir := db.path("rows")
	if err := errors.Join(db.fs.Mkdir(dir), db.fs.SyncDir(db.dir)); err != nil {
		return nil, err
	}
	ordered, err := db.opts.World.OpenRows(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", dir, err)
	}
	store, state, err := rows.Open(ordered)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", dir, err)
	}
	db.rows.Store(store)
	return state, nil
}

func (db *DB) endCheckpoint(job *checkpoint) {
	db.job = nil
	for done := false; !done; {
		db.mu.Lock()
		db.stored, db.lastCheckpoint = job.state, db.opts.World.Now()
		if done = db.cache.Written(job.capture); done {
			db.finished++
		}
		db.mu.Unlock()
	}
	db.store.wakeTidy.Raise()
}
