package storage

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/sequence"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// No command says that it is slow. Each is tried under the database's lock with a budget, and is
// abandoned if it overspends that or needs a page from disk. It is then tried again once the
// page is in memory, or else is run on a draft, where it holds up only the writers of its own keys.

const (
	// maxPageFetches is enough for a few members of a sorted set that is wholly on disk.
	maxPageFetches = 24
	// After so many drafts have been overtaken, a step runs under the lock whatever it costs.
	maxDrafts = 8
	// roomStep is how much a draft may grow before it asks again whether there is room.
	roomStep = 256 << 10
	// workPerMutation is how many cells a mutation counts as.
	workPerMutation = 2
)

// ErrSlow is Briefly's refusal of a call that belongs in Slowly.
var ErrSlow = cache.ErrSlow

// errUnannounced abandons a draft whose step uses a key that its Intent left out.
var errUnannounced = errors.New("the step uses a key that it did not announce")

// errReserved ends a draft whose keys have been reserved meanwhile. They are in demand, so another draft would fare no better.
var errReserved = errors.New("the step's keys have been reserved")

// Briefly runs a command that reads any keys, and then makes at most one write. It may call run
// several times; all calls but the last have written nothing. It fails with ErrSlow, having written
// nothing, if the command would keep other clients waiting.
func (s *Session) Briefly(run func() error) error {
	err := s.withinBudget(run)
	for fetched := 0; err != nil && errors.Is(err, ErrSlow); fetched++ {
		if s.noWait {
			return ErrWouldWait
		}
		missing, ok := errors.AsType[*cache.MissingPage](err)
		if !ok || fetched == maxPageFetches || !s.db.loader.fetch(missing) {
			return ErrSlow
		}
		err = s.withinBudget(run)
	}
	return err
}

func (s *Session) withinBudget(run func() error) (err error) {
	if s.store == nil { // the node is starting, and no such command uses a key
		return run()
	}
	limit := s.store.opts.World.Work
	if s.worked > limit { // many brief commands make a long wait too
		s.Unlock()
	}
	s.allowance.Left, s.budget = limit, &s.allowance
	err = catching(run)
	work := limit - s.allowance.Left
	s.worked, s.effort, s.budget = s.worked+work, s.effort+work, nil
	if err != nil && s.locked {
		err = s.db.pageFailure(err)
	}
	return err
}

// Spend counts work that the keys do not, in cells. It does not return if that makes the command slow.
func (s *Session) Spend(work int) {
	s.budget.Spend(work)
	if s.trial != nil {
		s.trial.work += work
	}
}

// Slowly is Atomically for a step that is known to be slow.
func (s *Session) Slowly(intent Intent, run func() error) error {
	err := errOvertaken
	for tries := 0; tries < maxDrafts && errors.Is(err, errOvertaken); tries++ {
		err = s.runDraft(&intent, run)
		if taken, ok := errors.AsType[keyTaken](err); ok {
			intent.Keys, err = append(slices.Clip(intent.Keys), taken.id), errOvertaken
		}
	}
	if !errors.Is(err, errOvertaken) && !errors.Is(err, errUnannounced) && !errors.Is(err, errReserved) {
		return err
	}
	for tries := 0; ; tries++ {
		err = s.runStep(&intent, run)
		if !intent.OpenEnded || !errors.As(err, new(blocked)) || tries == maxDrafts {
			return err
		}
		if err := s.retry(err); err != nil {
			return err
		}
	}
}

// drafting is a Session's step that runs on a draft.
type drafting struct {
	*draft
	now     crdt.Time
	lane    *sequence.Lane // nil unless it writes
	grows   bool
	roomFor int // the bytes for which findRoom was last asked
	parts   wal.Long
	expiry  int64 // the earliest deadline of its keys and fields that are live, or zero
	copied  int   // see countCopy
}

func (s *Session) runDraft(intent *Intent, run func() error) error {
	err := s.reach(func() error {
		err := s.prepare(intent)
		if err == nil && intent.Writes {
			err = cmp.Or(s.db.claimed(intent.Keys...), s.db.wantedByFrame(intent.Keys), s.db.awaitingLane())
		}
		return err
	}, intent.Writes, intent.Growth > 0)
	if err == nil {
		err = s.admitStep(intent)
	}
	if err != nil {
		return err
	}
	db := s.db
	d, err := db.newDraft(intent.Keys)
	if err != nil {
		return err
	}
	defer d.close()
	s.leaveLines() // or the reservations of all keys would wait for this work
	step := &drafting{draft: d, now: s.Now()}
	if intent.Writes {
		d.claim(intent.Keys)
		step.lane = db.seq.TakeLane()
		defer db.freeLane(step.lane)
	} else if intent.OpenEnded {
		step.keepInstant()
	}
	s.step.openEnded = intent.OpenEnded
	s.drafting, s.inStep, s.step.failure = step, true, nil
	err = d.work(func() error { return s.draftStep(intent, run) })
	s.drafting, s.inStep = nil, false
	if err == nil && intent.Writes {
		err = s.commitDraft(step, intent)
	}
	if errors.Is(err, ErrEnded) { // the next try waits for the DB that follows
		return errOvertaken
	}
	return err
}

func (step *drafting) noteDeadline(k *draftKey) {
	if next := k.key.NextChange(step.now); next != 0 && (step.expiry == 0 || next < step.expiry) {
		step.expiry = next
	}
}

func (s *Session) draftStep(intent *Intent, run func() error) (err error) {
	step := s.drafting
	if !intent.Writes {
		return run()
	}
	for _, k := range step.ordered {
		step.noteDeadline(k) // here, since it may read a page
	}
	step.lane.Reserve(min(intent.Growth, maxEditSize))
	err = run()
	if err := cmp.Or(s.step.failure, err); err != nil {
		return err
	}
	if err := step.findRoom(step.lane.Size()); err != nil { // before it fills the disk with parts
		return err
	}
	step.parts, err = step.logParts(step.lane.Body())
	return err
}

// commitDraft makes the step's writes one frame, if all that let it begin still holds.
func (s *Session) commitDraft(step *drafting, intent *Intent) error {
	db, ids := s.db, step.ids()
	if err := step.check(ids); err != nil {
		return err
	}
	if step.instant != nil && step.instant.outdated && step.lane.Size() > 0 {
		return errUnannounced
	}
	// The sweep may have been told that a deadline has passed, so the step must not prolong that key.
	expired := step.expiry != 0 && s.Now().UnixMilli() > step.expiry
	if expired || s.store.resumed.Load() != nil || s.held(ids...) != nil {
		return errOvertaken
	}
	if db.reserved(ids...) != nil {
		return errReserved
	}
	if err := cmp.Or(s.store.guarded(), intent.check()); err != nil {
		return err
	}
	if step.lane.Size() > 0 {
		if err := db.room.check(0, false); err != nil {
			return err
		}
		step.install()
		db.seq.SealLane(step.lane, step.parts)
		for _, k := range step.ordered {
			db.wipes.wrote(k.id.Space, step.lane.LastDot())
		}
	}
	s.restsOnAll()
	s.wrote = true
	return nil
}

// findRoom fails unless the node could take so many bytes of edits.
func (step *drafting) findRoom(size int) error {
	db := step.db
	db.mu.Lock()
	defer db.mu.Unlock()
	step.roomFor = size
	return db.room.check(size, step.grows)
}

func (s *Session) writeDraft(id crdt.KeyID, describe func(*crdt.Key, *crdt.Change) error, grows bool) error {
	step := s.drafting
	k := s.drafted(id)
	if step.lane == nil {
		rows.Abandon(errUnannounced)
	}
	s.resetChange(step.lane.NextDot())
	defer s.change.Reset(crdt.Dot{}) // lets go of a large buffer
	if err := describe(k.key, &s.change); err != nil {
		return err
	}
	e := s.change.Edit(id)
	if e.Count == 0 {
		return nil
	}
	step.grows = step.grows || grows
	if size := step.lane.Size() + len(id.Name) + e.Size(); size >= step.roomFor+roomStep {
		if err := step.findRoom(size); err != nil {
			return s.fail(err)
		}
	}
	if s.trial != nil {
		s.trial.beforeWrite(k)
	}
	step.apply(k, &e)
	step.lane.Add(&e)
	s.noteMade(&e)
	return nil
}

// awaitingLane returns a blocked error unless a lane is free.
func (db *DB) awaitingLane() error {
	if lane := db.seq.TakeLane(); lane != nil {
		db.seq.FreeLane(lane)
		return nil
	}
	if db.claims.laneFreed == nil {
		db.claims.laneFreed = make(chan struct{})
	}
	return blocked(db.claims.laneFreed)
}

func (db *DB) freeLane(lane *sequence.Lane) {
	db.seq.FreeLane(lane)
	if db.claims.laneFreed != nil {
		close(db.claims.laneFreed)
		db.claims.laneFreed = nil
	}
}
