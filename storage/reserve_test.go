package storage

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// reserve reserves a Redis key until the first frame of the origin 7.
func (f *fixture) reserve(id uint64, name string) (made crdt.Frontier, busy <-chan struct{}) {
	return f.DB().Reserve(Reservation{ID: id, Epoch: f.DB().Epoch(), Until: crdt.Dot{Origin: 7, Seq: 1}, Keys: KeySet{keySum(key(crdt.Redis, name))}})
}

func pushing(k *crdt.Key, c *crdt.Change) {
	new(crdt.Open(k, 1)).Push(c, crdt.Right, [][]byte{[]byte("element")})
}

func deleting(k *crdt.Key, c *crdt.Change) { crdt.Delete(k, c, crdt.Redis) }

func (f *fixture) tryToPush(name string) *Trial {
	f.t.Helper()
	id := key(crdt.Redis, name)
	trial, err := f.DB().Try(7, Intent{Keys: []crdt.KeyID{id}})
	f.check(err)
	f.check(runCommand(trial.Session(), id, pushing))
	return trial
}

func TestAReservationHoldsUpItsKeysUntilItsFrameIsApplied(t *testing.T) {
	f := start(t, false, 1<<20)
	id := key(crdt.Redis, "reserved")
	f.write(id, pushing)
	trial := f.tryToPush("reserved")
	defer trial.Close()
	if made, _ := f.reserve(1, "reserved"); !made.Covers(f.session.Written()) {
		t.Errorf("the grant names %v, and the node has written %v", made, f.session.Written())
	}

	f.session.SetNoWait(true)
	step := func(command func(*crdt.Key, *crdt.Change)) error {
		defer f.session.Unlock()
		return f.session.Atomically(Intent{Keys: []crdt.KeyID{id}, Writes: true}, func() error { return runCommand(f.session, id, command) })
	}
	for what, err := range map[string]error{"a write": f.try(id, deleting), "a step": step(pushing)} {
		if !errors.Is(err, ErrWouldWait) {
			t.Errorf("%s of a reserved key got %v", what, err)
		}
	}
	f.check(f.try(key(crdt.Redis, "other"), pushing))

	frame := trial.Frame()
	frame.Deps = trial.Seen()
	_, err := f.DB().Apply(&frame, frame.Append(nil))
	f.check(errors.Join(err, f.try(id, deleting)))
}

func TestAReservationOvertakesASlowWriteOfItsKey(t *testing.T) {
	f := start(t, false, 1<<20)
	id, runs := key(crdt.Redis, "k"), 0
	f.session.SetNoWait(true)
	err := f.session.Slowly(Intent{Keys: []crdt.KeyID{id}, Writes: true}, func() error {
		runs++
		f.reserve(1, "k")
		return runCommand(f.session, id, pushing)
	})
	f.session.Unlock()
	if !errors.Is(err, ErrWouldWait) || runs != 1 {
		t.Errorf("the step ran %d times, and got %v", runs, err)
	}
}

func (f *fixture) awaitWriterBehind(place **reservation) {
	f.t.Helper()
	db := f.DB()
	for waiters, deadline := 0, time.Now().Add(time.Minute); waiters == 0; runtime.Gosched() {
		if time.Now().After(deadline) {
			f.t.Fatal("the writer does not wait")
		}
		db.mu.Lock()
		waiters = (*place).waiters
		db.mu.Unlock()
	}
}

func TestASlowWriterThatHasWaitedDoesNotHoldUpTheNextReservation(t *testing.T) {
	f := start(t, false, 1<<20)
	id := key(crdt.Redis, "k")
	f.reserve(1, "k")
	written := make(chan error, 1)
	go func() {
		s := f.NewSession()
		err := s.Slowly(Intent{Keys: []crdt.KeyID{id}, Writes: true}, func() error {
			if _, busy := f.reserve(2, "other"); busy != nil {
				return errors.New("the next reservation waits for the step")
			}
			return runCommand(s, id, pushing)
		})
		written <- errors.Join(err, s.Commit())
	}()
	f.awaitWriterBehind(&f.DB().reservations.forTrial)
	f.DB().Unreserve(1)
	f.check(<-written)
}

func TestAWriterThatHasWaitedGoesBeforeTheNextReservation(t *testing.T) {
	f := start(t, false, 1<<20)
	db, id := f.DB(), key(crdt.Redis, "k")
	f.reserve(1, "k")
	written := make(chan error, 1)
	go func() {
		s := f.NewSession()
		written <- errors.Join(runCommand(s, id, pushing), s.Commit())
	}()
	f.awaitWriterBehind(&f.DB().reservations.forTrial)
	_, busy := f.reserve(2, "k")
	if busy == nil || isClosed(busy) || db.Unreserve(2) || !db.Unreserve(1) {
		t.Fatal("the second reservation has displaced the first")
	}
	<-busy
	if made, busy := f.reserve(2, "k"); busy != nil || len(made.Vector) == 0 {
		t.Errorf("the second grant names the writes %v, and is busy: %t", made, busy != nil)
	}
	f.check(<-written)
}

func TestATrialIsOvertakenOnlyByAChangeOfItsKeys(t *testing.T) {
	f := start(t, false, 1<<20)
	id := key(crdt.Redis, "k")
	f.write(id, pushing)
	trial := f.tryToPush("k")
	defer trial.Close()
	keys := trial.Keys(func(int) bool { return true })
	f.write(key(crdt.Redis, "other"), pushing)
	f.write(key(crdt.Redis, "other"), deleting)
	if trial.Overtaken(keys) {
		t.Error("a write to another key has overtaken the Trial")
	}
	f.write(id, pushing)
	if !trial.Overtaken(keys) {
		t.Error("a push has not overtaken the Trial")
	}
}

func TestATurnsReservationStandsBesideATrialsUntilItIsEnded(t *testing.T) {
	f := start(t, false, 1<<20)
	db, id := f.DB(), key(crdt.Redis, "k")
	f.reserve(1, "k")
	if _, busy := db.Reserve(Reservation{ID: 2, Epoch: db.Epoch(), Keys: KeySet{keySum(id)}, ForTurn: true}); busy != nil {
		t.Fatal("it waits for the Trial's")
	}
	f.session.SetNoWait(true)
	db.Unreserve(1)
	if err := f.try(id, pushing); !errors.Is(err, ErrWouldWait) {
		t.Errorf("a write of its key got %v", err)
	}
	db.Unreserve(2)
	f.check(f.try(id, pushing))
}

func TestAWriterIsNotHandedBackAndForthBetweenTurnsAndTrials(t *testing.T) {
	f := start(t, false, 1<<20)
	db, id := f.DB(), key(crdt.Redis, "k")
	reserveForTurn := func(turn uint64) (busy <-chan struct{}) {
		_, busy = db.Reserve(Reservation{ID: turn, Epoch: db.Epoch(), Keys: KeySet{keySum(id)}, ForTurn: true})
		return busy
	}
	reserveForTurn(1)
	written := make(chan error, 1)
	go func() {
		s := f.NewSession()
		written <- errors.Join(runCommand(s, id, pushing), s.Commit())
	}()
	f.awaitWriterBehind(&db.reservations.forTurn)
	f.reserve(2, "k")
	db.Unreserve(1)
	f.awaitWriterBehind(&db.reservations.forTrial)
	if reserveForTurn(3) == nil {
		t.Fatal("the next turn has gone ahead of the writer")
	}
	db.Unreserve(2)
	f.check(<-written)
}
