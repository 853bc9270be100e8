package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestDRAbortUnderLoad(t *testing.T) {
	t.Parallel()
	src, dst := harness.StartCluster(t, 2), harness.StartCluster(t, 3)
	acked, _ := drLoad(t, src...)
	drStart(t, src[0], dst[0])
	drAwaitMore(t, func() int64 { return drCount(t, dst[2], "second") })
	wantExit(t, dst[1].CLI("dr", "abort"), 1, "pass --yes")
	if status := drRun(t, dst[1], "abort"); status.State != "aborted" || status.LastApplied.IsZero() || status.Warnings != nil {
		t.Errorf("after the abort: %+v", status)
	}
	first, second := drCount(t, dst[0], "first"), drCount(t, dst[0], "second")
	if first < second || first > second+int64(len(src)) {
		t.Errorf("first is %d and second %d, which the source never held", first, second)
	}
	drAwaitMore(t, acked.Load)
	dst.Expect(fmt.Sprint(first), "GCOUNT", "GET", "first")
	dst.Expect(fmt.Sprint(second), "GCOUNT", "GET", "second")
	dst.Expect("OK", "GCOUNT", "INC", "k", 1)
	expectIdentical(t, dst[0])
	drStreams(t, src[1], 0)
	expectHistory(t, dst[0], "flush", "dr-start", "dr-abort")
}

func TestDRAbortWithoutTheSource(t *testing.T) {
	t.Parallel()
	src, dst := drPair(t, harness.Disk, "--allow-flush")
	wantExit(t, dst.CLI("dr", "abort", "--yes", "--dstonly", "--cleanup"), 2)
	wantExit(t, dst.CLI("dr", "abort", "--yes", "--dstonly"), 0, "aborted_partially", "Last applied: 2", "reset-streams")
	old := drStreams(t, src, 1)[0]
	drStart(t, src, dst, "--flush")
	if drStreams(t, src, 1)[0].ID == old.ID {
		t.Error("the new run reads the old stream")
	}

	src.Stop()
	wantExit(t, dst.CLI("dr", "abort", "--yes"), 0, "aborted_partially", "unreachable")
	dst.Must("GCOUNT", "INC", "k", 1)
	wantExit(t, dst.CLI("dr", "abort", "--yes", "--cleanup"), 1, "may still hold")
	src.Start()
	drStreams(t, src, 1)
	wantExit(t, dst.CLI("dr", "abort", "--yes", "--cleanup"), 0, "is aborted.")
	drStreams(t, src, 0)
	dst.Expect("2", "GCOUNT", "GET", "k")
}

func TestDRNoticesAReset(t *testing.T) {
	t.Parallel()
	src, running := drPair(t, harness.Disk)
	offline, paused, resumed, successor := harness.Start(t, harness.Disk), harness.Start(t), harness.Start(t), harness.Start(t)
	for _, n := range []*harness.Node{offline, paused, resumed} {
		drStart(t, src, n)
	}
	drRun(t, paused, "pause")
	drRun(t, resumed, "pause")
	offline.Stop()
	drReset(t, src)
	drStart(t, src, successor) // a new stream of the same tag
	src.Must("GCOUNT", "INC", "k", 1)
	offline.Start()
	wantExit(t, resumed.CLI("dr", "resume"), 1, "aborted_source_stream_ended")

	for _, n := range []*harness.Node{running, offline, paused, resumed} {
		drAwait(t, n, "aborted_source_stream_ended", "was reset")
		drExpectReadOnly(t, n)
		awaitStatusProblem(n, "still read-only")
		n.Expect("1", "GCOUNT", "GET", "k")
	}
	drFollows(t, src, successor)
	drRun(t, successor, "pause")
	awaitInfo(t, src, "connected_clients:1") // nobody polls any more
	if status := drRun(t, offline, "abort", "--cleanup"); status.State != "aborted" {
		t.Errorf("after the abort: %+v", status)
	}
	offline.Must("GCOUNT", "INC", "k", 1)
	drStreams(t, src, 1)
}

func TestDRPausedPastTheCap(t *testing.T) {
	t.Parallel()
	src, dst := harness.Start(t, harness.Disk), harness.Start(t)
	drStart(t, src, dst, "--max-retained", "1MiB")
	drRun(t, dst, "pause")
	for range 40 {
		src.Must("MVREG", "SET", "k", strings.Repeat("x", 100<<10))
	}
	drAwait(t, dst, "aborted_overflow", "cap")
	drStreams(t, src, 0)
	src.Must("GCOUNT", "INC", "k", 1)
	drExpectKeys(t, 0, dst)
}

func TestDRRunbookForASiteThatIsGone(t *testing.T) {
	t.Parallel()
	const written = 20 << 20
	src, dst := drPair(t, harness.Disk, "--log-retention=1MiB")
	dst.Kill()
	for range 80 {
		src.Must("MVREG", "SET", "k", strings.Repeat("x", written/80))
	}
	var id string
	harness.Eventually(t, func() error {
		stream := drStreams(t, src, 1)[0]
		id = stream.ID
		if stream.RetainedBytes < written*9/10 || drLogBytes(src) < written {
			return fmt.Errorf("the growth does not show: %+v, with %d bytes of log", stream, drLogBytes(src))
		}
		return nil
	})
	wantExit(t, harness.Runbook(t, "docs/dr.md", "The DR site is gone and the disk is filling", map[string]string{"SOURCE": src.URL(), "STREAM": id}), 0, id)
	drStreams(t, src, 0)
	harness.Eventually(t, func() error {
		if size := drLogBytes(src); size > written/4 {
			return fmt.Errorf("the log still takes %d bytes", size)
		}
		return nil
	})
	src.Expect("1", "GCOUNT", "GET", "k")
}

func TestDRCopiedDisks(t *testing.T) {
	t.Parallel()
	src, dst := drPair(t, harness.Disk)
	dst.Stop()
	stale := drClone(t, dst)
	dst.Start()
	drFollows(t, src, dst)
	dst.Freeze()
	live, aborted, usurper := drClone(t, dst), drClone(t, dst), drClone(t, dst)
	// A node refuses to start on a copy while the original answers at its address, so the copies start first.
	src.Freeze()
	for _, n := range []*harness.Node{stale, live, aborted} {
		n.Launch()
	}
	for _, n := range []*harness.Node{stale, live, aborted} {
		n.AwaitOutput("cluster listener ready")
	}
	for _, n := range []*harness.Node{live, aborted} {
		drRun(t, n, "pause")
	}
	dst.Signal(syscall.SIGCONT)
	src.Signal(syscall.SIGCONT)
	drFollows(t, src, dst)

	drRun(t, live, "resume")
	wantExit(t, aborted.CLI("dr", "abort", "--cleanup", "--yes"), 1, "not released", dst.ClientAddr())
	for _, n := range []*harness.Node{stale, live} {
		drAwait(t, n, "failed", dst.ClientAddr())
		wantExit(t, n.CLI("dr", "abort", "--yes"), 0, "aborted_partially", "not released")
	}
	drFollows(t, src, dst)

	// With the original away a copy can take over, and the original says so when it is back.
	dst.Stop()
	usurper.Start()
	drFollows(t, src, usurper)
	dst.Start()
	drAwait(t, dst, "failed", usurper.ClientAddr())
	dst.Expect("1", "GCOUNT", "GET", "k")
	drExpectReadOnly(t, dst)
}

func TestDRRaceOfStartAbortAndReset(t *testing.T) {
	t.Parallel()
	src, dst := harness.Start(t), harness.StartCluster(t, 2)
	start := fmt.Sprintf(`{"tag":"default","source":{"addrs":[%q]}}`, src.ClientAddr())
	for round := range 15 {
		done := make(chan struct{})
		race := func(n *harness.Node, args ...any) {
			for range 1 + round%4 {
				_, _ = n.Try(args...) // any of them may lose
			}
			done <- struct{}{}
		}
		go race(dst[0], "SYSTEM", "DR", "START", start)
		go race(dst[1], "SYSTEM", "DR", "START", start)
		go race(dst[round%2], "SYSTEM", "DR", "ABORT", `{"tag":"default"}`)
		go race(src, "SYSTEM", "STREAMS", "RESET")
		for range 4 {
			<-done
		}
		if run := dst[0].CLI("dr", "abort", "--cleanup", "--yes"); !strings.Contains(run.Stderr, "there is none") {
			wantExit(t, run, 0, "is aborted.")
		}
		drStreams(t, src, 0)
		for _, n := range dst {
			if n.Status().ReadOnly {
				t.Fatalf("round %d left %s read-only", round, n.Name)
			}
		}
	}
}
