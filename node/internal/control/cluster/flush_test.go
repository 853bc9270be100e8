package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

func wantEpoch(t *testing.T, epoch uint64, nodes ...*testNode) {
	t.Helper()
	for _, n := range nodes {
		if data, view := n.store.Epoch(), n.View().Epoch; data != epoch || view != epoch {
			t.Fatalf("%s: data in epoch %d, view in %d, want %d", n.name, data, view, epoch)
		}
	}
}

func TestFlushHasSwitchedEveryMemberWhenItReturns(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 4)
	for round := range 20 {
		changed := nodes[0].View().Changed
		result, err := nodes[round%4].flush(false)
		must(t, err)
		wantNames(t, "confirmed", result.Confirmed, "a", "b", "c", "d")
		wantEpoch(t, uint64(round+1), nodes...)
		<-changed
	}
}

func TestMembersSwitchWhileTheLeaderDoesAndTheFlushWaitsForIt(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	for round, through := range nodes[:2] {
		epoch, leader := uint64(round+1), nodes[0].store
		leader.slow.Lock()
		release := sync.OnceFunc(leader.slow.Unlock)
		defer release()
		leaderEpoch := make(chan uint64, 1)
		go func() {
			if _, err := through.flush(false); err != nil {
				t.Error(err)
			}
			leaderEpoch <- leader.Epoch()
		}()
		eventually(t, "the others have switched", func() bool { return nodes[1].store.Epoch() == epoch && nodes[2].store.Epoch() == epoch })
		release()
		if got := <-leaderEpoch; got != epoch {
			t.Fatalf("the flush to epoch %d returned with the leader in %d", epoch, got)
		}
	}
}

func TestFlushRetryAppliesOnce(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	for _, n := range nodes {
		_, err := n.Flush(t.Context(), admin.Caller{RequestID: "once"}, FlushOrder{})
		must(t, err)
	}
	wantEpoch(t, 1, nodes...)
}

func TestFlushEmptiesDataThatIsAheadOfTheControlState(t *testing.T) {
	t.Parallel()
	a := startCluster(t, 1)[0]
	a.close()
	a.store.epoch, a.store.keys = 5, 1
	_, err := a.start().flush(false)
	must(t, err)
	wantEpoch(t, 6, a)
}

func TestFlushRefusals(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	a, b, c := nodes[0], nodes[1], nodes[2]
	c.close()
	_, err := b.flush(false)
	wantRefusal(t, err, admin.Unavailable, "cannot reach c")

	noFlush(&c.cfg)
	c.start()
	_, err = b.flush(true)
	wantRefusal(t, err, admin.NotAllowed, "missing on c")
	settle(t, nodes...)
	c.close()
	_, err = b.flush(true)
	wantRefusal(t, err, admin.NotAllowed, "missing on c")
	wantEpoch(t, 0, nodes...)

	c.cfg.AllowFlush = true
	c.store.broken = errors.New("no disk")
	c.start()
	_, err = b.flush(false)
	wantRefusal(t, err, admin.Unconfirmed, "not confirmed by c")
	c.awaitRefusal(admin.Fenced, "no disk")
	c.store.with(func(d *fakeData) { d.broken = nil })
	eventually(t, "c applies the flush", func() bool { return c.View().Refusal == nil })

	b.close()
	c.close()
	_, err = a.flush(true)
	wantRefusal(t, err, admin.Unavailable, "no quorum without b, c")
	wantEpoch(t, 1, nodes...)
}

func TestFenceIsDurableUntilTheNodeOptsIn(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	a, b, c := nodes[0], nodes[1], nodes[2]
	a.store.put(9)
	a.close()
	result, err := b.flush(true)
	must(t, err)
	wantNames(t, "unconfirmed", result.Unconfirmed, "a")

	noFlush(&a.cfg)
	a.start().awaitRefusal(admin.Fenced, "--allow-flush")
	b.awaitProblem("a is fenced")
	for _, n := range []*testNode{a, b, c} {
		n.close()
	}
	if a.start().View().Refusal == nil || a.store.Keys() != 9 {
		t.Fatal("the fence did not survive a restart without peers")
	}
	a.close()
	a.cfg.AllowFlush = true
	if a.start().View().Refusal != nil || a.store.Keys() != 0 {
		t.Fatal("--allow-flush did not lift the fence")
	}
}

func TestLateJoinerAndRestartAfterTheLogIsTruncated(t *testing.T) {
	t.Parallel()
	const flushes = 1100
	a := newNode(t, "a", inMemory).start()
	for range flushes {
		_, err := a.flush(false)
		must(t, err)
	}
	eventually(t, "the log is truncated", func() bool { return a.raft.Load().Compacted() })
	b := newNode(t, "b", seededBy(a)).start()
	settle(t, a, b)
	a.close()
	b.store.put(1)
	b.close()
	settle(t, b.start())
	wantEpoch(t, flushes, b)
	history, err := b.History(t.Context())
	must(t, err)
	if len(history.Events) != raftfsm.MaxEventsPerAction+1 || b.store.Keys() != 1 {
		t.Fatalf("%d events and %d keys", len(history.Events), b.store.Keys())
	}
}

func BenchmarkFlush(b *testing.B) {
	c, err := Open(Config{Addr: "127.0.0.1:0", AllowFlush: true, Data: &fakeData{}})
	if err == nil {
		b.Cleanup(func() { _ = c.Close() })
		err = c.Start()
	}
	for err == nil && b.Loop() {
		_, err = c.Flush(b.Context(), tester, FlushOrder{})
	}
	if err != nil {
		b.Fatal(err)
	}
}

// A move to another cluster that fails halfway leaves the data in that cluster's epoch.
func TestFlushEmptiesDataThatWentAheadWhileRunning(t *testing.T) {
	t.Parallel()
	a := startCluster(t, 1)[0]
	a.store.with(func(d *fakeData) { d.epoch, d.keys = 5, 1 })
	_, err := a.flush(false)
	must(t, err)
	wantEpoch(t, 6, a)
}

func TestMirrorDoesNotTakeAnAbsentMemberForEmpty(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, noFlush)
	nodes[2].store.put(5)
	nodes[2].close()
	_, err := nodes[0].Mirror(t.Context(), tester, raftfsm.Tag{Name: "default"})
	wantRefusal(t, err, admin.Unavailable, "cannot reach c")
	wantEpoch(t, 0, nodes...)
}

func TestSpreadConfirmsOnlyWhatAMemberHasSaved(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 2)
	a, b := nodes[0], nodes[1]
	obstacle := filepath.Join(b.cfg.Dir, recordName+".new")
	must(t, os.MkdirAll(filepath.Join(obstacle, "full"), 0o700))
	newNode(t, "c", seededBy(a)).start()
	eventually(t, "c has joined", func() bool { return len(a.status().Members) == 3 })
	if missing := a.Spread(t.Context()); !slices.Contains(missing, "b") {
		t.Fatalf("b confirmed a state that it could not save; missing: %v", missing)
	}
	must(t, os.RemoveAll(obstacle))
	eventually(t, "b confirms", func() bool { return len(a.Spread(t.Context())) == 0 })
}
