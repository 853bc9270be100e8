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

// expectHistory checks the actions in a node's history, and returns its events.
func expectHistory(t *testing.T, n *harness.Node, actions ...string) []admin.Event {
	t.Helper()
	var history admin.History
	n.CLIJSON(&history, "node", "admin", "history")
	if !slices.EqualFunc(history.Events, actions, func(e admin.Event, action string) bool { return e.Action == action }) {
		t.Fatalf("%s has the history %+v, want %v", n.Name, history.Events, actions)
	}
	return history.Events
}

func TestRemoveTheLeaderAndRejoin(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	gone := c.Leader()
	rest := slices.DeleteFunc(slices.Clone(c), func(n *harness.Node) bool { return n == gone })
	if run := rest[0].CLI("node", "admin", "remove", "--name", "nobody", "--yes"); run.Code != 1 || !strings.Contains(run.Stderr, "no member is named") {
		t.Fatalf("removing an unknown name: %+v", run)
	}

	gone.Must("GCOUNT", "INC", "k", 1)
	rest[0].CLIJSON(new(struct{}), "node", "admin", "remove", "--name", gone.Name, "--yes")
	expectMentions(t, gone.Refuses(admin.Fenced, "GCOUNT", "GET", "k"), "removed", "--rejoin")
	rest.Settle()
	rest.Await("1", "GCOUNT", "GET", "k")
	expectMentions(t, expectHistory(t, rest[1], "remove")[0].Outcome, "removed "+gone.Name)

	gone.Restart()
	gone.Refuses(admin.Fenced, "GCOUNT", "GET", "k")
	gone.RestartWith(harness.Disk, "--rejoin")
	c.Settle()
	gone.Must("GCOUNT", "INC", "k", 1)
	c.Await("2", "GCOUNT", "GET", "k")
}

func TestRemovedNodeHandsOverItsWritesWhenItReturns(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	c[:2].Stop()
	c[2].Must("GCOUNT", "INC", "k", 7)
	c[2].Kill()
	c[0].Start()
	c[1].Start()
	c[0].Expect("OK", "SYSTEM", "REMOVE", "c")

	c[2].Start()
	awaitStatusProblem(c[2], "removed")
	c[:2].Await("7", "GCOUNT", "GET", "k")
	c[:2].Settle()
}

func TestLastMemberCannotBeRemoved(t *testing.T) {
	t.Parallel()
	expectMentions(t, harness.Start(t).Refuses(admin.Failed, "SYSTEM", "REMOVE", "a"), "last member")
}

func TestWipedNodeReplacesItsRecord(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[0].Must("FLUSHALL")
	c[0].Must("GCOUNT", "INC", "k", 100)
	c.Sync()
	// The first node has no seeds, so it founds a cluster of its own and has to give that up.
	for _, n := range []*harness.Node{c[2], c[0]} {
		before := memberRow(c[1].Status(), n.Name).ID
		n.Kill()
		if err := os.RemoveAll(n.Dir); err != nil {
			t.Fatal(err)
		}
		c.Start()
		if memberRow(c[1].Status(), n.Name).ID == before {
			t.Fatalf("%s came back under its old id", n.Name)
		}
		n.Await("100", "GCOUNT", "GET", "k")
	}
	expectVoters(t, c[0], "abc")
	expectHistory(t, c[0], "flush", "replace", "replace")
}

func TestAddressesChangeBetweenStarts(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	id := memberRow(c[0].Status(), "c").ID
	c[2].ClusterPort, c[2].Seeds = harness.FreePorts(t, 1), nil
	c[2].Restart()
	c.Settle()

	c.Stop()
	for _, n := range c {
		n.ClusterPort = harness.FreePorts(t, 1)
		n.Seeds = []string{c[0].Addr()}
	}
	c.Start()
	if row := memberRow(c[1].Status(), "c"); row.ID != id || row.Addr+":c" != c[2].Addr() {
		t.Fatalf("c is on record as %+v", row)
	}
	c[1].Expect("OK", "FLUSHALL")
	c[1].Must("GCOUNT", "INC", "k", 1)
	c.Await("1", "GCOUNT", "GET", "k")
}

func TestMemoryOnlyNodesLeaveOnACleanStop(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--allow-flush")
	for ; len(c) > 1; c = c[1:] {
		c[0].Must("GCOUNT", "INC", "k", 1)
		c[0].Stop()
		c[1:].Settle()
	}
	c[0].Expect("2", "GCOUNT", "GET", "k")
	c[0].Expect("OK", "FLUSHALL")
	expectHistory(t, c[0], "leave", "leave", "flush")
}

func TestCrashedMemoryOnlyNodeStaysOnRecordUntilReplaced(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	c[0].Must("GCOUNT", "INC", "k", 1)
	c[2].Kill()
	awaitStatusProblem(c[0], "remove --name c")
	c.Start()
	c[2].Await("1", "GCOUNT", "GET", "k")
	expectVoters(t, c[2], "abc")
}

func TestCopiedDirectoryDoesNotDisplaceItsOriginal(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	twin := harness.NewNode(t, "c", harness.Disk)
	c[2].Stop()
	if err := os.CopyFS(twin.Dir, os.DirFS(c[2].Dir)); err != nil {
		t.Fatal(err)
	}
	c.Start()
	if run := twin.Launch().Wait(); run.Code != 1 || !strings.Contains(run.Stderr, "is a copy") {
		t.Fatalf("the copy's start: %+v", run)
	}

	// Once the original has moved, the copy cannot find it, but the peers can.
	c[2].ClusterPort = harness.FreePorts(t, 1)
	c[2].Restart()
	c.Settle()
	twin.Start()
	awaitStatusProblem(twin, "copy of the data directory of c")
	expectMentions(t, twin.Refuses(admin.Fenced, "GCOUNT", "INC", "k", 1), "empty --disk-dir")
	c.Settle()
	if row := memberRow(c[0].Status(), "c"); row.Addr+":c" != c[2].Addr() {
		t.Fatalf("c is on record as %+v", row)
	}
}

func TestRecoverAndRejoin(t *testing.T) {
	t.Parallel()
	for name, recoverFrom := range map[string]func(*testing.T, *harness.Node) harness.Result{
		"online": func(_ *testing.T, n *harness.Node) harness.Result { return n.CLI("node", "admin", "recover", "--yes") },
		"offline": func(t *testing.T, n *harness.Node) harness.Result {
			args := []string{"node", "admin", "recover", "--disk-dir", n.Dir, "--yes"}
			if run := harness.Run(t, args...); run.Code != 1 {
				t.Fatalf("recovering the directory of a running node: %+v", run)
			}
			n.Kill()
			defer n.Start()
			return harness.Run(t, args...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
			a, b := c[0], c[1]
			expectMentions(t, b.Refuses(admin.Failed, "SYSTEM", "RECOVER"), "has a leader")
			a.Must("FLUSHALL")
			b.Must("GCOUNT", "INC", "k", 1)
			old := b.Status().ClusterID
			a.Kill()
			c[2].Kill()

			if run := recoverFrom(t, b); run.Code != 0 || !strings.Contains(run.Stdout, "a, c") {
				t.Fatalf("recover: %+v", run)
			}
			c[1:2].Settle()
			if status := b.Status(); status.ClusterID == old || status.Epoch != 1 {
				t.Fatalf("status after the recovery: %+v", status)
			}

			b.Stop()
			a.Start()
			a.Must("GCOUNT", "INC", "k", 10) // it cannot know of the recovery yet
			b.Start()
			awaitStatusProblem(a, "--rejoin")
			a.AwaitStatus("no advice to recover again", func(s admin.Status) bool {
				return len(s.Problems) > 0 && !strings.Contains(fmt.Sprint(s.Problems), "admin recover")
			})
			a.RestartWith(harness.Disk, "--allow-flush", "--rejoin")
			c[2].RestartWith(harness.Disk, "--allow-flush", "--rejoin")
			c.Settle()
			c.Await("11", "GCOUNT", "GET", "k")
			expectHistory(t, c[2], "flush", "recover")
		})
	}
}
