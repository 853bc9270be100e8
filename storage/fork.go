package storage

import (
	"errors"
	"slices"

	"github.com/sluicedb/sluice/internal/kv"
)

// forkedTail is how much log a fork takes along beyond what its recovery needs. A flush leaves each node with a few frames
// that its peers lack. With the tail they can send each other those, where they would otherwise need a state transfer.
const forkedTail = 8 << 20

// forkedRows says how a fork comes by its open rows. Opening them checks the index of each table, which is most of a fork's time.
type forkedRows int

const (
	openAnew forkedRows = iota
	takeOpen            // from a DB that has only just opened them, and that nobody reads
)

// fork returns an offstage DB in a new folder, which durably holds all that db does and has an origin of its own. Nothing
// else may be writing to db, and it is not applying a transfer.
//
// It takes no time that grows with the rows, because the two share their files. With a disk, the new DB takes
// db's memory, so db can only be released afterwards. Otherwise it gets a copy.
func (db *DB) fork(dir string, how forkedRows) (_ *DB, err error) {
	db.tidyMu.Lock()
	defer db.tidyMu.Unlock()
	db.checkpoints.mu.Lock()
	defer db.checkpoints.mu.Unlock()
	next := newOffstage(db.store, dir)
	defer func() {
		if err != nil {
			next.discard()
		}
	}()
	if err := db.store.disk.retry(func() error { return next.fs.Mkdir(dir) }); err != nil {
		return nil, err
	}
	if err := errors.Join(db.copyLog(next), db.copyRows(next, how), db.copySpools(next), next.fs.SyncDir(dir)); err != nil {
		return nil, db.store.disk.explain(err)
	}
	if how == takeOpen && db.rows.Load() != nil {
		next.rows.Store(db.rows.Swap(nil))
		next.rows.Load().Moved(next.path("rows"))
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	next.unlogged, next.wear.floor = db.unlogged.Clone(), db.wear.floor
	next.history.marks = slices.Clone(db.history.marks.from(next.log.Start()))
	next.takeKeys(db)
	return next, nil
}

func (db *DB) copyLog(next *DB) error {
	end := db.log.Written()
	if end == 0 {
		return nil
	}
	from := end - min(end, forkedTail)
	if db.opts.durable() {
		from = min(from, db.checkpoints.stored.Position)
	}
	log, err := db.log.CopyTo(next.fs, next.path("log"), max(from, db.wear.floor))
	if err == nil {
		next.log = log
	}
	return err
}

func (db *DB) copySpools(next *DB) error {
	if !db.opts.durable() { // no recovery will ever read one
		return nil
	}
	return db.spools.copyTo(&next.spools)
}

// copyRows needs checkpointer.mu.
func (db *DB) copyRows(next *DB, how forkedRows) error {
	if job := db.checkpoints.job; job != nil {
		if err := job.queue.Detach(); err != nil {
			return damageError{err}
		}
	}
	store := db.rows.Load()
	if store == nil {
		return nil
	}
	if err := next.fs.Mkdir(next.path("rows")); err != nil {
		return err
	}
	err := store.CopyTo(next.path("rows"))
	if err == nil && how == openAnew {
		_, err = next.checkpoints.openRows()
	}
	if errors.Is(err, kv.ErrDamaged) {
		return damageError{err}
	}
	return err
}

// takeKeys gives a new DB what another, whose lock is held, has in memory.
func (db *DB) takeKeys(from *DB) {
	db.seq.Resume(from.seq.Vector(), from.seq.Clock())
	db.wipes = from.wipes.clone()
	db.warming = from.warming
	db.checkpoints.stored = from.checkpoints.stored
	if !db.opts.durable() {
		db.cache = from.cache.Clone()
		return
	}
	db.cache = from.cache.Move(&db.loader)
	db.checkpoints.frozenAt = from.checkpoints.frozenAt
	if job := from.checkpoints.job; job != nil {
		db.checkpoints.job, db.checkpoints.begun, from.checkpoints.job = job, 1, nil
	}
	from.stopped, from.forked = ErrEnded, true
}

// memoryIsWhole reports whether a DB that has ended can be forked. If not, only its files can be.
func (db *DB) memoryIsWhole() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return !db.forked && db.merge == nil && len(db.owed) == 0 && db.writer.logged.Load() == db.seq.Changes()
}

// closeOffstage ends a DB whose files hold all of it that matters.
func (db *DB) closeOffstage() {
	db.end(nil)
	_ = db.release(false) // closing writes nothing
}

// discard ends an offstage DB, and removes its folder. What is left of that goes at a purge or at the next start.
func (db *DB) discard() {
	db.closeOffstage()
	if db.undescribe() != nil || db.fs.RemoveAll(db.dir) != nil {
		db.store.throwAway(garbage{dir: db.dir, leftover: true})
	}
}

// undescribe durably removes what marks a folder as a whole image. Otherwise a power loss could bring that back without the other files.
func (db *DB) undescribe() error {
	path := db.path(descriptionName)
	if described, err := exists(db.fs, path); err != nil || !described {
		return err
	}
	if err := db.fs.RemoveAll(path); err != nil {
		return err
	}
	return db.fs.SyncDir(db.dir)
}

// enter makes an offstage DB that of an epoch. Its folder has been renamed to match, and nobody else uses it yet.
func (db *DB) enter(epoch uint64) {
	db.seq.Seal()
	db.seq.Renumber(epoch)
	db.epoch, db.offstage = epoch, false
	db.cache.SetLimit(db.opts.CacheSize)
	if !db.opts.durable() {
		return
	}
	db.dir = epochDir(db.opts.Dir, epoch)
	db.log.Moved(db.path("log"))
	db.spools.moved(db.dir)
	if store := db.rows.Load(); store != nil {
		store.Moved(db.path("rows"))
	}
}
