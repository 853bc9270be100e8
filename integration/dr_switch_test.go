package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestDRSwitchUnderLoadAndBack(t *testing.T) {
	t.Parallel()
	east, west := harness.StartCluster(t, 3, "--allow-flush"), harness.StartCluster(t, 2)
	east[0].Must("FLUSHALL")
	east[0].Must("FLUSHALL") // so that the epochs differ
	drStart(t, east[0], west[0])
	epochs := []uint64{east[0].Status().Epoch, west[0].Status().Epoch}
	acked, stop := drLoad(t, slices.Concat(east, west)...)

	for _, turn := range []struct{ from, to harness.Cluster }{{east, west}, {west, east}, {east, west}} {
		drAwaitMore(t, acked.Load)
		for range 2 { // the second must not switch back
			if status := drRun(t, turn.to[1], "switch"); status.State != "completed" || !status.Released || status.Warnings != nil {
				t.Fatalf("after the switch: %+v", status)
			}
			drExpectReadOnly(t, turn.from...)
		}
		drFollows(t, turn.to[0], turn.from...)
		drStreams(t, turn.from[0], 0)
		drStreams(t, turn.to[0], 1)
	}
	stop()
	west.Sync()
	drFollows(t, west[0], east...)
	for _, n := range slices.Concat(east, west) {
		if got := drCount(t, n, "first") + drCount(t, n, "second"); got != acked.Load() {
			t.Errorf("%s counts %d of %d acknowledged writes", n.ClientAddr(), got, acked.Load())
		}
	}
	if now := []uint64{east[0].Status().Epoch, west[0].Status().Epoch}; !slices.Equal(now, epochs) {
		t.Errorf("the epochs went from %v to %v", epochs, now)
	}
	for _, n := range east {
		if strings.Contains(n.Stderr(), "copying the source") {
			t.Errorf("%s took a new copy", n.Name)
		}
	}
}

func TestDRSwitchThatCannotStart(t *testing.T) {
	t.Parallel()
	src, dst := harness.StartCluster(t, 2, harness.Disk), harness.Start(t)
	drStart(t, src[0], dst)
	wantExit(t, dst.CLI("dr", "switch"), 1, "pass --yes")
	wantExit(t, dst.CLI("dr", "switch", "--yes", "--reverse-url", harness.NewNode(t, "z").URL()), 1, "--reverse-url", "dr abort")
	src[1].Stop()
	wantExit(t, dst.CLI("dr", "switch", "--yes"), 1, "b (unreachable)")
	drFollows(t, src[0], dst)
	drRun(t, dst, "pause")
	wantExit(t, dst.CLI("dr", "switch", "--yes"), 1, "dr resume")
	drExpectReadOnly(t, dst)
}

// drInterruptSwitch leaves a source locked and its destination killed, one write behind.
// The destination cannot drain, because the member that does the work is frozen.
func drInterruptSwitch(t *testing.T) (src *harness.Node, dst harness.Cluster) {
	t.Helper()
	src, dst = harness.Start(t, harness.Disk), harness.StartCluster(t, 2, harness.Disk)
	leader := dst.Leader()
	owner := dst[1-slices.Index(dst, leader)]
	drStart(t, src, owner)
	owner.Freeze()
	src.Must("GCOUNT", "INC", "k", 1)
	command := harness.Launch(t, harness.Command("dr", "switch", "--yes", "--url", leader.URL()))
	src.AwaitStatus("the lock", func(s admin.Status) bool { return s.ReadOnly })
	leader.Kill()
	owner.Kill()
	wantExit(t, command.Wait(), 1, "safe to run again", "dr abort")
	src.Kill()
	src.Start()
	drExpectReadOnly(t, src)
	return src, dst
}

func TestDRSwitchGoesOnAfterAnInterruption(t *testing.T) {
	t.Parallel()
	src, dst := drInterruptSwitch(t)
	dst.Start()
	drAwait(t, src, "starting", "yet to finish `sluice dr switch`")
	drRun(t, dst[0], "switch")
	dst.Expect("1", "GCOUNT", "GET", "k")
	drFollows(t, dst[1], src)
}

func TestDRSwitchCanBeAbandonedAndTriedAgain(t *testing.T) {
	t.Parallel()
	src, dst := drInterruptSwitch(t)
	wantExit(t, src.CLI("dr", "abort", "--yes"), 0, "writable")
	src.Must("GCOUNT", "INC", "k", 1)
	dst.Start()
	drFollows(t, src, dst...)
	drExpectReadOnly(t, dst...)

	drRun(t, dst[0], "switch")
	dst.Expect("2", "GCOUNT", "GET", "k")
	drFollows(t, dst[1], src)
}
