package storage

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// The kinds of record in the log, besides wal's own. A Base record holds the
// vector at the start of its segment.
const (
	frameRecord    wal.Kind = 2
	transferRecord wal.Kind = 3 // from here on, the named spool counts as applied
	endRecord      wal.Kind = 4 // a flush ended the epoch: its time, and the final vector
)

// A frame is closed at this size even if its clients' batch goes on.
const frameTarget = 256 << 10

// A longer edit is not worth the copy that joining it takes.
const maxJoined = 4 << 10

// frames is the path from an applied write to the log. Writes are applied to the
// cache first, and gather in one open frame; whoever needs them in the log first
// writes them all. Nobody is answered before that.
type frames struct {
	// Under DB.mu.
	open      crdt.Frame  // local writes since the last seal
	joint     crdt.Edit   // the last of them, if an atomic step may yet add to it
	held      bool        // an atomic step is running
	declared  crdt.Vector // what this origin's frames have named as dependencies
	depsMoved bool        // the vector may have moved past declared
	pending   wal.Batch
	ownQueued bool          // pending holds a local frame
	applied   uint64        // counts changes to the above, so that a commit knows its place
	logErr    error         // the last write failed
	syncErr   error         // the last sync failed
	ownWrite  chan struct{} // closed at the next logged local frame; nil if nobody waits
	ownEnd    uint64        // the position past the last logged local frame

	writeMu sync.Mutex
	spare   wal.Batch
	retired bool // the log may be closed
	dropped bool // and what it lacks no longer matters

	logged atomic.Uint64                 // the value of applied that the log has reached
	grown  atomic.Pointer[chan struct{}] // see Grown; nil if nobody waits
}

// nextDot returns the dot of the next local mutation.
func (db *DB) nextDot() crdt.Dot {
	if db.open.Count > 0 {
		return crdt.Dot{Origin: db.origin, Seq: db.open.First.Seq + db.open.Count}
	}
	return crdt.Dot{Origin: db.origin, Seq: db.vector.Get(db.origin) + 1}
}

// logEdit adds a local edit to the open frame.
func (db *DB) logEdit(e *crdt.Edit) {
	if db.open.Count == 0 {
		db.open.Epoch, db.open.First = db.epoch, e.First
	}
	db.open.Count += e.Count
	db.applied++
	small := db.held && e.Size() < maxJoined
	if db.joint.Count > 0 && (!small || db.joint.Key.Space != e.Key.Space || !bytes.Equal(db.joint.Key.Name, e.Key.Name)) {
		db.endEdit()
	}
	if small { // so that the key's name is logged once for all the members of one command
		db.joint.Extend(*e)
		return
	}
	db.open.Body = e.Append(db.open.Body)
	db.endEdit()
}

// endEdit puts what has been joined in the open frame, and closes that if it is long and may end here.
func (db *DB) endEdit() {
	if db.joint.Count > 0 {
		db.open.Body = db.joint.Append(db.open.Body)
		db.joint.Clear()
	}
	if len(db.open.Body) >= frameTarget && !db.held {
		db.sealFrame()
	}
}

// sealFrame closes the open frame. It must come before anything else moves the
// vector, and before the vector is shown to anyone.
func (db *DB) sealFrame() {
	f := &db.open
	if f.Count == 0 {
		return
	}
	db.clock = db.clock.Next(db.opts.World.Now())
	f.Time, f.Deps, db.lastWrite = db.clock, nil, db.clock
	if db.depsMoved {
		seen := db.vector
		if db.merge != nil { // the writer may have read keys that the transfer has reached
			seen = seen.Clone()
			seen.Join(db.merge.vector)
		}
		f.Deps, db.depsMoved = seen.Beyond(db.declared), false
		db.declared.Join(f.Deps)
	}
	db.pending.Add(frameRecord, f.Append)
	db.vector.Advance(f.Last())
	db.declared.Advance(f.Last())
	db.ownQueued = true
	if f.Count, f.Body = 0, f.Body[:0]; cap(f.Body) > 4*frameTarget {
		f.Body = nil
	}
}

// commit returns once the log holds everything up to the given value of applied.
func (db *DB) commit(applied uint64) error {
	if db.logged.Load() >= applied {
		return nil
	}
	db.writeMu.Lock()
	defer db.writeMu.Unlock()
	if db.logged.Load() >= applied || db.dropped {
		return nil
	}
	if db.retired {
		return ErrClosed
	}
	return db.flush(nil)
}

// cut is flush for a job that needs the state at one position of the log. Unless
// the DB has stopped, at runs even if the write then fails.
func (db *DB) cut(at func(position uint64)) error {
	db.writeMu.Lock() // a DB is stopped under this lock too, so it cannot stop before at has run
	defer db.writeMu.Unlock()
	db.mu.Lock()
	stopped := db.stopped
	db.mu.Unlock()
	if stopped != nil {
		return stopped
	}
	return db.flush(at)
}

// flush writes all that has been applied. The caller holds writeMu. If at is not
// nil, it runs under mu at the instant of the cut, with the cut's position.
func (db *DB) flush(at func(position uint64)) error {
	db.mu.Lock()
	db.sealFrame()
	db.pending, db.spare = db.spare, db.pending
	applied, own, size, failing := db.applied, db.ownQueued, db.spare.Len(), db.logErr != nil
	db.ownQueued = false
	position := db.log.Next() + uint64(size)
	db.addMark(position)
	if at != nil {
		at(position)
	}
	db.mu.Unlock()

	err := db.store.disk.retry(func() error { return db.log.Write(&db.spare) })
	if err != nil {
		err = fmt.Errorf("cannot write the log: %w", err)
	} else {
		db.logged.Store(applied)
		db.store.disk.free.Add(-int64(size))
		if db.grown.Load() != nil {
			close(*db.grown.Swap(nil))
		}
	}
	if own || failing || err != nil {
		db.announce(position, err)
	}
	if db.log.LastSize() >= db.opts.segmentSize() {
		db.store.wakeTidy.Raise()
	}
	return err
}

// announce tells writers how the log is doing, and tails that it may hold local frames up to position.
func (db *DB) announce(position uint64, err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.logErr = err; err != nil {
		return
	}
	if db.ownEnd = position; db.ownWrite != nil {
		close(db.ownWrite)
		db.ownWrite = nil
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
	applied := db.applied
	db.mu.Unlock()
	return db.commit(applied)
}

// Sync makes all that has been applied survive power loss.
func (db *DB) Sync() error {
	if err := db.WriteLog(); err != nil {
		return err
	}
	return db.syncLog()
}

// syncLog syncs what has been written. After a failure the DB takes no writes, until a later call succeeds.
func (db *DB) syncLog() error {
	err := db.log.Sync(db.log.Written())
	if err == nil && db.opts.durable() {
		err = db.store.witness.note(db)
	}
	if err != nil {
		db.writeMu.Lock()
		defer db.writeMu.Unlock()
		if db.dropped {
			return nil
		}
		err = fmt.Errorf("cannot sync the log: %w", err)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.syncErr = err
	return err
}

// logFailure returns why a write could not be logged now, or would be lost. It is called under mu.
func (db *DB) logFailure() error {
	if err := db.store.lookout.failure(); err != nil {
		return err
	}
	if db.syncErr != nil {
		return db.syncErr
	}
	return db.logErr
}

// storageFailure is logFailure, unless that is only a shortage.
func (db *DB) storageFailure() error {
	if err := db.logFailure(); !vfs.IsShortage(err) {
		return err
	}
	return nil
}
