package harness

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
)

// Cluster is nodes named a, b, c and so on.
type Cluster []*Node

// NewCluster prepares up to 26 nodes but does not start them. The first has no
// seeds, and so founds the cluster; each of the others lists all before it.
func NewCluster(t testing.TB, size int, flags ...string) Cluster {
	t.Helper()
	c := Cluster{NewNode(t, "a", flags...)}
	for len(c) < size {
		c = append(c, c.NewNode(flags...))
	}
	return c
}

// StartCluster starts a cluster and waits until it has settled.
func StartCluster(t testing.TB, size int, flags ...string) Cluster {
	t.Helper()
	c := NewCluster(t, size, flags...)
	c.Start()
	return c
}

// NewNode prepares the next node, with all of c as its seeds. Append it to c.
func (c Cluster) NewNode(flags ...string) *Node {
	c[0].t.Helper()
	n := NewNode(c[0].t, string(rune('a'+len(c))), flags...)
	for _, seed := range c {
		n.Seeds = append(n.Seeds, seed.Addr())
	}
	return n
}

// Start starts the nodes that are not running, and waits until the cluster has settled.
func (c Cluster) Start() {
	c[0].t.Helper()
	for _, n := range c {
		if n.Process == nil || !n.Running() {
			n.Start()
		}
	}
	c.Settle()
}

// Stop stops the running nodes cleanly, last first.
func (c Cluster) Stop() {
	c[0].t.Helper()
	for _, n := range slices.Backward(c) {
		if n.Running() {
			n.Stop()
		}
	}
}

// Settle waits until every node sees exactly these members, all reachable, filled and in step,
// with a leader and no change of voters to come.
func (c Cluster) Settle() {
	c[0].t.Helper()
	for _, n := range c {
		n.AwaitStatus(fmt.Sprintf("%d settled members", len(c)), func(s admin.Status) bool {
			absent := slices.ContainsFunc(s.Members, func(m admin.Member) bool { return !m.Reachable })
			return len(s.Members) == len(c) && !absent && s.Leader != "" && s.Settled && !s.Filling() && s.InStep()
		})
	}
}

// Leader waits until the first running node names a running leader, and returns that.
func (c Cluster) Leader() *Node {
	c[0].t.Helper()
	running := slices.DeleteFunc(slices.Clone(c), func(n *Node) bool { return n.Process == nil || !n.Running() })
	leader := -1
	running[0].AwaitStatus("a leader", func(s admin.Status) bool {
		leader = slices.IndexFunc(running, func(n *Node) bool { return n.Name == s.Leader })
		return leader >= 0
	})
	return running[leader]
}

// Sync waits until every member has all that any member has now.
func (c Cluster) Sync() {
	c[0].t.Helper()
	c[0].Sync()
}

// Expect fails the test unless every node gives this reply now.
func (c Cluster) Expect(want string, args ...any) {
	c[0].t.Helper()
	for _, n := range c {
		n.Expect(want, args...)
	}
}

// Await waits until every node has given this reply.
func (c Cluster) Await(want string, args ...any) {
	c[0].t.Helper()
	for _, n := range c {
		n.Await(want, args...)
	}
}
