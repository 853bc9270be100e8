package integration

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestBackupTimesAFlushThatAPowerLossTookFromTheLog(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 1, harness.Disk, "--allow-flush")
	n := r.Cluster[0]
	r.follow(n)
	r.count(n)
	r.awaitStored(n)
	r.expect("paused", n, "pause")
	segments, _ := filepath.Glob(filepath.Join(n.Dir, "*", "*", "log", "*"))
	if len(segments) != 1 {
		t.Fatalf("the log is %v, want one segment", segments)
	}
	unflushed, err := os.ReadFile(segments[0])
	if err != nil {
		t.Fatal(err)
	}
	before := time.Now()
	n.Must("FLUSHALL")
	n.Stop()
	if err := os.WriteFile(segments[0], unflushed, 0o600); err != nil {
		t.Fatal(err)
	}
	restarted := time.Now()
	n.Start()
	r.Settle()
	r.expect("completed", n, "discontinue")
	if flushes := r.describe().Flushes; len(flushes) != 1 || flushes[0].Time.Before(before) || flushes[0].Time.After(restarted) {
		t.Errorf("the flushes are %+v, want one between %v and %v", flushes, before, restarted)
	}
	r.restores("1", "--time", rfc3339(before))
}
