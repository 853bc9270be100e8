package storage

import (
	"cmp"
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// maxHeld is how far past --log-retention a Hold may stretch the log.
const maxHeld = 1 << 30

// history is what the DB knows of its log's past and of who still needs it. It is under DB.mu.
type history struct {
	marks      []mark // oldest first; one for the start of each segment, and some between
	peers      []crdt.Vector
	peersKnown bool
	holds      map[*Tail]crdt.Vector
	spent      []spentSpool
	shedUpTo   uint64 // a stream has let go of the log before here, so it is worth a checkpoint
}

// mark says that vector covers every frame before position.
type mark struct {
	position uint64
	vector   crdt.Vector
}

// addMark notes the vector at position, if the last mark is far enough back.
func (db *DB) addMark(position uint64) {
	if position-db.marks[len(db.marks)-1].position >= uint64(db.opts.segmentSize()/64) && !db.replaying {
		db.marks = append(db.marks, mark{position, db.vector.Clone()})
	}
}

// Retain tells the DB the last known vector of each peer, empty if there is
// none. The log that they lack is kept, up to --log-retention. Until the first
// call, all of it counts as lacked.
func (db *DB) Retain(peers []crdt.Vector) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.peers, db.peersKnown = peers, true
}

// tidy starts a new segment if one is due, and removes files that nobody needs.
func (db *DB) tidy() error {
	db.mu.Lock()
	short, stored, stopped := db.opts.durable() && db.admit(0) != nil, db.stored.Position, db.stopped
	shed := db.log.Written()-uint64(db.log.LastSize()) < db.shedUpTo
	db.mu.Unlock()
	if stopped != nil {
		return nil
	}
	// When the disk is short, even a part-filled segment is worth giving back.
	if size := db.log.LastSize(); size >= db.opts.segmentSize() || shed || short && size > 64<<10 && stored == db.log.Written() {
		if err := db.roll(); err != nil {
			return err
		}
	}
	for db.dropOldestMarks(short) {
		if err := db.log.TrimOldest(); err != nil {
			return err
		}
	}
	return db.removeSpentSpools()
}

func (db *DB) roll() error {
	if err := db.Sync(); err != nil { // most of the wait, with writers still running
		return err
	}
	return db.startSegment()
}

// startSegment is called under tidyMu.
func (db *DB) startSegment() error {
	db.writeMu.Lock()
	defer db.writeMu.Unlock()
	if db.retired {
		return nil
	}
	var base mark
	if err := db.flush(func(position uint64) { base = mark{position, db.vector.Clone()} }); err != nil {
		return err
	}
	if err := db.log.Roll(base.vector.Append(nil)); err != nil {
		return err
	}
	db.mu.Lock()
	db.marks = append(db.marks, base)
	db.mu.Unlock()
	return db.flush(nil)
}

// dropOldestMarks decides whether the oldest segment can go, and if so, stops anyone seeking into it.
func (db *DB) dropOldestMarks(short bool) bool {
	segments := db.log.Segments()
	if len(segments) < 2 || db.log.Written() <= segments[1].Start {
		return false
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	i, _ := slices.BinarySearchFunc(db.marks, segments[1].Start, func(m mark, p uint64) int { return cmp.Compare(m.position, p) })
	next := db.marks[i]
	if db.stopped != nil || db.store.owes(crdt.Frontier{Epoch: db.epoch, Vector: next.vector}) || !short && db.wanted(next.vector) {
		return false
	}
	if db.opts.durable() && next.position > db.stored.Position { // recovery needs it
		if db.merge == nil && (db.logSize() > db.opts.LogRetention || db.marks[0].position < db.shedUpTo) {
			db.wantCheckpoint()
		}
		return false
	}
	db.marks = slices.Delete(db.marks, 0, i)
	return true
}

// wanted says whether a peer is owed the frames that v covers.
func (db *DB) wanted(v crdt.Vector) bool {
	excess := db.logSize() - db.opts.LogRetention
	for _, have := range db.holds {
		if excess < maxHeld && !have.Covers(v) {
			return true
		}
	}
	return excess <= 0 && (!db.peersKnown || slices.ContainsFunc(db.peers, func(have crdt.Vector) bool { return !have.Covers(v) }))
}
