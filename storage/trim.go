package storage

import (
	"math"

	"github.com/sluicedb/sluice/crdt"
)

// trimmer keeps the log in segments, and removes those that nobody needs.
type trimmer struct {
	db       *DB
	shedUpTo uint64 // a stream has let go of the log before here, so it is worth a checkpoint; under DB.mu
}

// Retain tells the DB the last known vector of each peer, empty if there is
// none. The log that they lack is kept, up to --log-retention. Until the first
// call, all of it counts as lacked.
func (db *DB) Retain(peers []crdt.Vector) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.history.peers, db.history.peersKnown = peers, true
}

// tidy starts a new segment if one is due, and removes files that nobody needs.
func (t *trimmer) tidy() error {
	db := t.db
	db.mu.Lock()
	short, stored, stopped := db.opts.durable() && db.room.admit(0) != nil, db.checkpoints.stored.Position, db.stopped
	shed := db.log.Written()-uint64(db.log.LastSize()) < t.shedUpTo
	db.mu.Unlock()
	if stopped != nil {
		return nil
	}
	// A part-filled segment is worth giving back once the rows hold all of it, and a smaller one if the disk is short.
	size := db.log.LastSize()
	spent := stored == db.log.Written() && (size > spentLog || short && size > 64<<10)
	if size >= db.opts.segmentSize() || shed || spent {
		if err := db.writer.roll(); err != nil {
			return err
		}
	}
	for t.dropOldestMarks(short) {
		if err := db.log.TrimOldest(); err != nil {
			return err
		}
	}
	if !db.opts.durable() { // no recovery will ever read a spool
		stored = math.MaxUint64
	}
	return db.spools.removeSpent(stored)
}

// dropOldestMarks decides whether the oldest segment can go, and if so, stops anyone seeking into it.
func (t *trimmer) dropOldestMarks(short bool) bool {
	db := t.db
	segments := db.log.Segments()
	if len(segments) < 2 || db.log.Written() <= segments[1].Start {
		return false
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	next := db.history.marks.from(segments[1].Start)[0]
	if db.stopped != nil || !db.offstage && db.store.owes(crdt.Frontier{Epoch: db.epoch, Vector: next.vector}) || !short && db.history.wanted(next.vector, db.logSize()) {
		return false
	}
	if db.opts.durable() && next.position > db.checkpoints.stored.Position { // recovery needs it
		if db.merge == nil && (db.logSize() > db.opts.LogRetention || db.history.marks[0].position < t.shedUpTo) {
			db.checkpoints.want()
		}
		return false
	}
	db.history.forgetBefore(next.position)
	return true
}

// giveBack frees the log that a stream has let go of now, and not at the next regular checkpoint.
func (t *trimmer) giveBack() {
	db := t.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.logSize() > 256<<10 {
		t.shedUpTo = db.log.Written()
		db.store.wakeTidy.Raise()
	}
}
