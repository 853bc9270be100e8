package sluicetest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/sluicedb/sluice/node"
	"github.com/sluicedb/sluice/sluicetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func do(t *testing.T, db *sluicetest.Cluster, i int, args ...any) string {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: db.Addr(i), MaxRetries: -1})
	defer func() { check(t, client.Close()) }()
	reply, err := client.Do(t.Context(), args...).Result()
	if err != nil {
		return err.Error()
	}
	text, _ := reply.(string)
	return text
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func expect(t *testing.T, db *sluicetest.Cluster, want ...string) {
	t.Helper()
	for i, want := range want {
		if got := do(t, db, i, "GET", "k"); got != want {
			t.Fatalf("node %d has %q, want %q", i, got, want)
		}
	}
}

const unset = string(redis.Nil)

func TestPartitionsCutOnlyBetweenTheirSides(t *testing.T) {
	t.Parallel()
	db := sluicetest.Start(t, 4)
	db.Partition(0, 1)
	db.Partition(3)
	do(t, db, 2, "INCRBY", "k", 10)
	do(t, db, 3, "INCRBY", "k", 100)
	client := redis.NewClient(&redis.Options{Addr: db.Addr(0), PoolSize: 1})
	check(t, client.Incr(t.Context(), "k").Err())
	check(t, client.Wait(t.Context(), 1, 0).Err())
	check(t, client.Close())
	expect(t, db, "1", "1", "10", "100")

	if err := db.Flush(); err == nil || !strings.HasPrefix(err.Error(), "UNAVAILABLE") {
		t.Fatalf("a flush in a partition: %v", err)
	}
	if err := db.Sync(); err == nil || !strings.Contains(err.Error(), "heal") {
		t.Fatalf("a sync in a partition: %v", err)
	}
	check(t, db.Heal())
	check(t, db.Sync())
	expect(t, db, "111", "111", "111", "111")
	check(t, db.Flush())
	expect(t, db, unset, unset, unset, unset)
}

func TestNodesRestartOnTheirPortsAndSides(t *testing.T) {
	t.Parallel()
	db := sluicetest.Start(t, 3, sluicetest.WithDir(t.TempDir()), sluicetest.WithLogs(t.Output()))
	url := db.URL(0)
	do(t, db, 0, "INCRBY", "k", 1)
	check(t, db.Sync())
	check(t, db.StopNode(0))
	do(t, db, 1, "INCRBY", "k", 10)
	db.Partition(0)
	check(t, db.StartNode(0))
	expect(t, db, "1")
	if db.URL(0) != url {
		t.Fatalf("%s became %s", url, db.URL(0))
	}
	check(t, db.Heal())
	check(t, db.Sync())
	expect(t, db, "11", "11", "11")
}

func TestAMemoryOnlyFounderComesBackAndRefills(t *testing.T) {
	t.Parallel()
	db := sluicetest.Start(t, 3)
	do(t, db, 0, "SET", "k", "v")
	check(t, db.StopNode(0))
	check(t, db.StartNode(0))
	check(t, db.Sync())
	expect(t, db, "v", "v", "v")
}

func TestSettingsReachTheNodes(t *testing.T) {
	t.Parallel()
	db := sluicetest.Start(t, 2, sluicetest.WithConfig(func(i int, c *node.Config) { c.AllowFlush = i == 0 }))
	if err := db.Flush(); err == nil || !strings.Contains(err.Error(), "node2") {
		t.Fatalf("a flush that one node vetoes: %v", err)
	}
	if _, err := sluicetest.New(0); err == nil {
		t.Fatal("a cluster of no nodes started")
	}
	_, err := sluicetest.New(2, sluicetest.WithConfig(func(i int, c *node.Config) { c.MaxClients = 1 - i }))
	if err == nil || !strings.Contains(err.Error(), "node2: --max-clients") {
		t.Fatalf("wrong settings: %v", err)
	}
}

func TestStopsInAPartitionNeverEndTheQuorumForGood(t *testing.T) {
	t.Parallel()
	for _, cutOff := range []int{0, 2} {
		db := sluicetest.Start(t, 3)
		db.Partition(cutOff)
		check(t, db.StopNode(0))
		for range 2 {
			if err := db.StopNode(1); err == nil || !strings.Contains(err.Error(), "quorum") {
				t.Fatalf("a second stop: %v", err)
			}
			check(t, db.Heal())
		}
		check(t, db.StartNode(0))
		check(t, db.StopNode(1))
		check(t, db.Flush())
	}
}

func TestModesSitesAndTheDecider(t *testing.T) {
	t.Parallel()
	db := sluicetest.Start(t, 3, sluicetest.WithSites(2))
	if a, b, c := db.Site(0), db.Site(1), db.Site(2); a == "" || a == b && b == c {
		t.Fatalf("the sites are %q, %q and %q", a, b, c)
	}
	if got := do(t, db, 1, "SET", "k", "first", "NX") + do(t, db, 2, "SET", "k", "second", "NX"); got != "OK"+unset {
		t.Fatalf("two locks gave %q", got)
	}
	if db.Decider() < 0 {
		t.Fatal("no node decides")
	}
	check(t, db.SetMode(0, sluicetest.Strict))
	if modes := db.Modes(); modes[0] != sluicetest.Strict || modes[1] != sluicetest.Ordered {
		t.Fatalf("the modes are %v", modes)
	}
	if err := db.SetMode(16, sluicetest.Local); err == nil || !strings.Contains(err.Error(), "0 to 15") {
		t.Fatalf("a mode for database 16: %v", err)
	}
	db.Partition(2)
	if got := do(t, db, 2, "GET", "k"); !strings.HasPrefix(got, "LOADING") {
		t.Fatalf("a strict read in a minority gave %q", got)
	}
}

func TestAFixtureResetsEveryNode(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]string{"memory": "", "disk": t.TempDir()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := sluicetest.Start(t, 3, sluicetest.WithDir(dir))
			do(t, db, 1, "INCRBY", "k", 5)
			check(t, db.SaveFixture("seed"))
			for i := range 3 {
				do(t, db, i, "INCRBY", "k", 10)
				check(t, db.LoadFixture("seed"))
				expect(t, db, "5", "5", "5")
			}
			check(t, db.Flush())
			check(t, db.StopNode(0))
			check(t, db.StartNode(0))
			check(t, db.LoadFixture("seed"))
			expect(t, db, "5", "5", "5")

			do(t, db, 2, "INCRBY", "k", 1)
			check(t, db.SaveFixture("seed"))
			wantError(t, db.LoadFixture("other"), `no fixture "other"`)
			wantError(t, db.SaveFixture("a/b"), "cannot name a fixture")
			check(t, db.LoadFixture("seed"))
			expect(t, db, "6", "6", "6")
			db.Partition(2)
			wantError(t, db.LoadFixture("seed"), "UNAVAILABLE")
		})
	}
}

func TestUnflushKeepsTheWritesMadeSince(t *testing.T) {
	t.Parallel()
	db := sluicetest.Start(t, 3, sluicetest.WithFlushRetention(time.Hour))
	do(t, db, 0, "INCRBY", "k", 5)
	check(t, db.Flush())
	do(t, db, 1, "INCRBY", "k", 1)
	check(t, db.Unflush())
	check(t, db.Sync())
	expect(t, db, "6", "6", "6")
	wantError(t, db.Unflush(), "already includes")
}

func TestNoEpochIsKeptUnlessAskedFor(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"", t.TempDir()} {
		db := sluicetest.Start(t, 1, sluicetest.WithDir(dir))
		do(t, db, 0, "SET", "k", "v")
		check(t, db.Flush())
		wantError(t, db.Unflush(), "retention")
		expect(t, db, unset)
	}
}
