package storage

import (
	"errors"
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
	if flag := r.boundPassed(size); flag != "" && !r.mayBorrow(size) && !db.evictor.mayOverdraw(size) {
		return r.outOfMemory(flag, size)
	}
	if db.opts.durable() {
		unlogged := size + db.seq.Unlogged()
		return db.store.disk.require(int64(unlogged), r.keptFree())
	}
	return nil
}

// boundPassed names the flag whose bound the data would pass with size bytes more, if there is one.
func (r *room) boundPassed(size int) (flag string) {
	db := r.db
	switch {
	case r.pastMaxMemory(size):
		return "--maxmemory"
	case !db.opts.durable() && db.cache.Over(size+int(db.store.shelf.pinned.Load())):
		return "--cache-size"
	}
	return ""
}

// outOfMemory says why no eviction has made room for a write.
func (r *room) outOfMemory(flag string, size int) error {
	db, policy := r.db, r.db.opts.Policy
	why := "no key is left that " + string(policy) + " may evict: delete keys or raise the flag"
	switch {
	case !policy.Evicts() && flag == "--cache-size":
		why = "nothing is evicted: delete keys, raise the flag, give the node a --disk-dir, or set a --maxmemory-policy"
	case !policy.Evicts():
		why = "nothing is evicted: delete keys, raise the flag, or set a --maxmemory-policy"
	case int64(db.cache.Grown()+size) > db.opts.Bound():
		why = "this write alone is larger than that: do it in parts, or raise the flag"
	case db.evictor.hasCandidates():
		why = "eviction has fallen behind: try again shortly"
	case db.store.eviction.on && db.store.eviction.Databases() == 0:
		why = "nothing is evicted until every member has the same --maxmemory-policy and the cluster is at level 2: see `sluice node status`"
	}
	return fmt.Errorf("%w, %s, and %s", ErrOutOfMemory, flag, why)
}

// keptFree is the space that clients' writes must leave on the disk.
func (r *room) keptFree() int64 { return max(r.db.store.disk.floor, headroom(r.db.rowBytes())) }

// mayBorrow lets one write, or one atomic step, pass the memory limit while expired keys
// hold some of the room. The next writer then waits for the sweep; see Session.awaitSweep.
func (r *room) mayBorrow(size int) bool {
	db := r.db
	grown := db.cache.Grown()
	return !r.past(-grown) && int64(grown+size) <= db.opts.Bound()/2 && r.sweepCanHelp()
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
	size := min(ordinaryWrite, int(r.db.opts.largestWrite()/16))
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
	if db.room.pastMaxMemory(int(db.opts.MaxMemory / 4)) {
		return true
	}
	if db.opts.durable() {
		return db.store.disk.measure() < 2*db.room.keptFree()+margin
	}
	return db.cache.Over(int(db.opts.CacheSize / 4))
}

// OutOfRoom reports whether writes wait for the sweep to free memory, or are refused for want of disk.
func (db *DB) OutOfRoom() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.room.fullOfExpired() || errors.Is(db.room.admit(ordinaryWrite), ErrDiskFull)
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
	if err != nil && int64(size) < r.db.opts.largestWrite() { // what no cache could hold says nothing of this one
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

// fullOfExpired reports whether the data is past its bound, and some of it has expired. A node that can evict
// waits only for the bookkeeping of deleted keys, and only once that takes an eighth of its memory.
func (r *room) fullOfExpired() bool {
	db := r.db
	switch {
	case !r.past(0):
		return false
	case db.evictor.hasCandidates():
		return !db.opts.durable() && db.cache.Weight().Spent > db.opts.CacheSize/8 && r.sweepCanHelp()
	}
	return r.sweepCanHelp()
}

// past reports whether the data would be past a bound with size bytes more.
func (r *room) past(size int) bool {
	return !r.db.opts.durable() && r.db.cache.Over(size) || r.pastMaxMemory(size)
}

func (r *room) pastMaxMemory(size int) bool {
	db := r.db
	return db.opts.MaxMemory > 0 && !db.offstage && db.cache.Weight().Bytes+int64(size) > db.opts.MaxMemory
}

// awaitsSweep reports whether a write that adds data must wait.
func (r *room) awaitsSweep() bool {
	demand := r.db.store.demand
	return demand != nil && demand.holding.Load() || r.fullOfExpired()
}
