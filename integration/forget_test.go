package integration

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestForgetNeedsItsFlagButTheSignalDoesNot(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	n.Must("GCOUNT", "INC", "k", 1)
	wantText(t, "the refusal", n.Refuses(admin.NotAllowed, "SYSTEM", "FORGETALL"), "--allow-forget")
	n.Expect("1", "GCOUNT", "GET", "k")
	n.Signal(syscall.SIGUSR2)
	n.Await("0", "GCOUNT", "GET", "k")
	n.AwaitOutput("forgot")
	wantText(t, "GETLOG", n.Must("SYSTEM", "GETLOG"), "refused a forget", "forgot")
}

func TestLoneNodeForgetsWhatIsNotOnDisk(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"--allow-forget": ":0", harness.Disk: ":5"} {
		n := harness.Start(t, flag, "--allow-forget", "--allow-flush")
		n.Expect("OK", "FLUSHALL")
		before, conn := n.Status(), n.Dial()
		conn.Do("GCOUNT", "INC", "k", "5")
		wantExit(t, n.CLI("node", "admin", "forget", "--yes"), 0)
		wantText(t, "a read on an open connection", conn.Do("GCOUNT", "GET", "k"), want)
		if after := n.Status(); after.Epoch != 1 || after.Members[0].ID != before.Members[0].ID {
			t.Errorf("status went from %+v to %+v", before, after)
		}
	}
}

func TestLoneNodeForgetsWithoutGrowing(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--allow-forget", "--log-level=error")
	// The heap is judged at its lowest, which is just after a collection.
	run := func(rounds int) (heap, goroutines int) {
		heap = 1 << 62
		for i := range rounds {
			n.Must("MVREG", "SET", "k", i)
			n.Expect("OK", "SYSTEM", "FORGETALL")
			if rounds-i < 300 {
				heap = min(heap, infoNumber(t, n, "used_memory"))
			}
		}
		return heap, infoNumber(t, n, "goroutines")
	}
	heap, goroutines := run(300)
	if laterHeap, laterGoroutines := run(harness.Rounds(10_000)); laterHeap > heap+1<<20 || laterGoroutines > goroutines+2 {
		t.Errorf("the heap went from %d to %d bytes, and goroutines from %d to %d", heap, laterHeap, goroutines, laterGoroutines)
	}
}

func TestMemberRefillsAndIsRateLimited(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, "--allow-forget", "--forget-interval=1h")
	c[0].Must("GCOUNT", "INC", "k", 100)
	c[0].Expect("OK", "SYSTEM", "FORGETALL")
	c.Await("100", "GCOUNT", "GET", "k")
	wantText(t, "the refusal", c[0].Refuses(admin.RateLimited, "SYSTEM", "FORGETALL"), "--forget-interval", "retry in")
}

func TestIncrementBeforeTheRefillIsNotLost(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, shortLog, "--transfer-rate=100KiB")
	c[0].Must("GCOUNT", "INC", "k", 100)
	outrunLog(t, c[1])
	c[0].Signal(syscall.SIGUSR2)
	c[0].AwaitOutput("forgot")
	c[0].Await("OK", "GCOUNT", "INC", "k", 1) // LOADING has written nothing
	c[0].Expect("101", "GCOUNT", "GET", "k")
	c.Await("101", "GCOUNT", "GET", "k")
}

func TestMemoryOnlyMemberKeepsWritesItCannotHandOver(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, "--allow-forget")
	c[1].Freeze()
	c[0].Must("GCOUNT", "INC", "k", 7)
	c[0].Refuses(admin.Unavailable, "SYSTEM", "FORGETALL")
	c[0].Must("GCOUNT", "INC", "k", 1)
	c[1].Signal(syscall.SIGCONT)
	c[0].Await("OK", "SYSTEM", "FORGETALL")
	c.Await("8", "GCOUNT", "GET", "k")
}

func TestMembersThatForgetTogetherUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, "--allow-forget", "--forget-interval=0")
	var in increments
	stopA, stopB := in.run(t, c[0]), in.run(t, c[1])
	results := make(chan error)
	for _, n := range c {
		go func() {
			err := fmt.Errorf("%s never forgot", n.Name)
			for range 10 {
				if _, refused := n.Try("SYSTEM", "FORGETALL"); refused == nil {
					err = nil
				}
			}
			results <- err
		}()
	}
	for range c {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	stopA()
	stopB()
	c.Sync()
	in.check(t, c[0])
	in.check(t, c[1])
}
