package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// memberRow returns the zero Member if the status has none of that name.
func memberRow(status admin.Status, name string) admin.Member {
	if i := slices.IndexFunc(status.Members, func(m admin.Member) bool { return m.Name == name }); i >= 0 {
		return status.Members[i]
	}
	return admin.Member{}
}

func expectVoters(t *testing.T, n *harness.Node, want string) {
	t.Helper()
	got := ""
	for _, m := range n.Status().Members {
		if m.Voter {
			got += m.Name
		}
	}
	if got != want {
		t.Fatalf("%s lists the voters %q, want %q", n.Name, got, want)
	}
}

func awaitStatusProblem(n *harness.Node, text string) {
	n.AwaitStatus("a problem with "+text, func(s admin.Status) bool {
		return slices.ContainsFunc(s.Problems, func(p admin.Problem) bool { return strings.Contains(p.String(), text) })
	})
}

func expectMentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q does not mention %q", text, part)
		}
	}
}

func TestLoneNodeLeadsAtOnce(t *testing.T) {
	t.Parallel()
	a := harness.Start(t, "--allow-flush")
	a.Expect("OK", "FLUSHALL")
	if status := a.Status(); status.Leader != "a" || status.Epoch != 1 || len(status.Problems) != 0 {
		t.Fatalf("status: %+v", status)
	}
}

func TestFoundingWaitsForEverySeed(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	for _, n := range c {
		n.Seeds = []string{c[0].Addr(), c[1].Addr(), c[2].Addr()}
	}
	c[2].Start()
	c[0].Start()
	awaitStatusProblem(c[0], "start every seed")
	expectMentions(t, c[0].Refuses(admin.Loading, "GCOUNT", "INC", "k", 1), strings.TrimSuffix(c[1].Addr(), ":b"))

	c.Start()
	expectVoters(t, c[1], "abc")
	c[0].Must("GCOUNT", "INC", "k", 1)
	c.Await("1", "GCOUNT", "GET", "k")
}

func TestJoiningThroughAnyMemberKeepsTheVotersOdd(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.Disk)
	c[0].Must("GCOUNT", "INC", "k", 1)
	for _, step := range []struct {
		flags  []string
		voters string
	}{{nil, "a"}, {[]string{harness.Disk}, "abc"}, {[]string{harness.Disk}, "acd"}, {nil, "abcde"}, {nil, "abcde"}} {
		n := c.NewNode(step.flags...)
		n.Seeds = n.Seeds[len(n.Seeds)-1:]
		c = append(c, n)
		c.Start()
		expectVoters(t, n, step.voters)
	}
	c.Await("1", "GCOUNT", "GET", "k")
}

func TestNodesStartAndReplicateWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 5, harness.Disk)
	for _, n := range c {
		n.Kill()
	}
	c[3].Start()
	c[3].Must("GCOUNT", "INC", "k", 1)
	c[4].Start()
	c[4].Await("1", "GCOUNT", "GET", "k")
	awaitStatusProblem(c[4], "no quorum")
	c[4].Stop()
}

func TestTakenNameCannotJoin(t *testing.T) {
	t.Parallel()
	a := harness.Start(t)
	twin := harness.NewNode(t, "a")
	twin.Seeds = []string{a.Addr()}
	twin.Start()
	awaitStatusProblem(twin, "choose another name")
	awaitStatusProblem(a, "cannot join")
}

func TestTwoClustersPointedAtEachOtherStayApart(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk)
	other := harness.NewNode(t, "other", harness.Disk)
	other.Start()
	c[0].Must("GCOUNT", "INC", "k", 1)
	other.Must("GCOUNT", "INC", "k", 10)
	other.Seeds = []string{c[0].Addr()}
	other.Restart()

	awaitStatusProblem(other, "different cluster, "+c[0].Status().ClusterID)
	awaitStatusProblem(c[0], "different cluster, "+other.Status().ClusterID)
	c.Sync()
	c.Expect("1", "GCOUNT", "GET", "k")
	other.Expect("10", "GCOUNT", "GET", "k")
}
