package storage

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

func TestMain(m *testing.M) {
	// Badger leaves these two behind when it refuses to open, after which a node exits.
	// A store that was opened and not closed still shows by its other goroutines.
	goleak.VerifyTestMain(m,
		goleak.IgnoreTopFunction("github.com/dgraph-io/badger/v4.(*DB).monitorCache"),
		goleak.IgnoreTopFunction("github.com/dgraph-io/ristretto/v2/z.(*AllocatorPool).freeupAllocators"))
}

func (f *fixture) advance(epoch uint64, onlyIfEmpty bool) bool {
	f.t.Helper()
	ok, err := f.Advance(epoch, onlyIfEmpty)
	f.check(err)
	return ok
}

func TestAnEpochIsASeparateDatabase(t *testing.T) {
	f := start(t, true, 1<<30)
	f.set("old", "1")
	f.checkpoint()
	old, snapshot := f.DB(), f.snapshot()
	defer snapshot.Close()
	if f.advance(1, true) {
		t.Fatal("dropped keys without consent")
	}
	f.advance(1, false)
	if err := snapshot.Each(contents{}.put); !errors.Is(err, ErrEnded) {
		t.Errorf("a snapshot of the old epoch gave %v", err)
	}
	f.expect("old", "")
	f.set("new", "2")
	f.advance(1, false) // a replayed entry
	f.check(f.Tidy())
	if _, err := os.Stat(old.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the old epoch's files: %v", err)
	}
	f.restart()
	f.expect("new", "2")
	if f.DB().Epoch() != 1 || f.DB().Origin() == old.Origin() {
		t.Errorf("epoch %d, origin %v after %v", f.DB().Epoch(), f.DB().Origin(), old.Origin())
	}
}

func TestDiscardGoesBackOnlyWhenEmpty(t *testing.T) {
	f := start(t, true, 1<<30)
	f.advance(5, false)
	f.set("k", "v")
	if ok, err := f.Discard(2); ok || err != nil {
		t.Fatalf("with a key: %v, %v", ok, err)
	}
	f.remove(key(crdt.MVReg, "k"))
	if ok, err := f.Discard(2); !ok || err != nil {
		t.Fatalf("empty: %v, %v", ok, err)
	}
	f.restart()
	if f.DB().Epoch() != 2 || len(f.DB().Vector()) != 0 {
		t.Errorf("epoch %d, vector %v", f.DB().Epoch(), f.DB().Vector())
	}
}

func TestLogIsKeptForPeersWithinRetention(t *testing.T) {
	f := start(t, true, 1<<30)
	reaches := func() bool { return f.DB().Tail().Rewind(nil) }
	grow := func(rounds int) {
		for range rounds {
			f.set("k", string(make([]byte, 140<<10)))
			f.check(f.Tidy())
		}
		f.checkpoint()
		f.check(f.Tidy())
	}
	f.DB().Retain([]crdt.Vector{nil})
	grow(5)
	if !reaches() {
		t.Fatal("trimmed what a peer lacks")
	}
	held := f.DB().Tail()
	held.Hold(nil)
	grow(10)
	if !reaches() {
		t.Fatal("trimmed what a transfer holds")
	}
	held.Close()
	grow(0)
	if reaches() || f.DB().Stats().LogBytes > f.opts.LogRetention {
		t.Fatalf("kept %d bytes for an absent peer", f.DB().Stats().LogBytes)
	}
	f.DB().Retain([]crdt.Vector{f.DB().Vector()})
	grow(0)
	if f.DB().Stats().LogBytes > 1000 {
		t.Fatalf("kept %d bytes that nobody lacks", f.DB().Stats().LogBytes)
	}
}

// This runs the real background work, beside writers, snapshots and reloads.
func TestConcurrentWritersLoseNothing(t *testing.T) {
	const writers, rounds, keys = 8, 1500, 3000
	s, err := Open(Options{Dir: t.TempDir(), CacheSize: 128 << 10, LogRetention: 64 << 10, MinFreeDisk: 1})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Store: s, t: t}
	defer func() { f.check(s.Close()) }()
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			session := s.NewSession()
			for i := range rounds {
				err := session.Write(key(crdt.GCount, fmt.Sprint((i*7+w*401)%keys)), func(k *crdt.Key, c *crdt.Change) error {
					crdt.GCountInc(k, c, 1)
					return nil
				})
				err = errors.Join(err, session.Commit())
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	total := func() (sum, dots uint64) {
		snapshot := f.snapshot()
		defer snapshot.Close()
		f.check(snapshot.ReadAt(nil, func(_ crdt.KeyID, k *crdt.Key) error { sum += crdt.GCountGet(k); return nil }))
		for _, d := range snapshot.Vector {
			dots += d.Seq
		}
		return sum, dots
	}
	for range 5 {
		if sum, dots := total(); sum != dots {
			t.Errorf("a snapshot of %d increments sums to %d", dots, sum)
		}
		f.check(s.Reload())
	}
	running.Wait()
	if sum, _ := total(); sum != writers*rounds {
		t.Errorf("got %d, want %d", sum, writers*rounds)
	}
}

// A node that is about to drop its memory must take no write, in any epoch.
func TestAPauseOutlastsAFlush(t *testing.T) {
	f := start(t, false, 1<<30)
	resume := f.Pause()
	f.advance(1, false)
	if err := f.try(key(crdt.GCount, "k"), func(k *crdt.Key, c *crdt.Change) { crdt.GCountInc(k, c, 1) }); !errors.Is(err, ErrLoading) {
		t.Errorf("a write during the pause: %v", err)
	}
	resume()
	f.set("k", "v")
}

func TestUnreadableDataDoesNotCountAsEmpty(t *testing.T) {
	f := start(t, true, 1<<20)
	f.set("k", "v")
	f.checkpoint()
	open := f.opts.World.OpenRows
	f.opts.World.OpenRows = func(string) (kv.Store, error) { return nil, syscall.EMFILE }
	if f.Reload() == nil {
		t.Fatal("the reload did not fail")
	}
	if discarded, _ := f.Discard(1); discarded || f.advance(1, true) {
		t.Fatal("keys that could not be counted were dropped")
	}
	f.opts.World.OpenRows = open
	f.check(f.Reload())
	f.expect("k", "v")
}

func TestALogPastRetentionCallsForTheCheckpointThatFreesIt(t *testing.T) {
	f := start(t, true, 1<<30)
	f.DB().Retain(nil)
	f.set("k", string(make([]byte, 2*f.opts.LogRetention)))
	f.checkpoint()
	f.set("k", "a little more in the same segment")
	f.check(f.Tidy())
	if !f.DB().checkpoints.due() {
		t.Errorf("no checkpoint is due with %d bytes of log", f.DB().Stats().LogBytes)
	}
}

// The control plane's pings ask for this, and must not wait for a long command.
func TestCountingKeysTakesNoLock(t *testing.T) {
	f := start(t, false, 1<<30)
	f.setMany(3)
	_, err := f.session.Read(key(crdt.MVReg, "key0"))
	defer f.session.Unlock()
	f.check(err)
	if f.DB().Keys() != 3 {
		t.Errorf("got %d", f.DB().Keys())
	}
}
