package integration

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// snapshotGate holds up the files of snapshots, and no others, while it is shut.
type snapshotGate struct {
	t    *testing.T
	shut atomic.Bool
	held atomic.Int32 // requests so far
}

func gateSnapshots(r *backupRig) *snapshotGate {
	g := &snapshotGate{t: r.t}
	r.dest = r.s3.URLThrough("nightly", func(req *http.Request) {
		if req.Method != http.MethodPut || !strings.Contains(req.URL.Path, "/snapshots/") || !g.shut.Load() {
			return
		}
		g.held.Add(1)
		for tick := time.Tick(10 * time.Millisecond); g.shut.Load() && r.t.Context().Err() == nil; {
			<-tick
		}
	})
	return g
}

func (g *snapshotGate) awaitHeld(requests int32) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		if g.held.Load() < requests {
			return errors.New("no snapshot has come to the gate")
		}
		return nil
	})
}

func TestBackupRidesOutWhatInterruptsASnapshot(t *testing.T) {
	t.Parallel()
	r := s3Rig(t, 1, harness.Disk, "--allow-flush")
	n, gate := r.Cluster[0], gateSnapshots(r)
	for i := range 40 { // more than one file of a snapshot holds
		n.Must("TREG", "SET", fmt.Sprint("big", i), strings.Repeat("x", 512<<10), 1)
	}
	r.count(n)

	// A crash, and then a flush, in the middle of the first snapshot.
	gate.shut.Store(true)
	r.expect("starting", n, "start", "--dest", r.dest, "--continuous", "--snapshot-interval", "200ms")
	gate.awaitHeld(1)
	n.Kill()
	r.Start()
	gate.awaitHeld(2)
	if b := r.expect("starting", n, "status"); b.Restorable || !b.Snapshotting || b.SnapshotBytes == 0 {
		t.Errorf("%+v", b)
	}
	n.Must("FLUSHALL")
	r.count(n, n)
	gate.shut.Store(false)
	r.expect("running", n, "wait")
	r.restores("2")

	// Frames go on beside a snapshot that takes for ever.
	r.await(n, "between snapshots", func(b admin.Backup) bool { return !b.Snapshotting })
	held := gate.held.Load()
	gate.shut.Store(true)
	r.count(n)
	gate.awaitHeld(held + 1)
	r.count(n)
	harness.Eventually(t, func() error {
		if got := r.restored(); got != "4" {
			return fmt.Errorf("the last write is not stored: k = %s", got)
		}
		return nil
	})
	r.expect("completed", n, "discontinue")
	r.restores("4")
}

func TestUnfinishedBackupLeavesTheLastOneRestorable(t *testing.T) {
	t.Parallel()
	r := s3Rig(t, 1)
	n, gate := r.Cluster[0], gateSnapshots(r)
	r.count(n)
	r.expect("completed", n, "start", "--dest", r.dest, "--wait")
	r.count(n)
	gate.shut.Store(true)
	r.expect("starting", n, "start", "--dest", r.dest)
	gate.awaitHeld(1)
	r.count(n)
	r.await(n, "at work for a while", func(b admin.Backup) bool { return b.LagSeconds > 2 })
	r.restores("1")
	if b := r.expect("aborted", n, "abort", "--yes"); b.Restorable {
		t.Errorf("%+v", b)
	}
	r.restores("1")
	r.offline("backup", "verify", "--dest", r.dest)
}

// A node with no disk and no peer loses its data to a forget. That is no delete, so the backup keeps it.
func TestBackupFollowsALoneNodeThatForgets(t *testing.T) {
	t.Parallel()
	for want, flags := range map[string][]string{"1": {"--allow-forget"}, "3": {"--allow-forget", harness.Disk}} {
		r := folderRig(t, 1, flags...)
		n := r.Cluster[0]
		r.count(n)
		r.follow(n)
		r.count(n)
		r.awaitStored(n)
		n.Must("SYSTEM", "FORGETALL")
		r.count(n)
		n.Expect(want, "GCOUNT", "GET", "k")
		r.expect("completed", n, "discontinue")
		r.restores("3")
	}
}
