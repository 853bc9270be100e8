package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// breakDestination makes every write fail, also for root, until the function that it returns is called.
func (r *backupRig) breakDestination() (repair func()) {
	if r.s3 != nil {
		r.s3.Kill()
		return r.s3.Start
	}
	move := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			r.t.Fatal(err)
		}
	}
	move(r.root, r.root+"-away")
	return func() { move(r.root+"-away", r.root) }
}

func TestStalledBackupSaysWhyAndGoesOn(t *testing.T) {
	onEachDestination(t, 2, nil, func(t *testing.T, r *backupRig) {
		a, b := r.Cluster[0], r.Cluster[1]
		r.follow(a)
		repair := r.breakDestination()
		r.count(a, b)
		if stalled := r.awaitProblem(b, "cannot write"); stalled.State != "running" || stalled.LagSeconds <= 0 {
			t.Errorf("%+v", stalled)
		}
		r.refused(1, "cannot write", b, "discontinue", "--timeout", "3s")
		repair()
		if done := r.expect("completed", b, "wait"); done.LastError != "" {
			t.Errorf("%+v", done)
		}
		r.restores("2")
	})
}

func TestBackupResumesAfterCrashesAndWithoutAQuorum(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 3, harness.Disk)
	owner := r.Leader()
	others := slices.DeleteFunc(slices.Clone(r.Cluster), func(n *harness.Node) bool { return n == owner })
	r.follow(owner)
	r.count(r.Cluster...)
	owner.Kill()
	r.count(others...)
	r.awaitProblem(others[0], "waits for it")
	others.Leader()
	r.Start()
	r.awaitStored(others[0])
	r.restores("5")

	others[0].Kill()
	others[1].Kill()
	r.count(owner)
	r.awaitProblem(owner, "cannot record")
	r.count(owner)
	harness.Eventually(t, func() error {
		if a := r.describe(); a.PartialTo == nil || r.restored() != "7" {
			return fmt.Errorf("the files lack the writes made without a quorum: %+v", a)
		}
		return nil
	})
	r.Start()
	r.expect("completed", others[1], "discontinue")
	if a := r.describe(); len(a.Snapshots) != 1 || len(a.Gaps) != 0 || a.PartialTo != nil {
		t.Errorf("%+v", a)
	}
}

func TestS3BackupMovesWhenItsNodeDies(t *testing.T) {
	t.Parallel()
	r := s3Rig(t, 3, harness.Disk)
	a, b, c := r.Cluster[0], r.Cluster[1], r.Cluster[2]
	r.follow(a)
	r.count(a, b)
	r.Sync()
	a.Kill()
	r.count(c)
	r.await(b, "moved", func(b admin.Backup) bool { return b.Node != "a" && slices.Equal(b.Missing, []string{"a"}) })
	if done := r.expect("completed", c, "discontinue", "--partial"); !slices.Equal(done.Missing, []string{"a"}) || !strings.Contains(done.LastError, "made on a") {
		t.Errorf("the dead member is not reported: %+v", done)
	}
	r.restores("3")
	if a := r.describe(); len(a.Snapshots) != 1 {
		t.Errorf("the new owner did not go on from the old one's files: %+v", a)
	}
}

func TestBackupsWithADeadMember(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 3, harness.Disk)
	a, c := r.Cluster[0], r.Cluster[2]
	r.follow(c, "--tag", "pinned", "--dest", r.dest+"-pinned")
	r.count(a, c)
	r.Sync()
	c.Kill()
	r.refused(1, "may lack writes made on c", a, "start", "--dest", r.dest)
	r.refused(1, "--partial", a, "wait")
	r.refused(1, "--partial", a, "start", "--dest", r.dest, "--wait")
	if done := r.expect("completed", a, "start", "--dest", r.dest, "--wait", "--partial"); !slices.Equal(done.Missing, []string{"c"}) {
		t.Errorf("the dead member is not reported: %+v", done)
	}
	r.restores("2")
	exits(t, harness.Run(t, "backup", "describe", "--dest", r.dest), 0, "taken without c")
	exits(t, a.CLI("restore", "--from", r.dest, "--match", "*", "--dry-run"), 0, "made on c", "may be missing")

	r.expect("running", a, "status", "--tag", "pinned")
	a.Must("SYSTEM", "REMOVE", "c")
	r.refused(1, "ended as failed", a, "discontinue", "--tag", "pinned")
	r.expectStreams(a, 0)
}

func TestPausedBackupThatPassesItsCapEnds(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1, harness.Disk)
	n := r.Cluster[0]
	r.count(n)
	r.follow(n, "--max-retained", "1MiB")
	r.expect("paused", n, "pause")
	stamp := 0
	ended := r.await(n, "past its cap", func(b admin.Backup) bool {
		stamp++
		n.Must("TREG", "SET", "big", strings.Repeat("x", 256<<10), stamp)
		return b.State == "aborted_overflow"
	})
	if !strings.Contains(ended.LastError, "--max-retained") {
		t.Errorf("%+v", ended)
	}
	r.expectStreams(n, 0)
	r.restores("1")
}

func TestResetEndsABackupAndKeepsItsFiles(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 2, harness.Disk)
	a, b := r.Cluster[0], r.Cluster[1]
	r.follow(a)
	r.count(a, b)
	r.awaitStored(b)
	files := fingerprint(r.root)
	repair := r.breakDestination()
	r.count(a)
	r.awaitProblem(b, "cannot write")
	if run := b.CLI("node", "admin", "reset-streams", "--yes"); run.Code != 0 {
		t.Fatalf("%+v", run)
	}
	if ended := r.expect("aborted_by_reset", a, "status"); !ended.Restorable {
		t.Errorf("%+v", ended)
	}
	r.refused(1, "aborted_by_reset", b, "wait")
	r.expect("aborted_by_reset", b, "abort", "--yes")
	a.Stop() // so that no write is under way
	repair()
	if now := fingerprint(r.root); now != files {
		t.Errorf("the files were\n%s\nand are\n%s", files, now)
	}
	r.restores("2")
}

func TestRacingStartAbortAndResetLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 3)
	for round := range 6 {
		var racers []*harness.Process
		for i, args := range [][]string{
			{"backup", "start", "--continuous", "--dest", r.dest},
			{"backup", "start", "--continuous", "--dest", r.dest, "--tag", "rival"},
			{"backup", "abort", "--yes"},
			{"node", "admin", "reset-streams", "--yes"},
			{"backup", "start", "--continuous", "--dest", r.dest + "-other"},
		} {
			racers = append(racers, harness.Launch(t, harness.Command(append(args, "--url", r.Cluster[(i+round)%3].URL())...)))
		}
		for _, racer := range racers {
			racer.Wait()
		}
		n := r.Cluster[round%3]
		var all admin.Backups
		n.CLIJSON(&all, "backup", "status", "--all")
		active := slices.DeleteFunc(all.Backups, func(b admin.Backup) bool { return b.Ended != nil })
		if len(active) == 2 && active[0].Dest == active[1].Dest {
			t.Fatalf("two tags write to one destination: %+v", active)
		}
		r.expectStreams(n, len(active))
		for _, b := range active {
			r.expect("aborted", n, "abort", "--yes", "--tag", b.Tag)
		}
		r.expectStreams(n, 0)
	}
}
