package integration

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestLastAppliedIsNotMovedByABackupOfTheDestination(t *testing.T) {
	t.Parallel()
	r, src := folderRig(t, 1), harness.Start(t)
	dst := r.Cluster[0]
	drStart(t, src, dst)
	r.follow(dst)
	before := time.Now().Truncate(time.Millisecond)
	src.Must("GCOUNT", "INC", "k", 1)
	dst.Await("1", "GCOUNT", "GET", "k")
	src.Kill()
	lost := time.Now()
	r.awaitStored(dst)
	for _, args := range [][]string{{"status"}, {"abort", "--dstonly"}} {
		if got := drRun(t, dst, args...).LastApplied; got.Before(before) || got.After(lost) {
			t.Errorf("dr %v says %v, but the last write was between %v and %v", args, got, before, lost)
		}
	}
}

func TestInterruptedSwitchSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	src, dst := harness.Start(t), harness.StartCluster(t, 2)
	leader := dst.Leader()
	owner := dst[1-slices.Index(dst, leader)]
	drStart(t, src, owner)
	wantExit(t, src.CLI("dr", "switch", "--yes"), 1, "--url must name the destination")
	owner.Freeze()
	defer owner.Kill()
	src.Must("GCOUNT", "INC", "k", 1)
	command := harness.Launch(t, harness.Command("dr", "switch", "--yes", "--url", leader.URL()))
	src.AwaitStatus("the lock", func(s admin.Status) bool { return s.ReadOnly })
	command.Signal(os.Interrupt)
	wantExit(t, command.Wait(), 1, "safe to run again", "dr abort")
}

func TestRestoreTakesAMomentThatHasJustPassed(t *testing.T) {
	t.Parallel()
	r, target := folderRig(t, 1), harness.Start(t, "--allow-flush")
	n := r.Cluster[0]
	r.follow(n)
	r.count(n)
	n.Sync()
	moment := time.Now().UTC().Format(time.RFC3339Nano)
	r.count(n)
	for _, written := range []string{moment, strings.ToLower(moment), strings.Replace(moment, "T", " ", 1)} {
		wantExit(t, target.CLI("restore", "--from", r.dest, "--time", written, "--flush", "--yes"), 0, "Restored 1 key")
		target.Expect("1", "GCOUNT", "GET", "k")
	}
	wantExit(t, harness.Run(t, "backup", "delete", "--dest", r.dest+"-typo"), 0, "there is no backup at")
}

func TestASmallCapEndsAPausedBackup(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1, harness.Disk)
	n := r.Cluster[0]
	r.follow(n, "--max-retained", "64KiB")
	r.count(n)
	r.awaitStored(n)
	r.expect("paused", n, "pause")
	n.Must("TREG", "SET", "large", strings.Repeat("x", 128<<10), 1)
	r.await(n, "past its cap", func(b admin.Backup) bool { return b.State == "aborted_overflow" })
	r.restores("1")
}
