package storage

import (
	"fmt"
	"time"
)

// The functions here decide whether there is room for a write. They are called under DB.mu.

const (
	// A node that has no room for a value of this size counts as full, whether or not one was sent.
	ordinaryWrite = 64 << 10
	// A larger write that was refused counts for this long.
	refusalLife = time.Minute
)

// refusedWrite is the last write for which there was no room.
type refusedWrite struct {
	size int
	at   time.Time
}

// admit says whether a client may add size bytes of data.
func (db *DB) admit(size int) error {
	if err := db.logFailure(); err != nil {
		return err
	}
	if db.opts.durable() {
		unlogged := size + len(db.open.Body) + db.pending.Len()
		return db.store.disk.require(int64(unlogged), db.keptFree())
	}
	if db.cache.Over(size) && !db.mayBorrow(size) {
		return fmt.Errorf("%w, and a memory-only node evicts nothing: delete keys, raise the flag or give the node a --disk-dir", ErrOutOfMemory)
	}
	return nil
}

// keptFree is the space that clients' writes must leave on the disk.
func (db *DB) keptFree() int64 { return max(db.store.disk.floor, headroom(db.rowBytes())) }

// mayBorrow lets one write, or one atomic step, pass the memory limit while expired keys
// hold some of the room. The next writer then waits for the sweep; see Session.awaitSweep.
func (db *DB) mayBorrow(size int) bool {
	grown := db.cache.Grown()
	return !db.cache.Over(-grown) && int64(grown+size) <= db.opts.CacheSize/2 && db.sweepCanHelp()
}

// refusal returns why writes are refused now, if they are.
func (db *DB) refusal() error {
	if db.rowsErr != nil && db.cache.Choked() {
		return db.rowsErr
	}
	if db.fullOfExpired() {
		return nil
	}
	size := min(ordinaryWrite, int(db.opts.CacheSize/16))
	if db.opts.World.Now().Sub(db.refused.at) < refusalLife {
		size = max(size, db.refused.size)
	}
	return db.admit(size)
}

// roomFor says whether size bytes can be written, and leave the room that a compaction needs. It needs no lock.
func (db *DB) roomFor(size int) error {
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
		return db.store.disk.measure() < 2*db.keptFree()+margin
	}
	return db.cache.Over(int(db.opts.CacheSize / 4))
}
