package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// Outcome is what became of a peer's frame.
type Outcome int

// The outcomes of Apply.
const (
	Applied  Outcome = iota
	Obsolete         // it was applied before, or belongs to an epoch that this one does not continue
	Early            // it needs frames that are missing, or a transfer is being applied
)

// Apply applies a peer's frame, of which encoded is the encoding, and queues it
// for the log. The next WriteLog or Commit writes it.
func (db *DB) Apply(f *crdt.Frame, encoded []byte) (Outcome, error) {
	outcome, err := db.apply(arrival{f, encoded, db.triedBy(f.First.Origin)})
	if outcome == Applied {
		db.keepUpWithPeers()
	}
	return outcome, err
}

// arrival is another writer's frame.
type arrival struct {
	*crdt.Frame
	encoded []byte // nil if it comes from the log
	asOwn   bool   // peers count on this node to send it; see Pushes
}

func (db *DB) apply(f arrival) (Outcome, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for {
		if outcome := db.judge(f.Frame); outcome != Applied {
			return outcome, db.stopped
		}
		err := db.applyNext(f)
		if err == nil {
			return Applied, nil
		}
		if errors.As(err, new(blocked)) {
			defer db.queueFor(f.keys())()
		}
		if err = db.awaitClaim(err); err != nil && !errors.Is(err, errOvertaken) {
			return Early, err
		}
	}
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
	return db.nextArrival()
}

// Arrival returns a channel that is closed when more has come from a peer.
func (db *DB) Arrival() <-chan struct{} {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.nextArrival()
}

func (db *DB) nextArrival() <-chan struct{} {
	if db.arrival == nil {
		db.arrival = make(chan struct{})
	}
	return db.arrival
}

func (db *DB) advanced() {
	db.reviewReservation()
	if db.arrival != nil {
		close(db.arrival)
		db.arrival = nil
	}
}

func (db *DB) judge(f *crdt.Frame) Outcome {
	switch {
	case f.Epoch != db.epoch && !db.replaying && !db.offstage && !db.continues(f.Epoch):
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

// applyNext applies a frame that judge has let through. It may let go of DB.mu before that.
func (db *DB) applyNext(f arrival) error {
	if !db.replaying {
		if err := errors.Join(db.writer.failure(), db.room.onDisk(len(f.encoded))); err != nil {
			return err
		}
	}
	// In a replay on a full disk the cache runs over, rather than the node staying down.
	if err := db.checkpoints.makeRoom(); err != nil && (!db.replaying || !errors.Is(err, ErrDiskFull)) {
		return err
	}
	if err := db.guardAgainstWipe(f.Frame); err != nil {
		return err
	}
	if err := db.loader.loadAll(f.keys); err != nil {
		return err
	}
	if db.judge(f.Frame) != Applied {
		return errOvertaken
	}
	if len(db.claims.keys) > 0 {
		if err := db.claimed(f.keys()...); err != nil {
			return err
		}
	}
	if slow := db.slowKeys(f.Frame); slow != nil {
		return db.applyByDraft(f, slow)
	}
	db.applyFrame(f, nil, wal.Long{})
	return nil
}

func (f arrival) keys() (ids []crdt.KeyID) {
	for e := range f.Edits {
		ids = append(ids, e.Key)
	}
	return ids
}

// slowKeys returns the keys to which a frame may not be applied under DB.mu. Some may come twice.
func (db *DB) slowKeys(f *crdt.Frame) (slow []crdt.KeyID) {
	limit := db.opts.World.Work
	long := int(f.Count)*workPerMutation+len(f.Body)/crdt.BytesPerWork > limit
	if !long && !db.cache.HasLarge() {
		return nil
	}
	complete := db.cache.Complete()
	ofPaged := 0 // the edits so far of keys that have pages on disk
	for e := range f.Edits {
		switch {
		case e.IsWipe():
		case long && int(e.Count)*workPerMutation+e.Size()/crdt.BytesPerWork > limit/256:
			slow = append(slow, e.Key)
		case !complete || e.Searches():
			k := db.cache.LargeKey(e.Key)
			if k != nil && !k.EditsInPlaceAfter(&e, ofPaged) {
				slow = append(slow, e.Key)
			}
			if k != nil && !k.Resident() {
				ofPaged++
			}
		}
	}
	return slow
}

// applyByDraft makes the edits of the slow keys outside DB.mu, and then shows them with all the others.
func (db *DB) applyByDraft(f arrival, slow []crdt.KeyID) error {
	d, err := db.newDraft(slow)
	if err != nil {
		return err
	}
	defer d.close()
	all := f.keys()
	d.claim(all)
	var parts wal.Long
	err = d.work(func() (err error) {
		for e := range f.Edits {
			if k := d.key(e.Key); k != nil {
				k.guards = append(k.guards, k.key.GuardsFor(&e, f.First)...)
				d.apply(k, &e)
			}
		}
		parts, err = d.logParts(f.encoded)
		return err
	})
	if err == nil {
		err = d.check(all)
	}
	if err == nil && (db.judge(f.Frame) != Applied || db.anySlowBeside(f.Frame, d)) {
		err = errOvertaken
	}
	if err == nil && !db.replaying {
		err = d.writeGuards()
	}
	if err == nil {
		db.applyFrame(f, d, parts)
	}
	return err
}

// anySlowBeside reports whether a key that the draft left out has lost pages from memory meanwhile.
func (db *DB) anySlowBeside(f *crdt.Frame, d *draft) bool {
	for _, id := range db.slowKeys(f) {
		if d.key(id) == nil {
			return true
		}
	}
	return false
}

// applyFrame keeps DB.mu throughout, so a frame is seen whole or not at all. d may be nil.
func (db *DB) applyFrame(f arrival, d *draft, parts wal.Long) {
	db.seq.Seal()
	db.cache.DateChanges(f.Time.UnixMilli())
	defer db.cache.DateChanges(0)
	var edits [WarmBatch]crdt.Edit
	n := 0
	for e := range f.Edits {
		switch {
		case e.IsWipe():
			db.beginWipe(&e)
		case d != nil && d.key(e.Key) != nil:
			db.wipes.wrote(e.Key.Space, f.Last())
		default:
			edits[n], n = e, n+1
		}
		if n == len(edits) {
			db.applyEdits(edits[:], f.First)
			n = 0
		}
	}
	db.applyEdits(edits[:n], f.First)
	if d != nil {
		d.install()
	}
	db.seq.Advance(f.Frame)
	if parts.Size > 0 {
		db.seq.QueueLong(frameRecord, parts, f.asOwn)
	} else if f.encoded != nil {
		db.seq.Queue(frameRecord, f.encoded, f.asOwn)
	}
	db.advanced()
}

// applyEdits takes some of the edits of the frame that begins at a dot.
func (db *DB) applyEdits(edits []crdt.Edit, frame crdt.Dot) {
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
		if guards := k.GuardsFor(&edits[i], frame); guards != nil {
			db.addGuards(&p, guards)
			k = db.cache.Key(&p)
		}
		db.edit(&p, k, &edits[i])
	}
}

// edit applies e to k, which the cache has just returned for p. If k's Pager abandons it, nothing has changed.
func (db *DB) edit(p *cache.Place, k *crdt.Key, e *crdt.Edit) {
	db.preserve(p, k)
	if k.Large() && !k.EditsInPlace(e) {
		next := k.Expand()
		db.lastRead = db.applyEdit(db.lastRead[:0], next, e, nil)
		db.cache.Replace(p, next)
	} else {
		db.cache.Edit(p, k, e.Growth(), func(k *crdt.Key, journal crdt.Journal) {
			db.lastRead = db.applyEdit(db.lastRead[:0], k, e, journal)
		})
	}
	if len(db.lastRead) > 0 {
		db.keepReadings(db.lastRead)
	}
	db.wipes.wrote(p.ID.Space, crdt.Dot{Origin: e.First.Origin, Seq: e.First.Seq + e.Count - 1})
	if db.trial != nil && !e.Quiet {
		db.trial.noteChange(p.ID)
	}
	if db.watched() && !e.Quiet && !e.OnlyDropsBaselines() {
		db.touch(p.ID, db.cache.Key(p), e.AddsData())
	}
}
