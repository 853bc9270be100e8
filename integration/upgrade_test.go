package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

const holdLevel = "--hold-level=1"

// releasedCluster starts a cluster of the last release.
func releasedCluster(t *testing.T, size int, flags ...string) harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, size, append(flags, harness.Disk)...)
	for _, n := range c {
		n.Program = harness.Released(t)
	}
	c.Start()
	return c
}

// swapBinary restarts a node as another program, with or without a hold on the level. "" is the binary under test.
func swapBinary(n *harness.Node, program string, hold bool) {
	n.Program, n.Flags = program, slices.DeleteFunc(n.Flags, func(flag string) bool { return flag == holdLevel })
	if hold {
		n.Flags = append(n.Flags, holdLevel)
	}
	n.Restart()
}

func awaitLevel(n *harness.Node, level int, holds ...string) {
	n.AwaitStatus(fmt.Sprint("level ", level, " held by ", holds), func(s admin.Status) bool {
		return s.Level == level && slices.EqualFunc(s.LevelHolds, holds, func(h admin.LevelHold, want string) bool {
			return fmt.Sprint(h.Member, " ", h.Reason) == want
		})
	})
}

func runReleased(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return harness.Launch(t, harness.CommandOf(harness.Released(t), args...)).Wait()
}

func TestUpgradeRollsUnderLoadAndRollsBack(t *testing.T) {
	t.Parallel()
	v, old := newVault(t), harness.Released(t)
	c, standby := releasedCluster(t, 3, v.flag()), releasedCluster(t, 1)[0]
	before, after, want := fixtureData(1)
	delete(want, "GCOUNT SCAN 0") // the load adds counters
	runLines(c[0], slices.Concat(before, after))
	exits(t, runReleased(t, "backup", "start", "--continuous", "--wait", "--dest", v.url(), "--url", c[0].URL()), 0)
	exits(t, runReleased(t, "dr", "start", "--wait", "--source", c[0].URL(), "--url", standby.URL()), 0)

	var load increments
	roll := func(n *harness.Node, program string, hold bool) {
		t.Helper()
		writer := c[(slices.Index(c, n)+1)%len(c)]
		stop := load.run(t, writer)
		load.await(t, 20)
		swapBinary(n, program, hold)
		c.Settle()
		load.await(t, 20)
		stop()
		c.Sync()
		load.check(t, n)
		exits(t, runReleased(t, "node", "admin", "verify", "--url", n.URL()), 0)
		drFollows(t, n, standby)
	}

	swapBinary(standby, "", false)
	awaitLevel(standby, topLevel)
	roll(c[0], "", true)
	awaitLevel(c[0], 1, "a hold_level", "b older_release", "c older_release")
	expectMentions(t, c[0].Refuses(admin.Failed, "SYSTEM", "PROBLEMS", "DISMISS", `{"id":"0123456789ab"}`), "needs cluster level 2", "upgrade b")
	roll(c[1], "", true)
	roll(c[2], "", true)
	awaitLevel(c[2], 1, "a hold_level", "b hold_level", "c hold_level")

	for _, n := range c {
		roll(n, old, false)
	}
	exits(t, runReleased(t, "backup", "verify", "--dest", v.url()), 0)

	for _, n := range c {
		roll(n, "", false)
	}
	for _, n := range c {
		awaitLevel(n, topLevel)
	}
	roll(c[0], "", true) // too late to matter
	awaitLevel(c[0], topLevel)
	awaitHealthy(c[0])
	exits(t, c[0].CLI("backup", "discontinue"), 0)
	exits(t, runReleased(t, "backup", "verify", "--dest", v.url()), 1, "newer version")

	restored := harness.Start(t)
	exits(t, v.restore(restored), 0)
	for _, n := range append(c, standby, restored) {
		load.check(t, n)
		for command, reply := range want {
			n.Expect(reply, commandWords(command)...)
		}
	}
}

func TestUpgradeWaitsForAMemberThatIsAbsent(t *testing.T) {
	t.Parallel()
	c := releasedCluster(t, 3)
	c[2].Stop()
	swapBinary(c[0], "", false)
	swapBinary(c[1], "", false)
	awaitLevel(c[0], 1, "c unreachable")
	c[2].Start()
	awaitLevel(c[0], 1, "c older_release")
	wantText(t, "the modes beside the last release", c[0].CLI("node", "status").Stdout, "Consistency: local")
	c[1].Expect("1", "SETNX", "lock", "before")
	c.Sync()
	swapBinary(c[2], "", false)
	awaitLevel(c[0], topLevel)
	wantText(t, "the modes once the level has risen", c[0].CLI("node", "status").Stdout, "Consistency: ordered")
	c[2].Await("before", "GETDEL", "lock")
	expectHistory(t, c[0], "raise-level")
}

func TestUpgradedClusterRefusesTheLastRelease(t *testing.T) {
	t.Parallel()
	old, c := harness.Released(t), releasedCluster(t, 2)
	c[0].Must("SET", "k", "v")
	c.Sync()
	c[1].Stop()
	stale := drClone(t, c[1])
	for _, n := range c {
		swapBinary(n, "", false)
	}
	awaitLevel(c[1], topLevel)

	joiner := c.NewNode()
	joiner.Program = old
	joiner.Start()
	awaitStatusProblem(joiner, "upgrade")
	awaitProblemCode(c[0], "join_refused")
	joiner.Refuses(admin.Loading, "GET", "k")

	destination := releasedCluster(t, 1)[0]
	exits(t, runReleased(t, "dr", "start", "--source", c[0].URL(), "--url", destination.URL()), 1, "upgrade")

	c[1].Stop()
	c[1].Program = old
	wantExit(t, c[1].Launch().Wait(), 1, "FORMAT", "newer")
	stale.Program = old
	stale.Start()
	harness.Eventually(t, func() error {
		if _, err := stale.Try("GET", "k"); err == nil || !strings.HasPrefix(err.Error(), "FENCED") {
			return fmt.Errorf("a copy from before the rise answers: %w", err)
		}
		return nil
	})
}

func TestUpgradedNodeCanFoundAClusterForTheLastRelease(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Disk, "--allow-flush")
	c[0].Flags, c[1].Program = append(c[0].Flags, holdLevel), harness.Released(t)
	c.Start()
	c[1].Expect("OK", "FLUSHALL")
	c[0].Must("SET", "k", "v")
	c[1].Await("v", "GET", "k")
	awaitLevel(harness.Start(t), topLevel)
}
