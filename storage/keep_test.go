package storage

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

func (f *fixture) cursor() crdt.Frontier { c, _ := f.DB().Stamp(); return c }

// churn writes n values of 10 KB, and lets the upkeep trim all that it may.
func (f *fixture) churn(n int) {
	f.t.Helper()
	for i := range n {
		f.set("churn", fmt.Sprint(i, strings.Repeat("x", 10_000)))
		f.check(f.Tidy())
	}
	f.checkpoint()
	f.check(f.Tidy())
}

// follow reads until there are no more frames, and returns how many mutations there were.
func (f *fixture) follow(c *crdt.Frontier) (mutations uint64, last Reading) {
	f.t.Helper()
	for follower := f.Follower(); ; {
		last = follower.Read(c)
		if last.Reach != More {
			return mutations, last
		}
		for r := codec.NewReader(last.Frames); r.More(); {
			frame, err := crdt.DecodeFrame(r.Bytes())
			f.check(err)
			mutations += frame.Count
		}
	}
}

func (f *fixture) expectFollow(c crdt.Frontier, mutations uint64, reach Reach) Reading {
	f.t.Helper()
	c.Vector = c.Vector.Clone()
	got, last := f.follow(&c)
	if got != mutations || last.Reach != reach {
		f.t.Fatalf("read %d mutations and then reach %d, want %d and %d", got, last.Reach, mutations, reach)
	}
	return last
}

func (f *fixture) flush() {
	f.t.Helper()
	_, err := f.Advance(f.DB().Epoch()+1, false)
	f.check(err)
	f.check(f.Tidy())
}

func TestAStreamKeepsTheLogPastRetentionUntilItLetsGo(t *testing.T) {
	for _, disk := range []bool{true, false} {
		f := start(t, disk, 64<<20)
		f.DB().Retain(nil)
		f.churn(10)
		from := f.cursor()
		f.Keep([]crdt.Frontier{from})
		f.churn(300)
		f.expectFollow(from, 300, CaughtUp)
		if got := f.Gauge().Backlog(from); got < 3_000_000 || got > 3_100_000 {
			t.Errorf("the backlog of 300 values of 10 KB is %d bytes", got)
		}
		if got := f.Gauge().Backlog(f.cursor()); got != 0 {
			t.Errorf("the backlog of a reader that has everything is %d bytes", got)
		}
		f.Keep(nil)
		f.check(f.Tidy())
		f.checkpoint()
		f.check(f.Tidy())
		if got := f.DB().Stats().LogBytes; got > 1000 {
			t.Errorf("%d bytes of log are left", got)
		}
		f.expectFollow(from, 0, Broken)
	}
}

func TestAGaugeFollowsItsCursorExactlyAfterARestart(t *testing.T) {
	f := start(t, true, 64<<20)
	f.opts.LogRetention, f.opts.AwaitKeep = 256<<20, true
	f.restart()
	var cursors []crdt.Frontier
	for range 5 {
		cursors = append(cursors, f.cursor())
		f.churn(10)
	}
	f.restart()
	gauge := f.Gauge()
	for i, c := range cursors {
		for range 2 {
			if got, want := gauge.Backlog(c)/100_000, int64(len(cursors)-i); got != want {
				t.Errorf("cursor %d lacks %d times 100 KB, want %d", i, got, want)
			}
		}
	}
}

func TestAFlushedEpochStaysUntilItIsRead(t *testing.T) {
	f := start(t, true, 64<<20)
	f.opts.AwaitKeep = true
	from := f.cursor()
	f.Keep([]crdt.Frontier{from})
	f.churn(50)
	_, before := f.DB().Stamp()
	f.flush()
	f.flush()
	f.set("new", "1")
	for _, restart := range []func(){func() {}, f.restart, func() { f.kill(); f.check(f.open()) }} {
		restart()
		f.check(f.Tidy()) // before the streams are known, nothing may go
		f.Keep([]crdt.Frontier{from})
		f.check(f.Tidy())
		first, second := f.expectFollow(from, 50, Finished), f.expectFollow(crdt.Frontier{Epoch: 1}, 0, Finished)
		if first.Time <= before || second.Time <= first.Time {
			t.Errorf("the flushes are at %d and %d, after a write at %d", first.Time, second.Time, before)
		}
		f.expectFollow(crdt.Frontier{Epoch: 2}, 1, CaughtUp)
		f.expectFollow(crdt.Frontier{Epoch: 3}, 0, NotYet)
		if names, _ := os.ReadDir(epochDir(f.opts.Dir, 0)); len(names) != 2 || names[0].Name() != droppedName {
			t.Errorf("the old epoch holds %v, want only its log and the mark that it is not kept", names)
		}
		if got := f.Gauge().Backlog(from); got < 500_000 {
			t.Errorf("the backlog is %d bytes", got)
		}
	}
	f.Keep([]crdt.Frontier{{Epoch: 2}})
	f.check(f.Tidy())
	f.expectFollow(from, 0, Absent)
	if dirs, _ := filepath.Glob(filepath.Join(dataDir(f.opts.Dir), "epoch-*")); len(dirs) != 1 {
		t.Errorf("%v are left", dirs)
	}
}

func TestAFollowerNeverPassesOverATransfer(t *testing.T) {
	sender, f := start(t, false, 64<<20), start(t, true, 64<<20)
	f.opts.AwaitKeep = true
	from := f.cursor()
	f.Keep([]crdt.Frontier{from})
	f.set("own", "1")
	sender.set("theirs", "1")
	f.accept(sender)
	f.merge(toTheEnd)
	f.expectFollow(from, 1, Broken)
	f.set("own", "2")
	f.expectFollow(from, 1, Broken)
	f.expectFollow(crdt.Frontier{Vector: sender.DB().Vector()}, 2, CaughtUp)
	f.flush()
	f.restart()
	f.Keep([]crdt.Frontier{from})
	f.expectFollow(from, 1, Broken)
	f.expectFollow(crdt.Frontier{Vector: sender.DB().Vector()}, 2, Finished)
}

func TestAReadingSaysWhetherItsFramesAreSynced(t *testing.T) {
	for _, disk := range []bool{true, false} {
		f := start(t, disk, 64<<20)
		c, follower := f.cursor(), f.Follower()
		f.Keep([]crdt.Frontier{c.Clone()})
		expect := func(when string, synced bool) {
			t.Helper()
			if got := follower.Read(&c); got.Reach != More || got.Synced != (synced && disk) {
				t.Errorf("with disk %v, %s: the reach is %d and Synced is %v", disk, when, got.Reach, got.Synced)
			}
		}
		f.set("a", "1")
		expect("before a sync", false)
		f.set("b", strings.Repeat("x", FollowBatch))
		f.check(f.DB().Sync())
		f.set("c", "1")
		expect("for a full batch that a sync has passed", true)
		expect("for the write after that sync", false)
		f.set("d", "1")
		f.check(f.DB().Sync())
		f.set("e", "1")
		expect("for a batch of which a part is synced", false)
		f.flush()
		c = f.cursor()
		f.set("f", "1")
		expect("at a position of the next epoch that the last had synced", false)
	}
}
