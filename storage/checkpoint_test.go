package storage

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

func TestACheckpointRestsOnlyForBusyClientsAndWithinBounds(t *testing.T) {
	f, now := start(t, true, 64<<20), time.Now()
	f.opts.World.Now = func() time.Time { return now }
	db := f.DB()
	const full = restPerWork * time.Millisecond
	expect := func(when string, least, most time.Duration) {
		t.Helper()
		if got := db.checkpoints.restAfter(time.Millisecond); got < least || got > most {
			t.Fatalf("%s: it rests for %v, want %v to %v", when, got, least, most)
		}
	}
	writeUpTo := func(position int64) {
		for int64(db.log.Written()) < position {
			f.set("k", strings.Repeat("v", 10_000))
		}
	}
	f.setMany(busyBatches / 2)
	expect("after a few commands", 0, 0)
	f.setMany(busyBatches)
	expect("after many", full*3/4, full)
	now = now.Add(lull)
	expect("after a lull", 0, 0)

	f.setMany(busyBatches)
	writeUpTo(f.opts.checkpointEvery() / 2)
	expect("with half the log that the next checkpoint takes", full*4/10, full/2)
	writeUpTo(f.opts.checkpointEvery())
	expect("with all of it", 0, 0)
	_, err := db.StepCheckpoint()
	f.check(err)
	expect("when the next begins, and writes have yet to outrun it", full, full)
}

func TestDeadKeysGiveTheirDiskBackOnAnIdleNode(t *testing.T) {
	for name, stored := range map[string]bool{"keys that were only logged": false, "keys that were stored": true} {
		t.Run(name, func(t *testing.T) {
			f, now := start(t, true, 64<<20), time.Now()
			f.opts.World.Now = func() time.Time { return now }
			f.opts.LogRetention = 256 << 20
			f.restart()
			f.DB().Retain(nil)
			value := make([]byte, 100_000)
			for i := range 100 {
				_, _ = rand.Read(value)
				f.set(fmt.Sprint("key", i), string(value))
			}
			if stored {
				f.checkpoint()
			}
			for i := range 100 {
				f.remove(key(crdt.MVReg, fmt.Sprint("key", i)))
			}
			now = now.Add(checkpointAge + time.Second)
			f.check(errors.Join(f.checkpointIfDue(), f.compactRows(), f.Tidy()))
			if stats := f.DB().Stats(); stats.LogBytes+stats.RowBytes > spentLog {
				t.Fatalf("with no key, the log has %d bytes and the rows %d", stats.LogBytes, stats.RowBytes)
			}
		})
	}
}

// aheadOfItsPosition finishes a checkpoint whose keys all change after it has begun.
func aheadOfItsPosition(t *testing.T) *fixture {
	f := start(t, true, 64<<20)
	f.setMany(100)
	_, err := f.DB().StepCheckpoint()
	f.check(err)
	for i := range 50 {
		f.set(fmt.Sprint("key", i), "later")
		f.remove(key(crdt.MVReg, fmt.Sprint("key", 50+i)))
	}
	f.check(f.DB().checkpoints.finish())
	return f
}

func TestRowsAheadOfACheckpointReplayToTheSameData(t *testing.T) {
	f := aheadOfItsPosition(t)
	want := f.contents()
	f.restart()
	f.expectContents(f.contents(), want)
	f.expect("key1", "later")
}

func TestALogThatEndsBeforeTheRowsStopsTheStart(t *testing.T) {
	f := aheadOfItsPosition(t)
	db := f.DB()
	f.check(f.Close())
	f.check(os.Truncate(filepath.Join(db.path("log"), fmt.Sprintf("%020d.log", 0)), int64(db.checkpoints.stored.Position)))
	if _, err := Open(f.opts); err == nil || !strings.Contains(err.Error(), "it was synced up to") {
		t.Errorf("got %v", err)
	}
}

func TestHashOrderSortsAsAComparisonDoes(t *testing.T) {
	var order hashOrder
	random := mathrand.New(mathrand.NewPCG(1, 2))
	for range 500 {
		keys, base, shift := make([]cache.Taken, random.IntN(1<<random.IntN(12))), random.Uint64(), random.IntN(65)
		var got, want []uint64
		for i := range keys {
			keys[i].Hash = base + random.Uint64()>>shift
			want = append(want, keys[i].Hash)
		}
		for _, i := range order.of(keys) {
			got = append(got, keys[i].Hash)
		}
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestACheckpointAllocatesNextToNothingForEachRow(t *testing.T) {
	const keys = 30_000
	f := start(t, true, 64<<20)
	f.opts.World.StepBytes = 64 << 10
	for i := range keys {
		f.check(f.session.Write(key(crdt.MVReg, fmt.Sprint("key", i)), func(k *crdt.Key, c *crdt.Change) error {
			crdt.MVRegSet(k, c, make([]byte, 64))
			return nil
		}))
	}
	f.check(f.session.Commit())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f.check(f.DB().checkpoints.finish())
	runtime.ReadMemStats(&after)
	if count := after.Mallocs - before.Mallocs; count > keys/20 {
		t.Errorf("%d allocations for %d keys", count, keys)
	}
}
