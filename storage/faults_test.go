package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/badgerkv"
)

// faultRun is one run of a workload on real files and badger's real tables, with some operations failing.
type faultRun struct {
	*fixture
	fs *faultFS
	// possible holds the values that each key may have: the last that was acknowledged, and those of writes that failed since.
	possible map[string][]string
}

func newFaultRun(t *testing.T, fsys *faultFS) *faultRun {
	world := *realWorld()
	world.real, world.FS, world.StepBytes, world.Random = false, fsys, 4<<10, rand.New(rand.NewPCG(1, 1)).Uint64
	world.parallel = false // so that the n-th operation is the same in every run
	world.OpenRows = func(dir string) (kv.Store, error) {
		return badgerkv.Open(fsys, dir, badgerkv.Sizes{Memtable: 8 << 10, Table: 16 << 10, BaseLevel: 32 << 10})
	}
	opts := Options{Dir: t.TempDir(), CacheSize: 16 << 10, LogRetention: 64 << 10, MinFreeDisk: 1, World: &world}
	return &faultRun{fixture: &fixture{t: t, opts: opts}, fs: fsys, possible: map[string][]string{}}
}

// work goes through every kind of file operation: a first start, writes, evictions and cold
// reads, checkpoints, compactions, a trim of the log, and a restart. It goes on after errors, as a node does.
func (r *faultRun) work() {
	for round := range 2 {
		if r.open() != nil {
			r.Store = nil
			continue
		}
		r.DB().Retain(nil)
		for batch := range 4 {
			r.writeBatch(round, batch)
			_ = r.Tidy()
			_ = r.compactRows()
			_ = r.Save()
			_ = r.checkReads() // a read may fail, but not be wrong
		}
		if round == 0 {
			_ = r.Close()
		}
	}
}

func (r *faultRun) writeBatch(round, batch int) {
	accepted := map[string]string{}
	for i := range 8 {
		name, value := fmt.Sprint("key", (batch*8+i*5)%36), strings.Repeat(fmt.Sprint(round, batch, i), 120)
		if i == 0 { // too large for one row
			value = strings.Repeat(value, 8)
		}
		err := r.session.Write(key(crdt.MVReg, name), func(k *crdt.Key, c *crdt.Change) error {
			crdt.MVRegSet(k, c, []byte(value))
			return nil
		})
		if err == nil {
			accepted[name] = value
		}
	}
	err := r.session.Commit()
	for name, value := range accepted {
		switch {
		case err == nil:
			r.possible[name] = []string{value}
		case r.possible[name] == nil:
			r.possible[name] = []string{"", value}
		default:
			r.possible[name] = append(r.possible[name], value)
		}
	}
}

// checkReads fails the test for a wrong answer, and returns the last error.
func (r *faultRun) checkReads() (failure error) {
	defer r.session.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.possible)) {
		k, err := r.session.Read(key(crdt.MVReg, name))
		if err != nil {
			failure = err
		} else if got := string(bytes.Join(crdt.MVRegGet(k), nil)); !slices.Contains(r.possible[name], got) {
			r.session.Unlock()
			r.t.Fatalf("after a failed %s, %s reads as %.20q", r.fs.hit, name, got)
		}
	}
	return failure
}

func (r *faultRun) must(what string, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("after a failed %s, call %d, %s: %v", r.fs.hit, r.fs.from, what, err)
	}
}

// resume checks that all is well again once the fault has passed, with no restart.
func (r *faultRun) resume() {
	_ = r.Tidy() // it may still report a removal that failed
	r.must("a sync", r.Save())
	r.must("a write", r.try(key(crdt.MVReg, "after"), func(k *crdt.Key, c *crdt.Change) { crdt.MVRegSet(k, c, []byte("v")) }))
	r.possible["after"] = []string{"v"}
	r.must("a checkpoint", r.DB().checkpoints.catchUp())
	r.must("a compaction", r.compactRows())
	r.must("a read", r.checkReads())
	stats := r.DB().Stats()
	r.must("status", cmp.Or(stats.Damage, stats.Failure, stats.Refusal, stats.Stall))
}

func TestEveryFileOperationMayFail(t *testing.T) {
	clean := newFaultRun(t, new(faultFS))
	clean.work()
	clean.check(errors.Join(clean.checkReads(), clean.Close()))
	calls := clean.fs.calls
	if stats := clean.DB().Stats(); stats.ColdReads == 0 || stats.Checkpoints == 0 || clean.DB().log.Start() == 0 {
		t.Fatalf("the workload is too small: %+v", stats)
	}
	t.Log(calls, "file operations")
	stride := 1
	if testing.Short() {
		stride = 7
	}
	for name, fault := range map[string]struct {
		cause  error
		lasts  int
		killed bool
	}{
		"one error":                   {cause: syscall.EIO, lasts: 1},
		"a shortage that passes":      {cause: syscall.ENOSPC, lasts: 40},
		"errors until the node's end": {cause: syscall.EIO, lasts: math.MaxInt32, killed: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n := 1; n <= calls; n += stride {
				r := newFaultRun(t, &faultFS{from: n, upTo: n + fault.lasts - 1, cause: fault.cause})
				r.work()
				if r.Store != nil && !fault.killed {
					r.fs.upTo = 0
					if r.Unfit() == nil { // a disk that could not read a file is not trusted again
						r.resume()
					} else if vfs.IsShortage(fault.cause) {
						r.must("a shortage", r.Unfit())
					}
				}
				if r.Store != nil {
					r.DB().end(nil)
					_ = r.Close()
				}
				r.fs.upTo = 0
				r.must("a start", r.open())
				r.must("a read", r.checkReads())
				r.must("a stop", errors.Join(r.Close(), os.RemoveAll(r.opts.Dir)))
			}
		})
	}
}
