package integration

import (
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestAStrangerAtAMembersAddressStaysOut(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[0].Must("SET", "k", "ours")
	c.Sync()
	c[2].Stop()
	stranger := harness.NewNode(t, "stranger", "--allow-flush")
	stranger.ClusterPort = c[2].ClusterPort
	stranger.Start()
	awaitStatusProblem(c[0], "stranger")
	stranger.Expect("0", "EXISTS", "k")
	stranger.Expect("OK", "FLUSHALL")
	if members := stranger.Status().Members; len(members) != 1 {
		t.Fatalf("the stranger has joined: %+v", members)
	}
	stranger.Stop()
	c.Start()
	c.Expect("ours", "GET", "k")
}

// wipeBehindPausedPeers starts the first node on an empty directory while the others cannot answer.
func wipeBehindPausedPeers(t *testing.T, c harness.Cluster) (resume func()) {
	c[0].Must("SET", "k", "v")
	c.Sync()
	c[0].Kill()
	removeAll(t, c[0].Dir)
	for _, n := range c[1:] {
		n.Freeze()
	}
	c[0].Start()
	return func() {
		for _, n := range c[1:] {
			n.Signal(syscall.SIGCONT)
		}
	}
}

func TestAWipedNodeThatListsEverySeedFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Disk)
	for _, n := range c {
		n.Seeds = []string{c[0].Addr(), c[1].Addr(), c[2].Addr()}
	}
	c.Start()
	resume := wipeBehindPausedPeers(t, c)
	awaitProblemCode(c[0], "not_joined")
	c[0].Refuses(admin.Loading, "SET", "split", "v")
	resume()
	c.Settle()
	c.Expect("v", "GET", "k")
}

func TestVerifyFailsOnBothSidesOfASplit(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk) // the first has no seeds
	resume := wipeBehindPausedPeers(t, c)
	c[0].Await("OK", "SET", "split", "v")
	resume()
	for _, n := range c[:2] {
		awaitProblemCode(n, "foreign_cluster")
		wantExit(t, n.CLI("node", "admin", "verify"), 1)
	}
}

func TestNodesThatARecoveryLeftBehindAreFencedForGood(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	survivor, old := c[1], harness.Cluster{c[0], c[2]}
	for _, n := range old {
		n.Kill()
	}
	wantExit(t, survivor.CLI("node", "admin", "recover", "--yes"), 0)
	for _, n := range old {
		watched(t, n).Start()
	}
	for _, n := range old {
		awaitProblemCode(n, "left_behind")
	}
	survivor.Stop()
	for _, n := range old {
		n.Restart()
		expectMentions(t, n.Refuses(admin.Fenced, "SET", "k", "v"), "--rejoin")
		awaitHTTP(t, pageOf(n)+"/readyz", "503 FENCED .*")
	}
}
