package storage

import (
	"fmt"
	"time"
)

const (
	// A node that has no room for a value of this size counts as full, whether or not one was sent.
	ordinaryWrite = 64 << 10
	// A larger write that was refused counts for this long.
	refusalLife = time.Minute
)

// room decides whether a write can be logged and held. It is under DB.mu.
type room struct {
	db      *DB
	refused refusedWrite
}

// refusedWrite is the last write for which there was no room.
type refusedWrite struct {
	size int
	at   time.Time
}

// admit says whether a client may add size bytes of data.
func (r *room) admit(size int) error {
	db := r.db
	if err := db.writer.failure(); err != nil {
		return err
	}
	if db.opts.durable() {
		unlogged := size + db.seq.Unlogged()
		return db.store.disk.require(int64(unlogged), r.keptFree())
	}
	if db.cache.Over(size+int(db.store.shelf.pinned.Load())) && !r.mayBorrow(size) {
		return fmt.Errorf("%w, and a memory-only node evicts nothing: delete keys, raise the flag or give the node a --disk-dir", ErrOutOfMemory)
	}
	return nil
}

// keptFree is the space that clients' writes must leave on the disk.
func (r *room) keptFree() int64 { return max(r.db.store.disk.floor, headroom(r.db.rowBytes())) }

// mayBorrow lets one write, or one atomic step, pass the memory limit while expired keys
// hold some of the room. The next writer then waits for the sweep; see Session.awaitSweep.
func (r *room) mayBorrow(size int) bool {
	db := r.db
	grown := db.cache.Grown()
	return !db.cache.Over(-grown) && int64(grown+size) <= db.opts.CacheSize/2 && r.sweepCanHelp()
}

// refusal returns why writes are refused now, if they are.
func (r *room) refusal() error {
	db := r.db
	if db.checkpoints.rowsErr != nil && db.cache.Choked() {
		return db.checkpoints.rowsErr
	}
	if r.fullOfExpired() {
		return nil
	}
	size := min(ordinaryWrite, int(db.opts.CacheSize/16))
	if db.opts.World.Now().Sub(r.refused.at) < refusalLife {
		size = max(size, r.refused.size)
	}
	return r.admit(size)
}

// onDisk says whether size bytes can be written, and leave the room that a compaction needs. It needs no lock.
func (r *room) onDisk(size int) error {
	db := r.db
	if !db.opts.durable() {
		return nil
	}
	db.store.disk.refresh(db.opts.World.Now())
	return db.store.disk.require(int64(size), headroom(db.rowBytes()))
}

// ShortOfRoom reports whether the node is close to refusing writes for want of memory or disk.
func (db *DB) ShortOfRoom() bool {
	const margin = 16 << 20
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.opts.durable() {
		return db.store.disk.measure() < 2*db.room.keptFree()+margin
	}
	return db.cache.Over(int(db.opts.CacheSize / 4))
}

// check says whether a write of size bytes can be logged and, if it grows the data, held.
func (r *room) check(size int, grows bool) error {
	db := r.db
	size += db.seq.Excess()
	if size > maxEditSize {
		return fmt.Errorf("%w: it needs %d MiB and the limit is %d MiB; do it in parts", ErrTooLarge, size>>20, maxEditSize>>20)
	}
	if db.seq.Idle() && db.opts.durable() {
		db.store.disk.refresh(db.opts.World.Now())
	}
	if !grows {
		return db.writer.failure()
	}
	err := r.admit(size)
	if err != nil && int64(size) < db.opts.CacheSize { // what no cache could hold says nothing of this one
		r.refused = refusedWrite{size, db.opts.World.Now()}
	}
	return err
}

// fullOfWiped reports whether a long write might not fit in memory, while that holds keys which a wipe has removed.
func (r *room) fullOfWiped() bool {
	const longWrite = 128 << 20
	db := r.db
	return db.wipes.count > 0 && !db.opts.durable() && db.cache.Over(int(min(db.opts.CacheSize/2, longWrite)))
}

func (r *room) sweepCanHelp() bool { return r.db.store.demand != nil && r.db.sweepDue() }

// fullOfExpired reports whether memory is full, and some of it with expired keys.
func (r *room) fullOfExpired() bool {
	return !r.db.opts.durable() && r.db.cache.Over(0) && r.sweepCanHelp()
}

// awaitsSweep reports whether a write that adds data must wait.
func (r *room) awaitsSweep() bool {
	demand := r.db.store.demand
	return demand != nil && demand.holding.Load() || r.fullOfExpired()
}
