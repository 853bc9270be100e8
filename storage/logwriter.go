package storage

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/sequence"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// The kinds of record in the log, besides wal's own. A Base record holds the
// vector at the start of its segment.
const (
	frameRecord             = sequence.FrameRecord
	transferRecord wal.Kind = 3 // from here on, the named spool counts as applied
	endRecord      wal.Kind = 4 // a flush ended the epoch: its time, and the final vector
)

// logWriter takes what the Sequencer has queued to the log. Whoever needs some of that in
// the log first writes it all, and nobody is answered before that.
type logWriter struct {
	db *DB

	// Under DB.mu.
	logErr   error         // the last write failed
	syncErr  error         // the last sync failed
	ownWrite chan struct{} // closed at the next logged local frame; nil if nobody waits
	ownEnd   uint64        // the position past the last logged local frame

	mu       sync.Mutex
	spare    wal.Batch
	retired  bool  // the log may be closed
	dropped  bool  // and what it lacks no longer matters
	closeErr error // why the last writes before that may not have been synced

	rounds syncRounds

	logged atomic.Uint64                 // the Sequencer's count of changes that the log has reached
	grown  atomic.Pointer[chan struct{}] // see Grown; nil if nobody waits
}

// commit returns once the log holds everything up to a count of the Sequencer's changes.
func (w *logWriter) commit(applied uint64) error {
	if w.logged.Load() >= applied {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.logged.Load() >= applied || w.dropped {
		return nil
	}
	if w.retired { // if its last write failed, that is the cause
		w.db.mu.Lock()
		defer w.db.mu.Unlock()
		return cmp.Or(w.logErr, ErrClosed)
	}
	return w.write(nil)
}

// cut is write for a job that needs the state at one position of the log. Unless
// the DB has stopped, at runs even if the write then fails.
func (w *logWriter) cut(at func(position uint64)) error {
	db := w.db
	w.mu.Lock() // a DB is stopped under this lock too, so it cannot stop before at has run
	defer w.mu.Unlock()
	db.mu.Lock()
	stopped := db.stopped
	db.mu.Unlock()
	if stopped != nil {
		return stopped
	}
	return w.write(at)
}

// write writes all that has been applied. The caller holds w.mu. If at is not
// nil, it runs under DB.mu at the instant of the cut, with the cut's position.
func (w *logWriter) write(at func(position uint64)) error {
	db := w.db
	db.mu.Lock()
	own := db.seq.Take(&w.spare)
	applied, size, failing := db.seq.Changes(), w.spare.Len(), w.logErr != nil
	position := db.log.Next() + uint64(size)
	if !db.replaying {
		db.history.addMark(position, db.seq.Vector())
	}
	if at != nil {
		at(position)
	}
	db.mu.Unlock()

	err := db.store.disk.retry(func() error { return db.log.Write(&w.spare) })
	if err != nil {
		err = fmt.Errorf("cannot write the log: %w", err)
	} else {
		w.logged.Store(applied)
		db.store.disk.free.Add(-int64(size))
		if w.grown.Load() != nil {
			close(*w.grown.Swap(nil))
		}
	}
	if own || failing || err != nil {
		w.announce(position, err)
	}
	if db.log.LastSize() >= db.opts.segmentSize() {
		db.store.wakeTidy.Raise()
	}
	return err
}

// announce tells writers how the log is doing, and tails that it may hold local frames up to position.
func (w *logWriter) announce(position uint64, err error) {
	w.db.mu.Lock()
	defer w.db.mu.Unlock()
	w.logErr = err
	if err != nil {
		return
	}
	w.ownEnd = position
	if w.ownWrite != nil {
		close(w.ownWrite)
		w.ownWrite = nil
	}
}

// Commit writes all that has been applied to the log, and syncs it under --fsync always.
func (db *DB) Commit() error {
	if db.opts.FsyncAlways {
		return db.Sync()
	}
	return db.WriteLog()
}

// WriteLog writes all that has been applied to the log, and does not sync it.
func (db *DB) WriteLog() error {
	db.mu.Lock()
	applied := db.seq.Changes()
	db.mu.Unlock()
	return db.writer.commit(applied)
}

// Sync makes all that has been applied survive power loss.
func (db *DB) Sync() error {
	if err := db.WriteLog(); err != nil {
		return err
	}
	return db.writer.sync()
}

// sync syncs what has been written. After a failure the DB takes no writes, until a later call succeeds.
func (w *logWriter) sync() error {
	db := w.db
	err := db.log.Sync(db.log.Written())
	if err == nil && db.opts.durable() && !db.offstage {
		err = db.store.witness.note(db)
	}
	if err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.dropped {
			return nil
		}
		err = fmt.Errorf("cannot sync the log: %w", cmp.Or(w.closeErr, err))
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	w.syncErr = err
	return err
}

// failure returns why a write could not be logged now, or would be lost. It is called under DB.mu.
func (w *logWriter) failure() error {
	if err := w.db.store.lookout.failure(); err != nil {
		return err
	}
	if w.syncErr != nil {
		return w.syncErr
	}
	return w.logErr
}

// storageFailure is failure, unless that is only a shortage.
func (w *logWriter) storageFailure() error {
	if err := w.failure(); !vfs.IsShortage(err) {
		return err
	}
	return nil
}

// retry writes what a failed write left behind.
func (w *logWriter) retry() error {
	w.db.mu.Lock()
	failing := w.logErr != nil
	w.db.mu.Unlock()
	if !failing {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.retired {
		return nil
	}
	return w.write(nil)
}

// syncTo makes the log durable up to the position of a cut.
func (w *logWriter) syncTo(position uint64) error {
	db := w.db
	// The freeze's write failed. WriteLog would not try again if only a segment's header is left.
	if db.log.Written() < position {
		if err := w.retry(); err != nil {
			return err
		}
		if db.log.Written() < position {
			return ErrEnded
		}
	}
	if db.log.Sync(position) == nil {
		return nil
	}
	// This second try also records a failure. It reports none for a log that has been dropped.
	if err := w.sync(); err != nil || db.log.Synced() >= position {
		return err
	}
	return ErrEnded
}

// close makes the log durable, and records a clean stop. The caller holds w.mu.
func (w *logWriter) close() error {
	db := w.db
	var needed uint64 // the end of the last record that holds data
	if db.log.Written() > 0 || db.seq.Changes() > 0 {
		db.mu.Lock()
		db.seq.Seal()
		db.seq.Queue(wal.Closed, nil, false)
		db.mu.Unlock()
		// What was acknowledged is synced even if the rest cannot be written.
		if err := errors.Join(w.write(nil), db.log.Sync(db.log.Written())); err != nil {
			return err
		}
		needed = db.log.Written() - wal.HeaderSize
	}
	return db.store.witness.record(db.sighting(needed, false))
}

// roll starts a new segment. It is called under tidyMu.
func (w *logWriter) roll() error {
	// Writers wait for the old segment's last sync. These come before it, while writers
	// go on, and each is left with only what was written during the one before.
	const mostSyncs, little = 4, 128 << 10
	for range mostSyncs {
		if err := w.db.Sync(); err != nil {
			return err
		}
		if synced := w.db.log.Synced(); w.db.log.Written()-synced <= little {
			break
		}
	}
	return w.startSegment()
}

// startSegment is called under tidyMu.
func (w *logWriter) startSegment() error {
	db := w.db
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.retired {
		return nil
	}
	var base mark
	if err := w.write(func(position uint64) { base = mark{position, db.seq.Vector().Clone()} }); err != nil {
		return err
	}
	if err := db.log.Roll(base.vector.Append(nil)); err != nil {
		return err
	}
	db.mu.Lock()
	db.history.add(base)
	db.mu.Unlock()
	return w.write(nil)
}
