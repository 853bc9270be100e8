package storage

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

const (
	// Dirty keys reach the rows at least this often.
	checkpointAge = time.Minute
	// A key that dies before it is stored leaves nothing dirty, but its writes still fill the
	// log. So this much log is as good a reason for a checkpoint as a dirty key.
	spentLog = 2 << 20
	// Each fill of a loose checkpoint costs a sync of the log.
	stepsPerFill = 4
)

// checkpointer moves dirty keys into the rows. A checkpoint is never abandoned:
// after a failed step the next one tries the same again, so nothing is rolled back.
type checkpointer struct {
	db *DB

	mu  sync.Mutex // held for one step, by whoever needs the checkpoint to move
	job *checkpoint

	// Under DB.mu, and changed only under this mu too.
	stored          rows.State
	lastEnd         time.Time
	frozenAt        uint64 // the position of the last that began
	begun, finished int64
	// Under DB.mu.
	wanted    bool
	compacted int64 // one more than the checkpoints that had finished when a compaction last found nothing to do
	rowsErr   error // see noteRows
	pace      pace
}

// checkpoint is one walk over the keys that were dirty when it began.
type checkpoint struct {
	capture  *cache.Capture
	position uint64     // of the log, past every frame that has shaped a queued row
	loose    bool       // a key that changes before the walk reaches it is written as it is then
	state    rows.State // to store with the last rows
	queue    rows.Queue
	order    hashOrder
	ahead    bool // some queued rows are ahead of position
	walked   bool
}

func (c *checkpointer) want() {
	c.wanted = true
	c.db.store.wakeCheckpoint.Raise()
}

func (c *checkpointer) running() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.job != nil
}

// due says whether the background should start a checkpoint.
func (c *checkpointer) due() bool {
	db := c.db
	db.mu.Lock()
	defer db.mu.Unlock()
	return c.dueLocked()
}

// busy reports whether the files of the rows may change with no further write. It needs DB.mu.
func (c *checkpointer) busy() bool {
	return c.begun > c.finished || c.dueLocked() || c.db.rows.Load() != nil && c.compacted < c.begun+1
}

func (c *checkpointer) dueLocked() bool {
	db := c.db
	if !db.opts.durable() || db.stopped != nil {
		return false
	}
	if c.wanted {
		return true
	}
	if db.merge != nil { // the stored position could not move
		return false
	}
	unstored := int64(db.log.Written() - c.stored.Position)
	worthwhile := db.cache.Dirty() > 0 || unstored > spentLog
	return unstored > db.opts.checkpointEvery() || worthwhile && (db.opts.World.Now().Sub(c.lastEnd) > checkpointAge || db.room.admit(0) != nil)
}

// StepCheckpoint starts a checkpoint or writes one more transaction of it, and
// reports whether it has finished.
func (db *DB) StepCheckpoint() (done bool, err error) {
	if !db.opts.durable() {
		return true, nil
	}
	db.checkpoints.mu.Lock()
	defer db.checkpoints.mu.Unlock()
	return db.checkpoints.step()
}

// relieve checkpoints until dirty keys no longer fill the cache.
func (c *checkpointer) relieve() error {
	db := c.db
	c.mu.Lock()
	defer c.mu.Unlock()
	db.mu.Lock()
	choked := db.cache.Choked() // another writer may have done it meanwhile
	db.mu.Unlock()
	if !choked {
		return nil
	}
	return c.finish()
}

// finish runs the checkpoint under way to its end, or a new one.
func (c *checkpointer) finish() error {
	for {
		if done, err := c.step(); done || err != nil {
			return err
		}
	}
}

func (c *checkpointer) step() (done bool, err error) {
	if c.job == nil {
		return false, c.freeze(nil)
	}
	job := c.job
	if err := c.fill(job); err != nil {
		return false, err
	}
	// A row must not outlive, in a power loss, the frames that shaped it.
	if err := c.db.writer.syncTo(job.position); err != nil {
		return false, err
	}
	state := c.stored
	done = job.walked && job.queue.Empty()
	if done {
		state = job.state
	}
	state.Reach = job.position
	if err := c.noteRows(c.writeRows(&job.queue, state, done)); err != nil {
		return false, err
	}
	if done {
		c.end(job)
	}
	return done, nil
}

// freeze starts a checkpoint. If also is not nil, it runs under DB.mu at that instant, and the rows
// will be exactly as of then. Otherwise they may be ahead, which replay allows for.
func (c *checkpointer) freeze(also func(position uint64)) error {
	db := c.db
	return db.writer.cut(func(position uint64) {
		c.job = &checkpoint{capture: db.cache.Checkpoint(also == nil), loose: also == nil, position: position, state: c.stored}
		// Half of a transfer or of a replay is a state that no vector describes.
		// Its rows are written, and recovery still starts from before it.
		if db.merge == nil && !db.replaying && len(db.owed) == 0 {
			c.job.state = rows.State{
				Seed: c.stored.Seed, Position: position,
				Vector: db.seq.Vector().Clone(), Clock: db.seq.Clock(), Unlogged: db.unlogged.Clone(), Wiped: db.wipes.vectors(),
			}
		}
		c.frozenAt, c.wanted, c.begun = position, false, c.begun+1
		if also != nil {
			also(position)
		}
	})
}

// fill queues the next few transactions' worth of the frozen keys, once the last have been written.
func (c *checkpointer) fill(job *checkpoint) error {
	db := c.db
	if job.queue.Bytes() == 0 {
		job.ahead = job.loose
		if err := c.take(job, stepsPerFill*db.opts.World.StepBytes); err != nil {
			return err
		}
	}
	if !job.ahead {
		return nil
	}
	return db.writer.cut(func(position uint64) { job.position, job.ahead = position, false })
}

func (c *checkpointer) take(job *checkpoint, bytes int) error {
	db := c.db
	for {
		if err := job.queue.Unfold(db.rows.Load(), bytes); err != nil {
			return db.readFailed("rows", err)
		}
		db.mu.Lock()
		if err := db.stopped; err != nil || job.walked || job.queue.Bytes() >= bytes {
			db.mu.Unlock()
			return err
		}
		var taken []cache.Taken
		taken, job.walked = db.cache.Step(job.capture)
		db.mu.Unlock()
		for _, i := range job.order.of(taken) { // the ordered store takes rows fastest in order
			t := &taken[i]
			if t.Large != nil {
				job.queue.AddLarge(t.ID.Space, t.Hash, t.Large)
			} else {
				job.queue.AddSmall(t.ID, t.Hash, t.Packed, t.OldSum)
			}
		}
	}
}

// rowsRoom is the disk space that writing so many bytes of rows may take.
func rowsRoom(bytes int) int { return 2 * bytes }

// writeRows stores one transaction. The last of a checkpoint is synced, since the log before it can then go.
func (c *checkpointer) writeRows(queue *rows.Queue, state rows.State, last bool) error {
	step := c.db.opts.World.StepBytes
	return c.changeRows(min(queue.Bytes(), step), func(store *rows.Store) error {
		if err := store.Write(queue, step, state); err != nil || !last {
			return err
		}
		return store.Sync()
	})
}

// changeRows runs a write of about so many bytes, if the disk has room for it. It opens the rows if this is their first.
func (c *checkpointer) changeRows(bytes int, write func(*rows.Store) error) error {
	db, size := c.db, rowsRoom(bytes)
	if err := db.room.onDisk(size); err != nil {
		return err
	}
	if db.rows.Load() == nil {
		if _, err := c.openRows(); err != nil {
			return err
		}
	}
	defer db.store.wakeCompaction.Raise()
	if err := write(db.rows.Load()); err != nil {
		return fmt.Errorf("cannot write %s: %w", db.path("rows"), err)
	}
	db.store.disk.free.Add(-int64(size))
	return nil
}

func (c *checkpointer) openRows() (*rows.State, error) {
	db := c.db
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

func (c *checkpointer) end(job *checkpoint) {
	db := c.db
	c.job = nil
	for done := false; !done; {
		db.mu.Lock()
		c.stored, c.lastEnd = job.state, db.opts.World.Now()
		done = db.cache.Written(job.capture)
		if done {
			c.finished++
		}
		db.mu.Unlock()
	}
	db.store.wakeTidy.Raise()
}

// takeExact leaves the rows as the DB was at one instant, at which it calls stamp under DB.mu. It needs c.mu.
func (c *checkpointer) takeExact(stamp func(position uint64)) error {
	if c.job != nil {
		if err := c.finish(); err != nil {
			return err
		}
	}
	if err := c.freeze(stamp); err != nil {
		return err
	}
	return c.finish()
}

// catchUp returns once the rows hold all that had been applied at the call.
func (c *checkpointer) catchUp() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.job != nil { // it began at an earlier position
		if err := c.finish(); err != nil {
			return err
		}
	}
	return c.finish()
}

// makeRoom comes before a write, under DB.mu. When dirty keys fill the cache, the writer
// finishes a checkpoint itself, which is both the wait and the cure.
func (c *checkpointer) makeRoom() error {
	db := c.db
	if db.cache.Pressed() && !c.wanted {
		c.want()
	}
	db.cache.Evict()
	if !db.cache.Choked() || db.seq.InStep() {
		return nil
	}
	db.mu.Unlock()
	err := c.relieve()
	db.relock()
	db.cache.Evict()
	return err
}
