package storage

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// share runs read on a key through Share, and reports whether that was enough.
func (f *fixture) share(s *Session, id crdt.KeyID, read func(*crdt.Key)) (done bool) {
	f.t.Helper()
	done, err := s.Share(func() error {
		k, err := s.Read(id)
		if err == nil {
			read(k)
		}
		return err
	})
	f.check(err)
	return done
}

func TestTwoReadersHoldTheLockAtOnceAndAWriterWaitsForBoth(t *testing.T) {
	f := start(t, false, 1<<20)
	f.set("k", "v")
	first, second, id := f.NewSession(), f.NewSession(), key(crdt.MVReg, "k")
	var inner bool
	outer := f.share(first, id, func(k *crdt.Key) {
		inner = f.share(second, key(crdt.MVReg, "other"), func(*crdt.Key) {})
		if got := crdt.MVRegGet(k); len(got) != 1 || string(got[0]) != "v" {
			t.Errorf("after another Session's read, the key holds %q", got)
		}
	})
	if !outer || !inner {
		t.Fatalf("shared: %t and %t", outer, inner)
	}
	for _, s := range []*Session{first, second} {
		if f.DB().mu.TryLock() {
			t.Fatal("a writer got the lock beside a reader")
		}
		s.Unlock()
	}
	f.set("k", "later")
}

func TestACommandThatNeedsMoreThanASharedLockIsHandedBack(t *testing.T) {
	f := start(t, true, 16<<10)
	f.setMany(2000)
	f.checkpoint()
	f.setMany(1)
	s, id := f.session, key(crdt.MVReg, "key0")
	for name, need := range map[string]func(){
		"a write":        func() { _ = s.Write(id, func(*crdt.Key, *crdt.Change) error { return nil }) },
		"to let go":      s.Unlock,
		"too much work":  func() { s.Spend(f.opts.World.Work + 1) },
		"the whole view": func() { s.Seen() },
	} {
		if f.share(s, id, func(*crdt.Key) { need() }) {
			t.Errorf("a command that needs %s was shared", name)
		}
		f.expect("key0", "value")
	}
	cold := 0
	for i := range 2000 {
		name := fmt.Sprint("key", i)
		shared := f.share(s, key(crdt.MVReg, name), func(k *crdt.Key) {
			if k.Empty() {
				t.Errorf("%s reads as unset", name)
			}
		})
		if !shared {
			cold++
		}
		f.expect(name, "value")
	}
	if cold == 0 {
		t.Error("no key was cold")
	}
}

// With the race detector, this also shows that readers write to nothing that they share.
func TestSharedReadersSeeWholeStepsOfSmallAndLargeKeys(t *testing.T) {
	const members, rounds = 500, 300
	f := start(t, false, 64<<20)
	small, large := key(crdt.GCount, "total"), key(crdt.Redis, "scores")
	raiseAll := func(s *Session, score int) error {
		return s.Atomically(Intent{AnyKey: true, Writes: true}, func() error {
			err := s.Write(small, func(k *crdt.Key, c *crdt.Change) error { crdt.GCountInc(k, c, 1); return nil })
			for i := 0; i < members && err == nil; i += 1 + 9*min(score-1, 1) {
				err = s.Write(large, func(k *crdt.Key, c *crdt.Change) error {
					new(crdt.Open(k, 1)).SetScore(c, []byte(strconv.Itoa(i)), float64(score))
					return nil
				})
			}
			return err
		})
	}
	f.check(errors.Join(raiseAll(f.session, 1), f.session.Commit()))
	var readers sync.WaitGroup
	for r := range 3 {
		readers.Go(func() {
			s, name := f.NewSession(), []byte(strconv.Itoa(100*r))
			for total := uint64(0); total < rounds && !t.Failed(); s.Unlock() {
				s.WarmElements(large, [][]byte{name}, []float64{1})
				done, err := s.Share(func() error {
					k, err := s.Read(small)
					total = crdt.GCountGet(k)
					k, largeErr := s.Read(large)
					o := crdt.Open(k, 1)
					if score, _ := o.Score(name); score != float64(total) || o.Ranking().Len() != members {
						t.Errorf("the score is %v of %d members after %d steps", score, o.Ranking().Len(), total)
					}
					return errors.Join(err, largeErr)
				})
				if !done || err != nil {
					t.Errorf("shared: %t, %v", done, err)
				}
			}
		})
	}
	for score := 2; score <= rounds; score++ {
		f.check(errors.Join(raiseAll(f.session, score), f.session.Commit()))
	}
	readers.Wait()
}

func TestAMemberIsAddedAgainOnceAnotherCouldHaveSeenIt(t *testing.T) {
	for name, expose := range map[string]func(*fixture){
		"a peer's link": func(f *fixture) { f.DB().Tail() },
		"a transfer":    func(f *fixture) { f.snapshot().Close() },
		"a stream":      func(f *fixture) { f.Follower().Read(new(crdt.Frontier)) },
		"a restart":     (*fixture).restart,
	} {
		f := start(t, true, 1<<20)
		addWrites := func() bool {
			before := f.DB().Vector()
			f.command(key(crdt.Redis, "s"), func(k *crdt.Key, c *crdt.Change) { new(crdt.Open(k, 1)).AddMember(c, []byte("m")) })
			return !before.Covers(f.DB().Vector())
		}
		if !addWrites() || addWrites() {
			t.Fatal("a member that nobody else has seen was not written exactly once")
		}
		expose(f)
		if !addWrites() {
			t.Errorf("after %s, adding a member again left nothing to win over a removal", name)
		}
	}
}
