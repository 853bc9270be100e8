package storage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/sequence"
)

const (
	// maxTrialStep bounds what one step of a Trial may write: the longest value, and room beside it.
	maxTrialStep = 80 << 20
	// maxBasisLog is the most log that Trial.Basis reads.
	maxBasisLog = 16 << 20
	// longTrial is how many budgets of work make a Trial long.
	longTrial = 16
	// A Trial that has seen so many changes takes it that one of them was of its own keys.
	maxChanges = 1 << 20
)

// Trial runs steps on copies of some keys, and gathers their writes in a frame that it does not
// apply. Nobody sees those writes unless that frame is later given to Apply, so they can still be
// called off. To plain writers it is as concurrent as a peer. A DB has one at a time.
type Trial struct {
	session   *Session
	seen      crdt.Vector // the DB's, when the copies were taken
	time      crdt.Time
	ended     chan struct{}
	written   []*draftKey // by the running step
	work      int         // see Session.Spend
	openEnded bool
	changes   []uint32 // the keySum of each key that others have changed since it began; under DB.mu
}

// Try begins a Trial whose writes are the next of an origin that nothing else writes to. It fails
// with ErrWouldWait while clients' writes to the keys are held back. Close the Trial.
func (db *DB) Try(origin crdt.Origin, intent Intent) (*Trial, error) {
	db.exposed.Store(true)
	s, keys := db.store.NewSession(), intent.Keys
	defer s.Unlock()
	if err := cmp.Or(s.makeWayFor(&intent), s.Commit()); err != nil {
		return nil, err
	}
	if err := s.reach(func() error { return s.prepare(&Intent{Keys: keys}) }, false, false); err != nil {
		return nil, err
	}
	if s.db != db {
		return nil, ErrEnded
	}
	if db.merge != nil || db.claims.holdsBack(&intent) || db.store.resumed.Load() != nil {
		return nil, ErrWouldWait
	}
	d, err := db.newDraft(keys)
	if err != nil {
		return nil, err
	}
	t := &Trial{session: s, time: db.seq.Tick(), ended: make(chan struct{})}
	t.seen = db.seq.Vector().Clone()
	s.drafting, s.trial = &drafting{draft: d, now: s.Now(), lane: sequence.NewLane(origin, t.seen.Get(origin))}, t
	if intent.OpenEnded {
		t.openEnded = true
		s.drafting.keepInstant()
	}
	db.trial = t
	db.tried.Store(uint64(origin))
	return t, nil
}

// Tried returns the origin of the DB's last Trial, or zero.
func (db *DB) Tried() crdt.Origin { return crdt.Origin(db.tried.Load()) }

// triedBy reports whether an origin's frames come from this DB's Trials.
func (db *DB) triedBy(origin crdt.Origin) bool { return db.Tried() == origin }

// Session returns the Session on which the steps run. Each must be a call of Atomically that uses
// only the Trial's keys, unless both are open-ended. It is run once, and if it fails the Trial goes on without it.
func (t *Trial) Session() *Session { return t.session }

// Size is the length of the edits so far.
func (t *Trial) Size() int { return t.session.drafting.lane.Size() }

func (t *Trial) step(intent *Intent, run func() error) error {
	s, step := t.session, t.session.drafting
	mark, size := step.lane.Mark(), t.Size()
	s.inStep, s.step.failure, step.grows = true, nil, false
	s.step.openEnded = intent.OpenEnded
	err := catching(run)
	s.inStep = false
	if intent.Writes {
		err = cmp.Or(s.step.failure, err, s.store.guarded(), t.admit(t.Size()-size))
	}
	for _, k := range t.written {
		if err != nil {
			k.key = k.before
		}
		k.before = nil
	}
	t.written = t.written[:0]
	if err == nil {
		return nil
	}
	step.lane.RollBack(mark)
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	return s.db.pageFailure(err)
}

// beforeWrite keeps a key as it was before the running step.
func (t *Trial) beforeWrite(k *draftKey) {
	if k.before == nil {
		k.before, t.written = k.key.Clone(), append(t.written, k)
	}
}

// Long reports whether the steps so far have done so much that their callers should not wait for more.
func (t *Trial) Long() bool { return t.work > longTrial*t.session.db.opts.World.Work }

// admit fails unless the node can take a step that has written so many bytes.
func (t *Trial) admit(size int) error {
	switch {
	case size == 0:
		return nil
	case size > maxTrialStep:
		return fmt.Errorf("%w: it needs %d MiB, and a command that is decided on one node may write %d MiB; do it in parts, or in a database whose mode is local",
			ErrTooLarge, size>>20, maxTrialStep>>20)
	}
	return t.session.drafting.findRoom(t.Size())
}

// Seen returns all that the DB had applied when the Trial began.
func (t *Trial) Seen() crdt.Vector { return t.seen }

// Basis returns a part of Seen that covers base, and every write that has shaped the Trial's
// keys. The steps would have done the same on a replica that had only that.
func (t *Trial) Basis(base crdt.Vector) crdt.Vector {
	db, basis := t.session.db, base.Meet(t.seen)
	tail := db.Tail()
	then := t.session.drafting.instant
	if then != nil && then.listed || basis.Covers(t.seen) || db.WriteLog() != nil || !tail.Rewind(basis) || tail.End()-tail.Position() > maxBasisLog {
		return t.seen
	}
	for end := tail.End(); tail.Position() < end; {
		encoded, last, err := tail.Next()
		if err != nil {
			return t.seen
		}
		if encoded != nil && t.seen.Has(last) && !basis.Has(last) && t.touchedBy(encoded) {
			basis.Advance(last)
		}
	}
	return basis
}

func (t *Trial) touchedBy(encoded []byte) bool {
	f, err := crdt.PeekFrame(encoded)
	for e := range f.Edits {
		if e.IsWipe() || t.session.drafting.key(e.Key) != nil {
			return true
		}
	}
	return err != nil
}

// Frame follows the last step, and returns the writes without their dependencies. Its Count is zero if there are none.
func (t *Trial) Frame() crdt.Frame {
	t.session.db.mu.Lock()
	t.session.drafting.dropInstant()
	t.openEnded = false
	t.session.db.mu.Unlock()
	f := t.session.drafting.lane.Frame()
	f.Epoch, f.Time = t.session.db.epoch, t.time
	return f
}

// Keys follows the last step, and returns the Redis keys that the Trial has used in some databases.
func (t *Trial) Keys(in func(database int) bool) KeySet {
	return RedisKeys(t.session.drafting.ids(), in)
}

func (t *Trial) noteChange(id crdt.KeyID) {
	if len(t.changes) < maxChanges {
		t.changes = append(t.changes, keySum(id))
	}
}

// Overtaken reports whether one of some keys may have been changed since the Trial began.
func (t *Trial) Overtaken(keys KeySet) bool {
	db := t.session.db
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.upheavals != t.session.drafting.upheavals || len(t.changes) == maxChanges || slices.ContainsFunc(t.changes, keys.has)
}

// Close ends the Trial, once its frame has been applied or called off.
func (t *Trial) Close() {
	db := t.session.db
	db.mu.Lock()
	defer db.mu.Unlock()
	t.session.drafting.close()
	db.trial = nil
	close(t.ended)
}

// SetAlone says whether the Session judges conditions by itself, as on a lone node. Its writes then wait for a Trial
// that has their keys. A node that gains its first peer, or loses its last, has both kinds of writer for a moment.
func (s *Session) SetAlone(alone bool) { s.alone = alone }

// held returns a blocked error if the Session may not write one of the keys now.
func (s *Session) held(ids ...crdt.KeyID) error {
	if t := s.db.trial; t != nil && s.alone {
		for _, id := range ids {
			if t.openEnded || t.session.drafting.key(id) != nil {
				return blocked(t.ended)
			}
		}
	}
	return s.db.claims.held(ids...)
}

// Holds reports whether a Hold keeps a Trial from beginning.
func (db *DB) Holds(intent Intent) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.claims.holdsBack(&intent)
}

// TrialObstacle returns why no Trial can begin for what may be a long time, or nil.
func (db *DB) TrialObstacle() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.merge != nil {
		return errors.New("it is applying a state transfer")
	}
	return nil
}
