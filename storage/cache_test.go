package storage

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

func TestCacheStaysBoundedAndScanMissesNothing(t *testing.T) {
	const limit, keys = 256 << 10, 10_000
	f := start(t, true, limit)
	f.setMany(keys)
	churn := 0
	names := f.scan(crdt.NewSpace(0, crdt.MVReg), 100, func() {
		for range 50 {
			churn++
			f.set(fmt.Sprint("new", churn), "value")
			f.set(fmt.Sprint("key", churn*7%keys), "changed")
		}
		if used := f.DB().Stats().CacheBytes; used > limit+limit/8 {
			t.Fatalf("the cache holds %d bytes", used)
		}
	})
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "new") })
	if len(names) != keys || len(slices.Compact(names)) != keys {
		t.Errorf("scanned %d of %d keys", len(names), keys)
	}
}

func TestAbsentKeysRarelyReachTheRows(t *testing.T) {
	f := start(t, true, 256<<10)
	f.setMany(5000)
	before := f.io.gets.Load()
	for i := range 1000 {
		f.expect(fmt.Sprint("absent", i), "")
	}
	if gets := f.io.gets.Load() - before; f.DB().cache.Complete() || gets > 50 {
		t.Errorf("%d of 1000 absent keys were looked up", gets)
	}
}

func TestAddingToALargeKeyTouchesOnlyAFewPages(t *testing.T) {
	f := start(t, true, 64<<10) // far smaller than the key
	add := func(from, to uint64) {
		for ts := from; ts < to; ts++ {
			f.command(key(crdt.TLog, "log"), func(k *crdt.Key, c *crdt.Change) { crdt.TLogInsert(k, c, crdt.Stamped{Time: ts}) })
		}
	}
	add(0, 20_000)
	f.checkpoint()
	gets, puts, logged := f.io.gets.Load(), f.io.puts.Load(), f.DB().log.Written()
	add(20_000, 20_010)
	f.checkpoint()
	gets, puts, logged = f.io.gets.Load()-gets, f.io.puts.Load()-puts, f.DB().log.Written()-logged
	if gets > 20 || puts > 15 || logged > 1000 || f.DB().Stats().CacheBytes > 80<<10 {
		t.Errorf("10 pairs cost %d loads, %d rows and %d bytes of log, with %d cached", gets, puts, logged, f.DB().Stats().CacheBytes)
	}
}

func TestDeletedKeysLeaveNothing(t *testing.T) {
	f := start(t, true, 1<<30)
	names := []string{"small", "large", strings.Repeat("long", 100_000)}
	for i, name := range names {
		f.set(name, strings.Repeat("v", i*300_000))
	}
	f.checkpoint()
	for _, name := range names {
		f.remove(key(crdt.MVReg, name))
	}
	f.checkpoint()
	r, err := f.DB().rows.Load().ReadAll()
	f.check(err)
	defer r.Close()
	if record, found, err := r.Next(); found || err != nil || f.DB().Stats().CacheBytes != 0 {
		t.Errorf("left the row %.20q (%v) and %d bytes of cache", record.ID.Name, err, f.DB().Stats().CacheBytes)
	}
}

func TestMemoryOnlyRefusesGrowthButNotDeletes(t *testing.T) {
	f, value := start(t, false, 64<<10), make([]byte, 1000)
	set := func(name string) error {
		return f.try(key(crdt.MVReg, name), func(k *crdt.Key, c *crdt.Change) { crdt.MVRegSet(k, c, value) })
	}
	n := 0
	for n < 100 && set(fmt.Sprint(n)) == nil {
		n++
	}
	if err := set("more"); !errors.Is(err, ErrOutOfMemory) || f.DB().Stats().Keys != int64(n) {
		t.Fatalf("after %d keys: %v, with %d kept", n, err, f.DB().Stats().Keys)
	}
	f.remove(key(crdt.MVReg, "0"))
	f.remove(key(crdt.MVReg, "1"))
	f.check(set("more"))
}

func TestWriteDoesNotAllocate(t *testing.T) {
	f, id := start(t, true, 1<<30), key(crdt.GCount, "k")
	allocations := testing.AllocsPerRun(1000, func() {
		_ = f.session.Write(id, func(k *crdt.Key, c *crdt.Change) error { crdt.GCountInc(k, c, 1); return nil })
		_ = f.session.Commit()
	})
	if allocations != 0 || f.DB().Vector().Get(f.DB().Origin()) != 1001 {
		t.Errorf("%v allocations a write, ending at %v", allocations, f.DB().Vector())
	}
}

func TestSweepWaitsForEveryMember(t *testing.T) {
	const keys = 2000
	f := start(t, true, 32<<10)
	for i := range keys {
		f.write(key(crdt.GCount, fmt.Sprint(i)), func(k *crdt.Key, c *crdt.Change) { crdt.GCountInc(k, c, 1) })
	}
	f.restart() // the runs are now another origin's, so deleting them leaves baselines
	before := f.DB().Vector()
	for i := 1; i < keys; i++ {
		f.remove(key(crdt.GCount, fmt.Sprint(i)))
	}
	f.checkpoint()
	f.restart()
	now, ahead := f.DB().Vector(), f.DB().Vector()
	ahead.Advance(crdt.Dot{Origin: 1, Seq: 1})
	for _, pass := range []struct {
		when string
		h    Horizon
		left int64
	}{
		{"a member lacks the deletes", horizon(0, before, now), keys - 1},
		{"a member has writes that we lack", horizon(0, now, ahead), keys - 1},
		{"the reports are of another epoch", horizon(1, now, now), keys - 1},
		{"all have everything", horizon(0, now, now), 0},
	} {
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			var err error
			cursor, err = f.session.Sweep(cursor, pass.h)
			f.check(errors.Join(err, f.session.Commit()))
		}
		if st := f.DB().Stats(); st.Unswept != pass.left || st.Keys != 1 {
			t.Errorf("when %s: %d keys and %d unswept", pass.when, st.Keys, st.Unswept)
		}
	}
	if left := len(f.contents()); left != 1 || f.DB().SweepDue() {
		t.Errorf("%d keys are stored", left)
	}
}

func TestKeysThatOutgrowTheirSizeLeaveNoMemoryBehind(t *testing.T) {
	const keys = 20_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	f := start(t, true, 64<<20)
	for _, size := range []int{400, 500} {
		for i := range keys {
			if size == 400 || i%10 != 0 {
				f.set(fmt.Sprint("key", i), strings.Repeat(string(rune('a'+i%26)), size))
			}
		}
		if size == 400 {
			f.checkpoint() // so that some keys are clean, and all have the sum of a stored row
		}
	}
	want, used, during := f.contents(), f.DB().cacheUsed(), f.snapshot()
	before := heap()
	f.check(f.defragment())
	if gained := before - heap(); gained < keys*400*3/4 || f.DB().cacheUsed() != used {
		t.Errorf("%d bytes came back, and the cache counts %d where it did %d", gained, f.DB().cacheUsed(), used)
	}
	f.expectContents(f.read(during, nil), want)
	f.expectContents(f.contents(), want)
	f.checkpoint()
	f.restart() // which checks the sum over all rows
	f.expectContents(f.contents(), want)
}

func horizon(epoch uint64, stable, known crdt.Vector) Horizon {
	return Horizon{Settled: crdt.Settled{Stable: stable}, Epoch: epoch, Known: known}
}
