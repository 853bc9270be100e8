package storage

import (
	"cmp"
	"errors"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// Applying a wipe, which is what FLUSHDB writes, only notes its vector. From then on each key of that
// database is purged, of the entries that the vector covers, before anything else uses it. A
// walk in the background purges the rest, and checkpoints store the vector until it has ended.

// wipeBatch is about how many keys one step of the walk purges.
const wipeBatch = 512

var errStillWiping error = loadingError("the node is still counting the keys that a FLUSHDB has left; try again shortly")

// ErrBehind refuses a wipe whose vector is not what the node has of that database.
var ErrBehind = errors.New("this node's writes differ from those that were to be deleted")

// wipes is what a DB knows of the wipes that are not yet applied to every key. It is under DB.mu.
type wipes struct {
	pending [crdt.Databases]*wipe
	count   int                         // of those that are not nil
	written [crdt.Databases]crdt.Vector // covers every entry of each database
}

type wipe struct {
	seen crdt.Vector
	// dismissed is the vector of the last wipe that covered the whole database. A key within it is
	// not counted. If it is seen, then the counts are exact; otherwise they fall as keys are purged.
	dismissed crdt.Vector

	next   crdt.Type // where the walk goes on
	cursor uint64
}

func (w *wipe) counted() bool { return w == nil || w.dismissed.Covers(w.seen) }

// wrote notes a mutation of a key.
func (all *wipes) wrote(space crdt.Space, d crdt.Dot) { all.written[space.DB()].Advance(d) }

// rewind says that an origin's mutations from a dot on have been undone, so that their dots may be used in another database.
func (all *wipes) rewind(to crdt.Dot) {
	for _, written := range &all.written {
		for i := range written {
			if written[i].Origin == to.Origin {
				written[i].Seq = min(written[i].Seq, to.Seq-1)
			}
		}
	}
}

// mayHold notes that any database may have the entries that a vector covers.
func (all *wipes) mayHold(v crdt.Vector) {
	for i := range all.written {
		all.written[i].Join(v)
	}
}

// add starts the walk of a database, or starts it again.
func (all *wipes) add(database int, seen crdt.Vector) *wipe {
	w := &wipe{seen: seen.Clone()}
	if earlier := all.pending[database]; earlier != nil {
		w.seen.Join(earlier.seen)
		w.dismissed = earlier.dismissed
	} else {
		all.count++
	}
	all.pending[database] = w
	return w
}

func (all *wipes) clone() wipes {
	out := wipes{count: all.count}
	for database, w := range &all.pending {
		out.written[database] = all.written[database].Clone()
		if w != nil {
			out.pending[database] = new(*w)
		}
	}
	return out
}

func (all *wipes) vectors() (wiped rows.Wiped) {
	for database, w := range &all.pending {
		if w != nil {
			wiped[database] = w.seen
		}
	}
	return wiped
}

// within reports whether a vector is known to cover every entry of a database.
func (db *DB) within(database int, v crdt.Vector) bool {
	return v.Covers(db.wipes.written[database].Meet(db.seq.Vector()))
}

// beginWipe applies a wipe, in constant time.
func (db *DB) beginWipe(e *crdt.Edit) {
	database := e.Key.Space.DB()
	w := db.wipes.add(database, e.Wiped())
	db.upheavals++
	db.wiped.Add(1)
	if !db.replaying && db.within(database, w.seen) { // in a replay, the rows may hold later writes
		db.cache.Dismiss(database)
		w.dismissed = w.seen
	}
}

// unpurged reports whether a wipe has yet to be applied to a key that is not cold.
func (db *DB) unpurged(p *cache.Place) bool {
	w := db.wipes.pending[p.ID.Space.DB()]
	return w != nil && p.ID.Space.Type().InDatabase() && db.cache.Key(p).MayHold(w.seen)
}

// purge applies the wipe to a key, or gets nearer to that. It may let go of DB.mu.
func (db *DB) purge(p *cache.Place) error {
	w, k := db.wipes.pending[p.ID.Space.DB()], db.cache.Key(p)
	if k.Large() && !k.Within(w.seen) {
		return db.purgePart(p, w)
	}
	var was crdt.Standing
	if !k.Within(w.dismissed) {
		was = k.Standing()
	}
	if k.Large() || !k.Within(w.seen) {
		k = k.Clone()
		k.DropCovered(w.seen)
	} else {
		k = &db.emptyKey
	}
	db.purged(p, k, was)
	return nil
}

// purgePart purges a large key of which some entries stay. That takes a write concurrent with the wipe.
func (db *DB) purgePart(p *cache.Place, w *wipe) error {
	ids := []crdt.KeyID{p.ID}
	if err := db.claimed(ids...); err != nil {
		return db.awaitClaim(err)
	}
	d, err := db.newDraft(ids)
	if err != nil {
		return err
	}
	defer d.close()
	d.claim(ids)
	k := d.ordered[0].key
	was := k.Standing()
	err = d.work(func() error { k.DropCovered(w.seen); return nil })
	if err == nil {
		err = d.check(ids)
	}
	if err == nil {
		db.cache.Locate(p, p.ID)
		db.purged(p, k, was)
	}
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

func (db *DB) purged(p *cache.Place, k *crdt.Key, was crdt.Standing) {
	db.cache.Purge(p, k, was)
	if db.watched() {
		db.touchOutsideStep(p.ID, db.cache.Key(p))
	}
}

// Wipes counts the wipes that the DB has applied. It takes no lock.
func (db *DB) Wipes() uint64 { return db.wiped.Load() }

// Wiping reports whether some keys have yet to be purged.
func (db *DB) Wiping() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.wipes.count > 0
}

// StepWipe purges some more keys, and reports whether none is left.
func (db *DB) StepWipe() (done bool, err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	err = db.stepWipe()
	return db.wipes.count == 0, err
}

// stepWipe may let go of DB.mu.
func (db *DB) stepWipe() error {
	for database, w := range &db.wipes.pending {
		if w != nil {
			return db.stepWipeOf(database, w)
		}
	}
	return nil
}

func (db *DB) stepWipeOf(database int, w *wipe) error {
	if err := db.checkpoints.makeRoom(); err != nil {
		return err
	}
	began := *w
	_, end, err := db.loader.list(crdt.NewSpace(database, began.next), began.cursor, ScanEnd, wipeBatch)
	if err != nil || db.wipes.pending[database] != w || w.next != began.next || w.cursor != began.cursor {
		return err
	}
	w.cursor = end % ScanEnd
	if w.cursor == 0 {
		w.next++
	}
	if w.next.Check() != nil {
		db.wipes.pending[database] = nil
		db.wipes.count--
	}
	return nil
}

// awaitCount returns, locked, once the number of a database's keys is known. Only after a restart, or
// a write that was concurrent with a wipe, must each key be looked at for that.
func (s *Session) awaitCount(database int) error {
	db := s.db
	for deadline := time.Now().Add(patience); !db.wipes.pending[database].counted(); {
		if s.noWait && !s.inStep {
			return ErrWouldWait
		}
		if time.Now().After(deadline) {
			return errStillWiping
		}
		if err := db.stepWipeOf(database, db.wipes.pending[database]); err != nil {
			return err
		}
		db.letOthersIn()
	}
	return nil
}

// Wipe removes from a database all that cut covers, as one mutation, and returns how many keys the database had, and the time of that.
// It fails with ErrBehind unless the node has all of cut, in that epoch, and no later write to that database.
// It needs cluster level 2, and no Hold stops it.
//
// No increment may follow cut in a run that began within it. So every writer must have had a Hold
// from before its own part of cut was read, until after the last part was.
func (s *Session) Wipe(database int, cut crdt.Frontier) (keys int64, at crdt.Time, err error) {
	if err := s.reach(s.awaitMerge, true, false); err != nil {
		return 0, 0, err
	}
	db := s.db
	db.seq.Seal()
	if db.Lift(cut).Epoch != db.epoch || !db.seq.Vector().Covers(cut.Vector) || !db.within(database, cut.Vector) {
		return 0, 0, ErrBehind
	}
	keys = db.cache.CountByDB()[database].Keys
	if err := db.wipe(database, cut.Vector); err != nil {
		return 0, 0, err
	}
	s.restsOnAll()
	s.wrote = true
	return keys, max(db.seq.Clock(), 1), nil
}

// wipe writes and applies a wipe, as a frame of its own. The open frame has been sealed.
func (db *DB) wipe(database int, seen crdt.Vector) error {
	if err := cmp.Or(db.stopped, db.room.check(0, false)); err != nil || len(seen) == 0 {
		return err
	}
	e := crdt.Wipe(database, db.seq.NextDot(), seen)
	db.beginWipe(&e)
	db.seq.Add(&e)
	db.seq.Seal()
	return nil
}
