package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestOneShotBackupsReuseTheirTagAndDestination(t *testing.T) {
	onEachDestination(t, 2, nil, func(t *testing.T, r *backupRig) {
		for night, n := range r.Cluster {
			r.count(r.Cluster...)
			if b := r.expect("completed", n, "start", "--dest", r.dest, "--wait"); !b.Restorable || b.LastError != "" || b.Node != n.Name {
				t.Fatalf("%+v", b)
			}
			r.expectStreams(n, 0)
			r.restores(fmt.Sprint(2 * (night + 1)))
		}
		snapshots := r.describe().Snapshots
		if len(snapshots) != 2 {
			t.Fatalf("%+v", snapshots)
		}
		r.restores("2", "--time", snapshots[0].Time.Format(time.RFC3339Nano))
	})
}

func TestContinuousBackupFollowsAFlushAndDrains(t *testing.T) {
	onEachDestination(t, 2, []string{harness.Disk, "--allow-flush"}, func(t *testing.T, r *backupRig) {
		a, b := r.Cluster[0], r.Cluster[1]
		r.count(a)
		r.follow(a)
		r.count(a, b)
		b.Must("FLUSHALL")
		r.count(b)
		r.expect("completed", b, "discontinue")
		r.expect("completed", a, "discontinue")
		r.count(a)
		r.expectStreams(b, 0)
		r.restores("1")
		flushes := r.describe().Flushes
		if len(flushes) != 1 || flushes[0].Before == nil {
			t.Fatalf("%+v", flushes)
		}
		r.restores("3", "--time", flushes[0].Before.Format(time.RFC3339Nano))
	})
}

// Each look at the status comes with so many writes that the files fill before their second is up.
func TestABackupsStatusMovesOnUnderHeavyWrites(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1, harness.Disk)
	n, value := r.Cluster[0], strings.Repeat("heavy", 1<<20/5)
	r.follow(n)
	goal := time.Now().Add(time.Second)
	r.await(n, "a status that covers a second of the writes", func(b admin.Backup) bool {
		covered := b.LagSeconds > 0 && b.LagSeconds < time.Since(goal).Seconds()-0.5
		for range 2 {
			n.Must("SET", "heavy", value)
		}
		return covered
	})
	r.count(n)
	r.expect("completed", n, "discontinue")
	r.restores("1")
}

func TestEndingTheDefaultBackupNamesThoseThatGoOn(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1)
	n := r.Cluster[0]
	r.expect("completed", n, "start", "--dest", r.dest+"-once", "--wait")
	r.follow(n, "--tag", "live")
	exits(t, n.CLI("backup", "discontinue"), 0, `"live" goes on`, "--tag live")
	exits(t, n.CLI("backup", "abort", "--yes"), 0, `"live" goes on`)
	r.expect("completed", n, "discontinue", "--tag", "live")
	if run := n.CLI("backup", "discontinue"); run.Code != 0 || run.Stderr != "" {
		t.Errorf("with no backup left: %+v", run)
	}
}

func TestBackupStartRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1)
	n, outside := r.Cluster[0], t.TempDir()
	harness.WriteFile(t, r.root+"/file", "")
	if err := errors.Join(os.Symlink(outside, r.root+"/out"), os.Symlink("nightly", r.root+"/alias")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{outside, r.root + "/../x", r.root + "/out/x"} {
		r.refused(1, "--backup-root", n, "start", "--dest", "file://"+path)
	}
	r.refused(1, "--backup-root", harness.StartCluster(t, 1)[0], "start", "--dest", r.dest)
	r.refused(1, "not a directory", n, "start", "--dest", "file://"+r.root+"/file/x")
	r.refused(1, "file:///path", n, "start", "--dest", r.root)
	r.refused(1, "printable", n, "start", "--dest", r.dest, "--tag", "a\nb")
	r.refused(1, "at least", n, "start", "--dest", r.dest, "--max-retained", "1KiB")
	r.refused(2, "--dest", n, "start")
	r.refused(2, "--continuous", n, "start", "--dest", r.dest, "--snapshot-interval", "1h")
	r.refused(1, "there is none", n, "status")
	r.expectStreams(n, 0)
	if left := fingerprint(outside, r.folder()); left != "" {
		t.Errorf("refusals left files:\n%s", left)
	}

	r.follow(n)
	r.refused(1, "in use", n, "start", "--dest", r.dest+"2")
	r.refused(1, `"default" already writes`, n, "start", "--dest", "file://"+r.root+"/alias/", "--tag", "other")
	r.refused(1, "--yes", n, "abort")
	r.expectStreams(n, 1)

	if run := harness.NewNode(t, "z", "--backup-root", r.root+"/file").Launch().Wait(); run.Code != 2 || !strings.Contains(run.Stderr, "--backup-root") {
		t.Errorf("a file as --backup-root: %+v", run)
	}
}

func TestBackupStartTestsABucket(t *testing.T) {
	t.Parallel()
	r := s3Rig(t, 1)
	n := r.Cluster[0]
	r.refused(1, "does not exist", n, "start", "--dest", strings.Replace(r.dest, "backups", "absent", 1))
	n.Env = append(r.s3.Env(), "AWS_SECRET_ACCESS_KEY=wrong")
	n.Restart()
	r.Settle()
	r.refused(1, "AWS_SECRET_ACCESS_KEY", n, "start", "--dest", r.dest)
	r.s3.Kill()
	r.refused(1, "connection refused", n, "start", "--dest", r.dest)
	r.expectStreams(n, 0)
}

func TestPausedBackupResumesAndDrains(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 2)
	a, b := r.Cluster[0], r.Cluster[1]
	r.follow(a)
	r.expect("paused", b, "pause")
	r.expect("paused", a, "pause")
	r.await(b, "behind", func(b admin.Backup) bool { return b.LagSeconds > 0.5 })
	files := fingerprint(r.root)
	r.count(a, b)
	r.await(b, "far behind", func(b admin.Backup) bool { return b.LagSeconds > 2 })
	if fingerprint(r.root) != files {
		t.Error("a paused backup wrote a file")
	}
	r.expect("running", b, "resume")
	r.awaitStored(b)
	r.restores("2")

	r.expect("paused", a, "pause")
	r.count(b)
	r.expect("completed", b, "discontinue")
	r.restores("3")
	r.refused(1, "ended as completed", a, "resume")
	if a := r.describe(); len(a.Snapshots) != 1 || len(a.Gaps) != 0 {
		t.Errorf("%+v", a)
	}
}

func TestBackupSnapshotsOnlyWhatChangedAndIdlesInSilence(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1, harness.Disk)
	n := r.Cluster[0]
	r.follow(n, "--snapshot-interval", "300ms")
	first := r.do(n, "status").LastSnapshot
	r.count(n)
	r.await(n, "snapshotted again", func(b admin.Backup) bool { return b.LastSnapshot.After(*first) })
	r.awaitStored(n)

	// The state file holds the index of the last Raft entry. The log itself is written to by the disk's probe.
	files, since := "", time.Now()
	harness.Eventually(t, func() error {
		r.do(n, "status")
		if now := fingerprint(r.root, filepath.Join(n.Dir, "control", "state")); now != files {
			files, since = now, time.Now()
		}
		if time.Since(since) < 3*recordPeriod {
			return errors.New("an idle cluster goes on writing backup files or Raft entries")
		}
		return nil
	})
	r.awaitStored(n)
	if a := r.describe(); len(a.Snapshots) != 2 {
		t.Errorf("%+v", a.Snapshots)
	}
}

// recordPeriod is how often a busy backup writes a file and an entry.
const recordPeriod = time.Second

func TestBackupTakesANewSnapshotAfterAGap(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 2, "--allow-forget")
	a, b := r.Cluster[0], r.Cluster[1]
	r.count(a)
	r.follow(a)
	r.expect("paused", a, "pause")
	r.await(a, "behind", func(b admin.Backup) bool { return b.LagSeconds > 0.5 })
	r.count(a, b)
	for _, n := range r.Cluster { // each gets the data back from the other, but not the log
		r.Sync()
		n.Must("SYSTEM", "FORGETALL")
	}
	r.Sync()
	r.expect("completed", a, "discontinue")
	r.restores("3")
	if a := r.describe(); len(a.Snapshots) != 2 || len(a.Gaps) != 1 {
		t.Errorf("%+v", a)
	}
}

func TestBackupStartsOverInAnEmptiedDestination(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1)
	n := r.Cluster[0]
	r.count(n)
	r.follow(n)
	r.awaitStored(n)
	if err := os.Rename(r.folder(), r.folder()+"-moved"); err != nil {
		t.Fatal(err)
	}
	r.count(n)
	r.expect("completed", n, "discontinue")
	r.restores("2")
}
