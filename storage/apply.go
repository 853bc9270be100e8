package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// Outcome is what became of a peer's frame.
type Outcome int

// The outcomes of Apply.
const (
	Applied  Outcome = iota
	Obsolete         // it was applied before, or belongs to another epoch
	Early            // it needs frames that are missing, or a transfer is being applied
)

// Apply applies a peer's frame, of which encoded is the encoding, and queues it
// for the log. The next WriteLog or Commit writes it.
func (db *DB) Apply(f *crdt.Frame, encoded []byte) (Outcome, error) {
	return db.apply(f, encoded, false)
}

func (db *DB) apply(f *crdt.Frame, encoded []byte, asOwn bool) (Outcome, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if outcome := db.judge(f); outcome != Applied {
		return outcome, db.stopped
	}
	if err := errors.Join(db.writer.failure(), db.room.onDisk(len(encoded))); err != nil {
		return Early, err
	}
	if err := db.prepareFrame(f); err != nil {
		return Early, err
	}
	if outcome := db.judge(f); outcome != Applied { // mu may have been released
		return outcome, nil
	}
	db.seq.Seal()
	db.applyFrame(f)
	db.seq.Queue(frameRecord, encoded, asOwn)
	db.advanced()
	return Applied, nil
}

// Missing returns nil if the DB has applied all that v covers. Otherwise it
// returns a channel that is closed when more has come from a peer.
func (db *DB) Missing(v crdt.Vector) <-chan struct{} {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.seq.Seal()
	if db.seq.Vector().Covers(v) {
		return nil
	}
	if db.arrival == nil {
		db.arrival = make(chan struct{})
	}
	return db.arrival
}

func (db *DB) advanced() {
	if db.arrival != nil {
		close(db.arrival)
		db.arrival = nil
	}
}

func (db *DB) judge(f *crdt.Frame) Outcome {
	switch {
	case f.Epoch != db.epoch:
		return Obsolete
	case db.seq.Vector().Has(f.Last()):
		return Obsolete
	case db.merge != nil: // it could remove a dot that the transfer would then bring back
		return Early
	case !f.Ready(db.seq.Vector()):
		return Early
	}
	return Applied
}

func (db *DB) prepareFrame(f *crdt.Frame) error {
	if err := db.checkpoints.makeRoom(); err != nil {
		return err
	}
	return db.loader.loadFrame(f)
}

// applyFrame keeps mu throughout, so a frame is seen whole or not at all.
func (db *DB) applyFrame(f *crdt.Frame) {
	var edits [WarmBatch]crdt.Edit
	n := 0
	for e := range f.Edits {
		edits[n], n = e, n+1
		if n == len(edits) {
			db.applyEdits(edits[:])
			n = 0
		}
	}
	db.applyEdits(edits[:n])
	db.seq.Advance(f)
}

func (db *DB) applyEdits(edits []crdt.Edit) {
	if len(edits) > 1 {
		var names [WarmBatch][]byte
		for i := range edits {
			names[i] = edits[i].Key.Name
		}
		db.cache.Warm(edits[0].Key.Space, names[:len(edits)])
	}
	for i := range edits {
		p := db.cache.Find(edits[i].Key)
		k := db.cache.Key(&p)
		if guards := k.GuardsFor(&edits[i]); guards != nil {
			addGuards(db, &p, guards)
			k = db.cache.Key(&p)
		}
		db.edit(&p, k, &edits[i])
	}
}

// edit applies e to k, which the cache has just returned for p.
func (db *DB) edit(p *cache.Place, k *crdt.Key, e *crdt.Edit) {
	db.cache.Edit(p, k, e.Growth(), func(k *crdt.Key, journal crdt.Journal) { k.Apply(*e, journal) })
	if db.store.watched.Load() > 0 && !e.Quiet {
		db.touch(p.ID, db.cache.Key(p))
	}
}
