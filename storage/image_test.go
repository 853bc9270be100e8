package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

func startKeeping(t *testing.T, disk bool, cacheSize int64) (f *fixture, skip func(time.Duration)) {
	f = start(t, disk, cacheSize)
	var ahead time.Duration
	f.opts.FlushRetention, f.opts.World.Now = time.Hour, func() time.Time { return time.Now().Add(ahead) }
	f.restart()
	return f, func(d time.Duration) { ahead += d }
}

func (f *fixture) settleImages() {
	f.t.Helper()
	for done := false; !done; {
		var err error
		done, err = f.StepImages()
		f.check(err)
	}
}

func (f *fixture) unflush(kept uint64) {
	f.t.Helper()
	live := f.DB().Epoch()
	_, err := f.AdvanceFrom(live+1, Start{Image: KeptName(kept), Merges: true, Since: live}, false)
	f.check(err)
}

func TestAKeptEpochComesBackFromEachOfItsStates(t *testing.T) {
	for name, wait := range map[string]func(*fixture, func(time.Duration)){
		"at once": func(*fixture, func(time.Duration)) {},
		"settled": func(f *fixture, skip func(time.Duration)) { skip(time.Minute); f.settleImages() },
		"restart": func(f *fixture, _ func(time.Duration)) { f.restart() },
		"kill":    func(f *fixture, _ func(time.Duration)) { f.kill(); f.check(f.open()) },
	} {
		t.Run(name, func(t *testing.T) {
			f, skip := startKeeping(t, true, 32<<10)
			f.setMany(2000)
			want := f.contents()
			f.flush()
			f.set("since", "v")
			maps.Copy(want, f.contents())
			wait(f, skip)

			f.unflush(0)
			f.expect("key1999", "value")
			if keys := f.DB().Keys(); keys != 2001 {
				t.Fatalf("it counts %d keys", keys)
			}
			for done := false; !done; {
				var err error
				done, err = f.DB().StepWarm()
				f.check(err)
			}
			f.expectContents(f.contents(), want)
			f.restart()
			f.expectContents(f.contents(), want)
		})
	}
}

func TestAnEpochLeavesTheImageThatItBeganFromAsItWas(t *testing.T) {
	f := start(t, true, 32<<10)
	f.setMany(500)
	want := f.contents()
	_, err := f.SaveImage("fixture-1")
	f.check(err)
	for range 3 {
		f.beginFrom("fixture-1")
		f.expectContents(f.contents(), want)
		for round := range 10 { // enough tables for a compaction
			f.set("key1", fmt.Sprint(round))
			f.checkpoint()
		}
		f.check(f.compactRows())
		f.restart()
		f.expect("key1", "9")
	}
}

func TestAKeptEpochExpires(t *testing.T) {
	f, skip := startKeeping(t, true, 1<<20)
	f.setMany(10)
	f.flush()
	skip(59 * time.Minute)
	f.settleImages()
	f.restart()
	f.check(f.Tidy())
	if len(f.Images()) != 1 {
		t.Fatal("it went early")
	}
	skip(2 * time.Minute)
	f.check(errors.Join(f.Tidy(), f.Tidy()))
	if left, _ := os.ReadDir(dataDir(f.opts.Dir)); len(f.Images()) != 0 || len(left) != 2 {
		t.Fatalf("it has left more than the probe and the epoch: %v", left)
	}
}

func TestAKeptEpochGivesWayToNewData(t *testing.T) {
	f, _ := startKeeping(t, false, 256<<10)
	fill := func() (keys int) {
		for ; f.try(key(crdt.MVReg, fmt.Sprint("key", keys)), func(k *crdt.Key, c *crdt.Change) { crdt.MVRegSet(k, c, make([]byte, 100)) }) == nil; keys++ {
			f.check(f.Tidy())
		}
		return keys
	}
	first := fill()
	f.flush()
	if second := fill(); second < first || len(f.Images()) != 0 {
		t.Fatalf("%d keys fitted after %d, beside %d images", second, first, len(f.Images()))
	}
}

// Whichever operation fails, and if the process then ends, the data is as before or after each switch, and the images are whole.
func TestEveryFileOperationOfAnImageMayFail(t *testing.T) {
	// run returns the operations that it has made.
	run := func(t *testing.T, failing, lasts int, killed bool) int {
		r := newFaultRun(t, new(faultFS))
		var ahead time.Duration
		r.opts.FlushRetention, r.opts.World.Now = time.Hour, func() time.Time { return time.Now().Add(ahead) }
		r.check(r.open())
		r.writeBatch(0, 0)
		r.checkpoint()
		r.writeBatch(0, 1)
		old := r.contents()
		began := r.fs.calls
		if failing > 0 {
			r.fs.from, r.fs.upTo, r.fs.cause = began+failing, began+failing+lasts-1, syscall.ENOSPC
		}

		_, _ = r.SaveImage("fixture-1")
		_, _ = r.Advance(1, false)
		ahead = time.Minute
		for range 20 {
			_, _ = r.StepImages()
		}
		if r.DB().Epoch() == 1 {
			_, _ = r.AdvanceFrom(2, Start{Image: KeptName(0), Merges: true, Since: 1}, false)
		}
		_ = r.Tidy()
		calls := r.fs.calls - began
		if killed {
			r.DB().end(nil)
			_ = r.Close()
			r.fs.upTo = 0
			r.must("a start", r.open())
		}
		r.fs.upTo = 0

		_, err := r.Advance(1, false)
		r.must("the flush", err)
		_, err = r.AdvanceFrom(2, Start{Image: KeptName(0), Merges: true, Since: 1}, false)
		r.must("the unflush", err)
		r.expectContents(r.contents(), old)
		if r.shelf.find("fixture-1") != nil {
			_, err = r.AdvanceFrom(3, Start{Image: "fixture-1"}, false)
			r.must("the reset", err)
			r.expectContents(r.contents(), old)
		}
		r.must("a stop", errors.Join(r.Close(), os.RemoveAll(r.opts.Dir)))
		return calls
	}
	calls := run(t, 0, 0, false)
	t.Log(calls, "file operations")
	for name, killed := range map[string]bool{"one error": false, "errors until the node's end": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n := 1; n <= calls; n++ {
				t.Run(strconv.Itoa(n), func(t *testing.T) { run(t, n, map[bool]int{false: 1, true: 1 << 30}[killed], killed) })
			}
		})
	}
}

func TestAScanGoesOnAcrossAnUnflush(t *testing.T) {
	f, skip := startKeeping(t, true, 1<<20)
	f.set("old", "v")
	f.flush()
	skip(time.Minute)
	f.settleImages()
	f.restart()
	f.setMany(500)
	pages := 0
	names := f.scan(crdt.NewSpace(0, crdt.MVReg), 50, func() {
		pages++
		if pages == 5 {
			f.unflush(0)
		}
	})
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "old" }); len(slices.Compact(names)) != 500 {
		t.Fatalf("it met %d keys of 500", len(slices.Compact(names)))
	}
}

// eachFailure calls test again and again, with a new Store that holds some writes. In the work that test
// gives to failing, the first file operation fails, and in the next call the second, until there is no other.
func eachFailure(t *testing.T, test func(r *faultRun, failing func(work func()))) {
	t.Helper()
	for call, hit := 1, true; hit; call++ {
		r := newFaultRun(t, new(faultFS))
		r.check(r.open())
		r.writeBatch(0, 0)
		test(r, func(work func()) {
			r.fs.from, r.fs.upTo, r.fs.cause = r.fs.calls+call, r.fs.calls+call, syscall.EIO
			work()
			r.fs.upTo = 0
		})
		hit = r.fs.hit != ""
		r.check(r.Close())
	}
}

// Whichever operation fails as a dropped image is removed in the background, Erase does not take it for gone.
func TestEraseSucceedsOnlyIfTheFilesAreGone(t *testing.T) {
	eachFailure(t, func(r *faultRun, failing func(func())) {
		_, err := r.SaveImage("fixture-1")
		r.check(err)
		r.DropImages(func(Image) bool { return true })
		failing(func() { _ = r.collect() })

		err = r.Erase()
		if left, _ := filepath.Glob(r.imageDir("*")); (err == nil) != (left == nil) {
			t.Errorf("after a failure of %q, Erase returned %v and left %v", r.fs.hit, err, left)
		}
	})
}

// Whichever operation fails as an unused stage is dropped, Erase does not take its copy of the data for gone.
func TestEraseSucceedsOnlyIfAStageIsGone(t *testing.T) {
	eachFailure(t, func(r *faultRun, failing func(func())) {
		_, err := r.SaveImage("fixture-1")
		r.check(err)
		_, err = r.Prepare(t.Context(), Start{Image: "fixture-1"})
		r.check(err)
		failing(func() { r.Unstage("fixture-1") })

		err = r.Erase()
		if left, _ := filepath.Glob(filepath.Join(dataDir(r.opts.Dir), stagePrefix+"*")); (err == nil) != (left == nil) {
			t.Errorf("after a failure of %q, Erase returned %v and left %v", r.fs.hit, err, left)
		}
	})
}

func TestAnUnflushThatWasPreparedBeforeItsEpochWasKeptBringsThatBack(t *testing.T) {
	f, _ := startKeeping(t, true, 32<<10)
	start := Start{Image: KeptName(1), Since: 3}
	if ready, err := f.Prepare(t.Context(), start); err != nil || ready.HasImage {
		t.Fatalf("in epoch 0: %+v, %v", ready, err)
	}
	f.flush()
	f.set("only here", "v")
	f.flush()
	_, err := f.AdvanceFrom(3, start, false)
	f.check(err)
	f.expect("only here", "v")
}

func TestEraseLeavesASwitchThatHasBegun(t *testing.T) {
	f, _ := startKeeping(t, true, 1<<20)
	f.set("old", "v")
	f.flush()
	f.set("since", "v")
	obstacle := epochDir(f.opts.Dir, 2)
	f.check(os.WriteFile(obstacle, nil, 0o600))
	if _, err := f.AdvanceFrom(2, Start{Image: KeptName(0), Merges: true, Since: 1}, false); err == nil {
		t.Fatal("the switch did not fail")
	}
	f.check(errors.Join(f.Erase(), os.Remove(obstacle)))
	f.unflush(0)
	f.expect("old", "v")
	f.expect("since", "v")
}

func TestEraseRemovesASwitchThatALaterFlushHasOvertaken(t *testing.T) {
	eachFailure(t, func(r *faultRun, failing func(func())) {
		start := Start{Image: "lacking", Merges: true}
		_, err := r.Prepare(t.Context(), start)
		r.check(err)
		failing(func() { _, _ = r.AdvanceFrom(1, start, false) })

		_, err = r.Advance(2, false)
		r.check(err)
		r.DropImages(func(Image) bool { return true })
		err = r.Erase()
		left, _ := filepath.Glob(filepath.Join(dataDir(r.opts.Dir), "*", "log"))
		if err == nil && left != nil {
			t.Errorf("after a failure of %q, Erase left %v", r.fs.hit, left)
		}
	})
}

// outrunning is a context that runs a function whenever it is asked whether it has ended, which a stage does for each frame.
type outrunning struct {
	context.Context
	write func() error
}

func (o outrunning) Err() error { return o.write() }

func TestAStageThatWritersOutrunStopsChasingThem(t *testing.T) {
	f, _ := startKeeping(t, true, 1<<20)
	f.opts.LogRetention = 64 << 20
	f.restart()
	f.flush()
	const first = 40 // writes, which are more than caughtUp
	written := 0
	write := func(count int) {
		for range count {
			written++
			f.set("k", strings.Repeat("v", caughtUp/first*2))
		}
	}
	write(first)
	start := Start{Image: KeptName(0), Merges: true, Since: 1}
	_, err := f.Prepare(outrunning{t.Context(), func() error {
		write(2)
		if written > 20*first {
			return errors.New("each pass is twice as long as the last, and it goes on")
		}
		return nil
	}}, start)
	f.check(err)
	if written < 4*first {
		t.Errorf("it gave up after %d writes, before it had lost ground twice", written)
	}
	f.set("last", "v")
	_, err = f.AdvanceFrom(2, start, false)
	f.check(err)
	f.expect("last", "v")
}

// A stage catches up with the live DB, syncs, and only then ends it. The writes in between must come along too.
// Each unflush has to copy all that was written during those before it, so a long series could outgrow any machine.
func TestAnUnflushKeepsTheWritesOfItsLastMoment(t *testing.T) {
	for range 3 {
		unflushTwiceBesideAWriter(t)
	}
}

func unflushTwiceBesideAWriter(t *testing.T) {
	t.Helper()
	f, _ := startKeeping(t, true, 1<<20)
	f.set("old", "v")
	f.flush()
	written := 0
	for range 2 {
		ctx, stop := context.WithCancel(t.Context())
		var writer sync.WaitGroup
		writer.Go(func() {
			for session := f.NewSession(); ctx.Err() == nil; written++ {
				err := session.Write(key(crdt.MVReg, fmt.Sprint("new", written)), func(k *crdt.Key, c *crdt.Change) error {
					crdt.MVRegSet(k, c, []byte("v"))
					return nil
				})
				if err := cmp.Or(err, session.Commit()); err != nil {
					t.Error(err)
					return
				}
			}
		})
		_, err := f.AdvanceFrom(f.DB().Epoch()+1, Start{Image: KeptName(0), Merges: true, Since: 1}, false)
		stop()
		writer.Wait()
		f.check(err)
	}
	for i := range written {
		f.expect(fmt.Sprint("new", i), "v")
	}
}

// A write has yet to be logged when a flush comes, and any one of the flush's file operations fails.
func TestAnEpochWhoseLastWriteCouldNotBeLoggedIsStillKept(t *testing.T) {
	eachFailure(t, func(r *faultRun, failing func(func())) {
		r.opts.FlushRetention = time.Hour
		r.restart()
		r.set("acknowledged", "v")
		r.check(r.session.Write(key(crdt.MVReg, "in doubt"), func(k *crdt.Key, c *crdt.Change) error {
			crdt.MVRegSet(k, c, []byte("v"))
			return nil
		}))
		r.session.Unlock()
		failing(func() { _, _ = r.Advance(1, false) })
		_ = r.session.Commit() // either answer is right
		_, err := r.Advance(1, false)
		r.check(err)

		for range 2 { // the second time it is opened from its own folder
			_, err := r.AdvanceFrom(r.DB().Epoch()+1, Start{Image: KeptName(0)}, false)
			r.check(err)
			r.expect("acknowledged", "v")
		}
	})
}
