package storage

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

// openDamaged opens the fixture's directory as a member of a cluster does.
func (f *fixture) openDamaged() {
	f.t.Helper()
	store, err := OpenEvenIfDamaged(f.opts)
	f.check(err)
	f.Store, f.session = store, store.NewSession()
}

// replayed sets the damaged data aside, and brings back what memory and the log hold.
func (f *fixture) replayed() *SelfRepair {
	f.t.Helper()
	f.check(f.SetAside())
	f.merge(toTheEnd)
	job := f.SelfRepair()
	_, err := job.Replay()
	f.check(err)
	return job
}

// loseLog kills the node, removes its log, and starts it again.
func (f *fixture) loseLog() {
	f.t.Helper()
	f.check(f.Save())
	dir := f.DB().path("log")
	f.kill()
	f.check(os.RemoveAll(dir))
	f.openDamaged()
}

func TestARepairWithoutItsLogNeedsThePeersEvenIfTheyHadEverything(t *testing.T) {
	f := start(t, true, 1<<20)
	f.setMany(10)
	f.DB().Retain([]crdt.Vector{f.DB().Vector()})
	f.loseLog()
	if job := f.replayed(); !job.NeedsPeers() {
		t.Errorf("the repair would end with %d of 10 keys", f.DB().Keys())
	}
}

func TestALossyRepairKeepsItsFilesAndOutdatesTheStreams(t *testing.T) {
	f := start(t, true, 1<<20)
	f.setMany(10)
	f.loseLog()
	lossyFiles, lossy, err := f.replayed().Finish()
	f.check(err)
	f.restart()
	if !lossy || !f.DB().StreamsOutdated() {
		t.Errorf("lossy: %v; streams outdated: %v", lossy, f.DB().StreamsOutdated())
	}

	f.set("k", "v")
	_ = f.DB().readFailed("rows", errors.New("a bad checksum"))
	_, lossy, err = f.replayed().Finish()
	f.check(err)
	if _, err := os.Stat(filepath.Join(lossyFiles, findingName)); err != nil || lossy {
		t.Errorf("after a second repair, which is lossy: %v, the first one's files: %v", lossy, err)
	}
}

func TestAShortageDuringARepairKeepsTheCopyInMemory(t *testing.T) {
	for failing := 1; ; failing++ {
		f := start(t, true, 1<<20)
		f.setMany(50)
		want := f.contents()
		f.check(os.RemoveAll(f.DB().path("log")))
		_ = f.DB().readFailed("rows", errors.New("a bad checksum"))
		faults := &faultFS{from: failing, upTo: failing, cause: syscall.EMFILE}
		f.opts.World.FS = faults
		err := f.SetAside()
		faults.upTo = 0
		if err == nil && faults.hit == "" {
			return
		}
		job := f.replayed()
		if job.NeedsPeers() {
			t.Fatalf("after a failure to %s, the copy in memory is gone", faults.hit)
		}
		_, _, err = job.Finish()
		f.check(err)
		f.restart()
		f.expectContents(f.contents(), want)
	}
}

func TestAReloadThatMeetsAShortageIsNoDamageAndGoesOnByItself(t *testing.T) {
	f := start(t, true, 1<<20)
	f.set("k", "v")
	f.checkpoint()
	open := f.opts.World.OpenRows
	f.opts.World.OpenRows = func(string) (kv.Store, error) { return nil, syscall.EMFILE }
	if f.Reload() == nil || f.Reopen() == nil {
		t.Fatal("the reload did not fail")
	}
	if stats := f.DB().Stats(); f.Damaged() || stats.Damage != nil || !errors.Is(stats.Failure, syscall.EMFILE) {
		t.Errorf("damage: %v; failure: %v", stats.Damage, stats.Failure)
	}
	f.opts.World.OpenRows = open
	f.check(f.Reopen())
	f.expect("k", "v")
}
