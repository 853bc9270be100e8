package integration

import (
	"os"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestRestoreTakesTheClustersOwnBackupFromASharedFolder(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	production, other := harness.Start(t, v.flag(), "--allow-flush"), harness.Start(t, v.flag())
	production.Must("SET", "owner", "production")
	v.start(production, "--wait")
	other.Must("SET", "owner", "other")
	v.start(other, "--wait")
	ours, theirs := production.Status().ClusterID, other.Status().ClusterID

	exits(t, v.restore(production, "--flush"), 1, "the backup of cluster "+ours)
	exits(t, v.restore(production, "--flush", "--yes"), 0, "this cluster's own backup")
	production.Expect("production", "GET", "owner")

	fresh := harness.Start(t)
	exits(t, v.restore(fresh), 1, "--cluster "+ours, "--cluster "+theirs)
	exits(t, v.restore(fresh, "--cluster", theirs), 0, "ANOTHER cluster, "+theirs)
	fresh.Expect("other", "GET", "owner")

	exits(t, harness.Run(t, "backup", "delete", "--dest", v.url()), 1, ours, theirs)
	exits(t, harness.Run(t, "backup", "delete", "--dest", v.url(), "--cluster", ours, "--yes"), 0)
	exits(t, v.restore(production, "--flush", "--yes"), 1, "own backup is gone", "--cluster "+theirs)
	production.Expect("production", "GET", "owner")
}

func TestARecoveredClusterKnowsItsEarlierBackup(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n, other := harness.Start(t, v.flag(), harness.Disk, "--allow-flush"), harness.Start(t, v.flag())
	n.Must("SET", "k", "before")
	v.start(n, "--wait")
	first, earlier := v.await("a snapshot", func(admin.Archive) bool { return true }), n.Status().ClusterID
	other.Must("SET", "k", "other")
	v.start(other, "--wait")
	n.Stop()
	exits(t, harness.Run(t, "node", "admin", "recover", "--disk-dir", n.Dir, "--yes"), 0)
	harness.Cluster{n}.Start()

	exits(t, v.restore(n, "--flush", "--yes"), 0, "its id was "+earlier)
	n.Expect("before", "GET", "k")
	n.Must("SET", "k", "after")
	v.start(n, "--wait")
	exits(t, v.restore(n, "--flush", "--yes", "--time", rfc3339(*first.RestorableTo)), 0, "its id was "+earlier)
	n.Expect("before", "GET", "k")
	exits(t, v.restore(n, "--flush", "--yes"), 0)
	n.Expect("after", "GET", "k")
}

func TestABackupThatLostAFileCompletesOnlyWithANewSnapshot(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(logs []string) error{
		"a middle file is deleted":   func(logs []string) error { return os.Remove(logs[len(logs)/2]) },
		"the last file is deleted":   func(logs []string) error { return os.Remove(logs[len(logs)-1]) },
		"a middle file is cut short": func(logs []string) error { return os.Truncate(logs[len(logs)/2], 100) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := newVault(t)
			n := harness.Start(t, v.flag())
			v.start(n, "--continuous")
			for range 3 {
				v.write(n, "INCR", "k")
			}
			if err := spoil(v.files("log/*/*")); err != nil {
				t.Fatal(err)
			}
			exits(t, n.CLI("backup", "discontinue"), 0, "completed")
			target := harness.Start(t)
			exits(t, v.restore(target), 0)
			target.Expect("3", "GET", "k")
		})
	}
}

func TestABackupThatHasNotEndedCannotBeDeleted(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n := harness.Start(t, v.flag())
	n.Must("SET", "k", 1)
	v.start(n, "--continuous", "--wait", "--tag", "live")
	deletion := []string{"backup", "delete", "--dest", v.url(), "--yes"}
	exits(t, harness.Run(t, deletion...), 1, "nothing was removed", "abort --tag live")
	exits(t, n.CLI("backup", "pause", "--tag", "live"), 0)
	exits(t, harness.Run(t, deletion...), 1, "nothing was removed")
	exits(t, harness.Run(t, "backup", "verify", "--dest", v.url()), 0)

	exits(t, n.CLI("backup", "abort", "--tag", "live", "--yes"), 0)
	exits(t, harness.Run(t, deletion...), 0)
	if left, err := os.ReadDir(v.dir()); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestRestoreToAMomentInAnIdleStretch(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n := harness.Start(t, v.flag())
	v.start(n, "--continuous")
	v.write(n, "SET", "k", 1)
	// The files that follow a write are stored within a second or two; only the lease moves the range further.
	written := time.Now()
	idle := v.await("an idle stretch", func(a admin.Archive) bool { return a.RestorableTo.After(written.Add(3 * time.Second)) })
	n.Kill()
	dead := time.Now()

	target := harness.Start(t)
	exits(t, v.restore(target, "--time", rfc3339(dead.Add(time.Hour))), 1, "the backup ends at")
	exits(t, v.restore(target, "--time", rfc3339(*idle.RestorableTo)), 0)
	target.Expect("1", "GET", "k")

	// The lease also shows that the last files are gone, which no other file could.
	for _, path := range v.files("log/*/*") {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	exits(t, v.restore(harness.Start(t)), 1, "is missing")
	exits(t, harness.Run(t, "backup", "verify", "--dest", v.url()), 1, "is missing")
}
