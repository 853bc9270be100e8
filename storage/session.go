package storage

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// Session is one client's use of a Store, for one goroutine at a time.
//
// A batch of commands is any number of Read, Write, Shrink and Scan calls, then
// Commit, and only then the replies. The first call takes the database's lock and
// the rest keep it, so call Unlock before anything slow. A command that only reads
// can hold the lock together with other Sessions; see Share.
type Session struct {
	store   *Store
	db      *DB
	locked  bool         // it has DB.mu to itself
	noWait  bool         // see SetNoWait
	alone   bool         // see SetAlone
	behind  reservations // those that it has waited for; see lineUp
	inStep  bool         // see Atomically
	seen    uint64       // the DB's count of changes when the lock was last released
	wrote   bool         // since the last Commit
	busy    bool         // others have written since this Session last did anything
	lost    error        // writes to an earlier DB of this batch did not reach its log
	change  crdt.Change
	step    step // of Atomically
	written crdt.Frontier
	made    Made
	effort  int // see Effort

	// See slow.go.
	budget    *cache.Budget // points to allowance while the command can be abandoned
	allowance cache.Budget
	worked    int       // since the lock was taken
	drafting  *drafting // nil unless a step is running on a draft, without the lock
	trial     *Trial    // nil unless the Session is that of a Trial

	sharing sharing

	watching map[string]*watch

	// OnSwept, unless it is nil, hears of each key from which Sweep removes what has expired.
	OnSwept func(id crdt.KeyID, swept crdt.Swept, was crdt.Standing)
}

// NewSession returns a Session. It needs no closing, but see Unwatch.
func (s *Store) NewSession() *Session { return &Session{store: s} }

func (s *Session) lock() {
	if s.locked {
		return
	}
	s.Unlock() // a shared hold cannot be turned into a sole one
	s.follow()
	s.db.relock()
	s.locked = true
	s.beginHold()
}

// follow moves the Session, which holds no lock, to the DB that is being served.
func (s *Session) follow() {
	if db := s.store.served.Load(); db != s.db {
		if s.wrote {
			s.lost = errors.Join(s.lost, s.db.writer.commit(s.seen))
		}
		s.db = db
	}
}

// beginHold follows the taking of the lock, in either way.
func (s *Session) beginHold() {
	s.db.checkpoints.pace.batches.Add(1)
	s.effort += NotableEffort
	s.worked, s.busy = 0, s.db.seq.Changes() != s.seen
}

// NotableEffort is the least Effort that can take more than a few microseconds.
const NotableEffort = 32

// Effort is a count that rises with the cells that the Session looks at. It rises by NotableEffort
// whenever the Session takes the lock, which it does after every wait and after all slow work.
func (s *Session) Effort() int { return s.effort }

// SetNoWait says whether calls fail with ErrWouldWait, having done nothing, where they
// would wait for the disk, a reload or a pause. Commit still writes the log, but syncs it only if syncs have been quick.
func (s *Session) SetNoWait(on bool) { s.noWait = on }

// InStep reports whether an atomic step is running.
func (s *Session) InStep() bool { return s.inStep }

// Yield lets other clients in before slow work, unless an atomic step is running. Slow
// work counts as a wait, so a command calls this before it has written anything.
func (s *Session) Yield() error {
	if s.sharing.running {
		return ErrSlow
	}
	if s.noWait && !s.inStep {
		return ErrWouldWait
	}
	s.Unlock()
	return nil
}

// locate sets p to a key's place, once the key is cached and any accepted transfer is joined into it.
func (s *Session) locate(p *cache.Place, id crdt.KeyID) error {
	if s.noWait && !s.inStep && s.db.loader.anySlow(id) {
		return ErrWouldWait
	}
	return s.locateJoined(p, id)
}

// Now returns the time by which keys expire. It stands still until the lock is next released, as for a cold key.
func (s *Session) Now() crdt.Time {
	if s.drafting != nil {
		return s.drafting.now
	}
	if s.sharing.running {
		return s.sharedNow()
	}
	s.lock()
	if s.db.now == 0 {
		s.db.now = crdt.TimeOf(s.store.opts.World.Now())
	}
	return s.db.now
}

// Unlock lets other clients in. It ends the life of any Key that Read returned.
func (s *Session) Unlock() {
	if s.locked && !s.inStep {
		s.leaveLines()
		s.seen, s.locked = s.db.seq.Changes(), false
		s.db.mu.Unlock()
	} else if s.sharing.holds {
		s.endShare()
	}
}

// Commit unlocks, and returns once the log holds all that the Session wrote or
// saw. It fails only if the Session wrote; the outcome of those writes is then unknown.
func (s *Session) Commit() error {
	s.Unlock()
	if s.db == nil {
		return nil
	}
	if s.wrote && s.busy && !s.noWait {
		runtime.Gosched() // other clients that are ready go first, and one write then logs them all
	}
	var err error
	switch {
	case !s.wrote:
		_ = s.db.writer.commit(s.seen) // the writers of what it saw hear of a failure
	case s.MustSync():
		err = s.db.writer.commitDurably(s.seen)
	default:
		err = s.db.writer.commit(s.seen)
	}
	if s.lost != nil {
		err = s.lost
	}
	// An idle client must not keep a flushed database in memory.
	s.db, s.wrote, s.lost = nil, false, nil
	return err
}

// MustSync reports whether Commit will wait for the disk to sync.
func (s *Session) MustSync() bool { return s.wrote && s.store.opts.FsyncAlways }

// Written returns a frontier that covers the Session's writes so far.
func (s *Session) Written() crdt.Frontier { return s.written.Clone() }

// CountAsWritten adds to Written what another node has written for this Session's client.
func (s *Session) CountAsWritten(f crdt.Frontier) { s.written.Join(f) }

// Made says how far a Session's own mutations have come. Those of one command or step are consecutive.
type Made struct {
	Count uint64 // it only rises, also past a rollback
	Last  crdt.Dot
}

// Made returns the Session's mutations so far.
func (s *Session) Made() Made { return s.made }

func (s *Session) noteMade(e *crdt.Edit) {
	s.made = Made{s.made.Count + e.Count, crdt.Dot{Origin: e.First.Origin, Seq: e.First.Seq + e.Count - 1}}
}

// Seen returns all that the Session can have seen so far. It leaves the Session locked.
func (s *Session) Seen() crdt.Frontier {
	s.lock()
	seen := crdt.Frontier{Epoch: s.db.epoch, Vector: s.db.seq.Vector().Clone()}
	seen.Vector.Advance(s.db.seq.LastDot())
	if s.db.merge != nil {
		seen.Vector.Join(s.db.merge.vector)
	}
	return seen
}

// retry waits out a replaced database or a claim, and returns any other error.
func (s *Session) retry(err error) error {
	if obstacle, ok := errors.AsType[blocked](err); ok && !s.inStep {
		if s.noWait {
			return ErrWouldWait
		}
		s.lineUp(obstacle)
		err = s.db.awaitClaim(err)
	}
	if s.inStep || !errors.Is(err, ErrEnded) {
		return s.fail(err)
	}
	if err := s.await(s.db.replaced); err != nil {
		return err
	}
	if s.store.DB() == s.db {
		return ErrClosed
	}
	return nil
}

func (s *Session) await(event <-chan struct{}) error {
	s.Unlock()
	if s.noWait {
		return ErrWouldWait
	}
	select {
	case <-event:
		return nil
	case <-time.After(patience):
		return ErrLoading
	}
}

// WarmBatch is the most keys that Warm takes.
const WarmBatch = cache.WarmBatch

// Warm says that these keys are about to be used. It changes nothing but speed. If the Session may wait, it reads the cold ones from the disk.
func (s *Session) Warm(space crdt.Space, names [][]byte) {
	mayLoad, cold := !s.noWait && !s.inStep && s.trial == nil, false
	s.withCache(func(c *cache.Cache) {
		c.Warm(space, names)
		cold = mayLoad && !c.Complete() && slices.ContainsFunc(names, func(name []byte) bool { return c.Find(crdt.KeyID{Space: space, Name: name}).Cold })
	})
	if cold {
		s.lock()
		s.db.loader.loadAhead(space, names)
	}
}

// WarmElements is Warm for the elements of one collection, and for scores that they are about to get.
func (s *Session) WarmElements(id crdt.KeyID, names [][]byte, scores []float64) {
	s.withCache(func(c *cache.Cache) { c.WarmElements(id, names, scores) })
}

// withCache lets warm read the cache. A Session that does not hold the lock shares it
// meanwhile, so that even writers wait for memory side by side.
func (s *Session) withCache(warm func(*cache.Cache)) {
	switch {
	case s.store == nil || s.drafting != nil:
	case s.locked || s.sharing.holds:
		warm(s.db.cache)
	default:
		db := s.store.served.Load()
		db.mu.RLock()
		defer db.mu.RUnlock()
		warm(db.cache)
	}
}

// Read returns a key, which is empty if it is unset. The caller does not change
// it, and may use it until the Session's next call. Outside Briefly and an atomic step,
// it asks a large key only what needs no page, such as its standing.
func (s *Session) Read(id crdt.KeyID) (*crdt.Key, error) {
	if s.drafting != nil {
		return s.drafted(id).key, nil
	}
	if s.sharing.running {
		return s.peek(id)
	}
	if s.inStep && s.step.openEnded {
		_ = s.meet(id, false) // only a write can fail there
	}
	for {
		s.lock()
		var p cache.Place
		err := s.locate(&p, id)
		if err == nil {
			return s.db.cache.KeyWithin(&p, s.budget), nil
		}
		err = s.retry(err)
		if err != nil {
			return nil, err
		}
	}
}
