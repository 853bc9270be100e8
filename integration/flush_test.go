package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestFlushNeverShowsOldDataNorLosesTheNextWrite(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	for round := range harness.Rounds(1000) {
		c[0].Must("GCOUNT", "INC", "old", 1)
		c[1].Must("GCOUNT", "INC", "old", 1)
		c[2].Expect("OK", "FLUSHALL")
		c[0].Must("GCOUNT", "INC", "new", round+1)
		c.Expect("0", "GCOUNT", "GET", "old")
		c.Await(strconv.Itoa(round+1), "GCOUNT", "GET", "new")
		c.Expect("0", "GCOUNT", "GET", "old")
	}
}

func TestFlushSurvivesTheRestartOfEveryNode(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[0].Must("GCOUNT", "INC", "old", 1)
	c[1].Expect("OK", "FLUSHALL", "ASYNC")
	c[2].Must("GCOUNT", "INC", "new", 1)
	for _, n := range c {
		n.Kill()
	}
	c[0].Start()
	c[0].Expect("0", "GCOUNT", "GET", "old")
	c.Start()
	expectHistory(t, c[0], "flush") // the entry has been replayed by now
	c.Sync()
	c.Expect("0", "GCOUNT", "GET", "old")
	c.Expect("1", "GCOUNT", "GET", "new")
}

func TestFlushIsVetoedUntilEveryMemberOptsIn(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Disk, "--allow-flush")
	c[2].Flags = []string{harness.Disk, "--allow-flushdb"}
	c.Start()
	c[0].Must("GCOUNT", "INC", "k", 1)
	for _, n := range c {
		expectMentions(t, n.Refuses(admin.NotAllowed, "FLUSHALL"), "--allow-flush", "missing on c")
	}
	c[2].Stop()
	if run := c[0].CLI("node", "admin", "flush", "--force", "--yes"); run.Code != 1 || !strings.Contains(run.Stderr, "NOTALLOWED") {
		t.Fatalf("force overrode the veto: %+v", run)
	}
	c[0].Expect("1", "GCOUNT", "GET", "k")
	expectMentions(t, c[1].Must("SYSTEM", "GETLOG"), "NOTALLOWED")

	// A changed flag counts from the moment the node is back, in both directions.
	c[2].RestartWith(harness.Disk, "--allow-flush")
	c[1].Expect("OK", "FLUSHALL")
	c.Expect("0", "GCOUNT", "GET", "k")
	c[1].RestartWith(harness.Disk)
	expectMentions(t, c[2].Refuses(admin.NotAllowed, "FLUSHALL"), "missing on b")
	expectHistory(t, c[0], "flush")
}

func TestFlushIsUnavailableWithoutAMemberOrAQuorum(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[0].Must("GCOUNT", "INC", "k", 1)
	c[2].Signal(syscall.SIGSTOP)
	awaitStatusProblem(c[0], "is unreachable")
	expectMentions(t, c[0].Refuses(admin.Unavailable, "FLUSHALL"), "cannot reach c", "--force")
	c[1].Kill()
	if run := c[0].CLI("node", "admin", "flush", "--force", "--yes"); run.Code != 1 || !strings.Contains(run.Stderr, "UNAVAILABLE") {
		t.Fatalf("a forced flush without a quorum: %+v", run)
	}
	c[2].Signal(syscall.SIGCONT)
	c.Start()
	expectHistory(t, c[0])
	c.Await("1", "GCOUNT", "GET", "k")
}

func TestFlushIsUnconfirmedByAMemberThatCannotSwitch(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[2].Must("GCOUNT", "INC", "k", 1)
	// A file takes the place of the next epoch's directory.
	obstacle := filepath.Join(c[2].Dir, "data", "epoch-0000000001")
	harness.WriteFile(t, obstacle, "")
	expectMentions(t, c[1].Refuses(admin.Unconfirmed, "FLUSHALL"), "committed", "not confirmed by c")
	c[:2].Expect("0", "GCOUNT", "GET", "k")
	c[2].Refuses(admin.Fenced, "GCOUNT", "GET", "k")
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	c[2].Await("0", "GCOUNT", "GET", "k")
}

func TestFlushRepliesStayTrueWhileLeadersDie(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	var done, perhaps atomic.Uint64
	for range 2 {
		leader := c.Leader()
		var flushing sync.WaitGroup
		for _, n := range slices.DeleteFunc(slices.Clone(c), func(n *harness.Node) bool { return n == leader }) {
			flushing.Go(func() {
				for {
					_, err := n.Try("FLUSHALL")
					switch {
					case err == nil:
						done.Add(1)
						continue
					case strings.HasPrefix(err.Error(), "UNCONFIRMED the flush is committed"):
						done.Add(1)
					case strings.HasPrefix(err.Error(), "UNCONFIRMED"):
						perhaps.Add(1)
					case !strings.HasPrefix(err.Error(), "UNAVAILABLE"):
						t.Error(err)
					}
					return
				}
			})
		}
		enough := done.Load() + 10
		leader.AwaitStatus("some flushes", func(s admin.Status) bool { return s.Epoch >= enough })
		leader.Kill()
		flushing.Wait()
		c.Start()
	}
	if epoch := c[0].Status().Epoch; epoch < done.Load() || epoch > done.Load()+perhaps.Load() {
		t.Fatalf("epoch %d after %d flushes and %d of unknown outcome", epoch, done.Load(), perhaps.Load())
	}
}

func TestForcedFlushIsAppliedByAReturningMember(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	a, b := c[0], c[1]
	a.Must("GCOUNT", "INC", "before", 1)
	c.Sync()
	a.Kill()
	var result admin.Flush
	b.CLIJSON(&result, "node", "admin", "flush", "--force", "--yes")
	if result.Epoch != 1 || !slices.Equal(result.Confirmed, []string{"b", "c"}) || !slices.Equal(result.Unconfirmed, []string{"a"}) {
		t.Fatalf("result: %+v", result)
	}
	b.Must("GCOUNT", "INC", "after", 1)

	// Cut off from the others, a takes a write in the old epoch.
	c[1:].Stop()
	a.Start()
	a.Must("GCOUNT", "INC", "meanwhile", 1)
	c.Start()
	a.AwaitOutput(`flush.*keys=2`)
	c.Sync()
	c.Expect("0", "GCOUNT", "GET", "before")
	c.Expect("0", "GCOUNT", "GET", "meanwhile")
	c.Expect("1", "GCOUNT", "GET", "after")
	expectMentions(t, expectHistory(t, a, "flush")[0].Outcome, "forced without a")
}

func TestNodeWithoutOptInIsFencedAndKeepsItsData(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	fenced := c[2]
	fenced.Must("GCOUNT", "INC", "k", 1)
	fenced.Stop()
	c[0].CLIJSON(new(admin.Flush), "node", "admin", "flush", "--force", "--yes")

	fenced.RestartWith(harness.Disk)
	awaitStatusProblem(c[0], "c is fenced")
	expectMentions(t, fenced.Refuses(admin.Fenced, "GCOUNT", "GET", "k"), "--allow-flush")
	c[0].Refuses(admin.NotAllowed, "FLUSHALL")

	c.Stop()
	fenced.Start()
	fenced.Refuses(admin.Fenced, "GCOUNT", "INC", "k", 1)
	if row := memberRow(fenced.Status(), "c"); row.Keys != 1 || !row.Fenced {
		t.Fatalf("after a restart without peers: %+v", row)
	}
	fenced.RestartWith(harness.Disk, "--allow-flush")
	c.Start()
	c.Expect("0", "GCOUNT", "GET", "k")
}

func TestHistorySaysWhoFlushedAndWhen(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	began := time.Now().Truncate(time.Millisecond)
	conn := c[1].Dial()
	conn.Do("FLUSHALL")
	conn.Do("FLUSHDB")
	event := expectHistory(t, c[2], "flush", "flushdb")[0]
	if event.User != "default" || event.Client != conn.LocalAddr().String() || event.Node != "b" ||
		event.Outcome != "began epoch 1" || event.Time.Before(began) || event.Time.After(time.Now()) {
		t.Fatalf("event: %+v", event)
	}

	// Without a quorum, a node shows its own copy.
	leader := c.Leader()
	c.Stop()
	leader.Start()
	expectHistory(t, leader, "flush", "flushdb")
}

func TestFlushWithTheSameRequestIDAppliesOnce(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--allow-flush")
	c[0].Must("SYSTEM", "FLUSH", "ID", "once")
	c[0].Must("GCOUNT", "INC", "k", 1)
	c[1].Must("SYSTEM", "FLUSH", "ID", "once")
	c.Await("1", "GCOUNT", "GET", "k")
	expectHistory(t, c[2], "flush")
}
