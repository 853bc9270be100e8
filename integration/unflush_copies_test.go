package integration

import (
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestABackupFollowsAnUnflushAndAFixture(t *testing.T) {
	t.Parallel()
	r := folderRig(t, 3, harness.Disk, "--allow-flush")
	c := r.Cluster
	r.follow(c[0])
	var moments []time.Time
	step := func(command ...any) {
		c[1].Must(command...)
		r.awaitStored(c[0])
		r.count(c...)
		moments = append(moments, time.Now())
		r.awaitStored(c[0])
	}
	step("PING")
	step("SYSTEM", "FIXTURE", "SAVE", "three")
	step("FLUSHALL")
	step("SYSTEM", "UNFLUSH")
	step("SYSTEM", "FIXTURE", "LOAD", "three")
	r.expect("completed", c[0], "discontinue")
	for i, want := range []string{"3", "6", "3", "12", "6"} {
		r.restores(want, "--time", rfc3339(moments[i]))
	}
	r.restores("12", "--before-flush")
	r.restores("6", "--before-flush", "0")
	r.offline("backup", "verify", "--dest", r.dest)
}

// The destination has not opted in to flushes, and need not for an epoch that deletes nothing.
func TestDRFollowsAnUnflushWithoutDroppingAnything(t *testing.T) {
	t.Parallel()
	source := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	destination := harness.StartCluster(t, 2, harness.Disk)
	setKeys(t, source[0], "old", 3000)
	source[0].Must("FLUSHALL")
	source[0].Must("SET", "since", 1)
	drStart(t, source[0], destination[0])
	epoch := destination[0].Status().Epoch
	exits(t, source[1].CLI("node", "admin", "unflush", "--dry-run"), 0, `The DR copy "default" will follow`)
	unflush(source[1])
	source[2].Must("SET", "after", 1)
	destination.Await("3002", "DBSIZE")
	drAwait(t, destination[0], "running", "")
	if now := destination[0].Status().Epoch; now != epoch {
		t.Fatalf("the destination went from epoch %d to %d", epoch, now)
	}
}

func TestADestinationCanUndoItsLostSourcesFlush(t *testing.T) {
	t.Parallel()
	source := harness.Start(t, harness.Disk, "--allow-flush")
	destination := harness.StartCluster(t, 2, harness.Disk, "--allow-flush")
	setKeys(t, source, "seed", 10)
	source.Must("SYSTEM", "FIXTURE", "SAVE", "seed")
	drStart(t, source, destination[0])
	source.Must("SET", "extra", 1)
	destination.Await("11", "DBSIZE")
	source.Must("SYSTEM", "FIXTURE", "LOAD", "seed")
	destination.Await("10", "DBSIZE")
	drAwait(t, destination[0], "running", "")

	source.Must("FLUSHALL")
	source.Must("SET", "since", 1)
	destination.Await("1", "GET", "since")
	source.Kill()
	exits(t, destination[0].CLI("node", "admin", "unflush", "--yes"), 1, "READONLY", "dr abort")
	drRun(t, destination[0], "abort", "--dstonly")
	unflush(destination[1])
	destination.Expect("11", "DBSIZE")
}
