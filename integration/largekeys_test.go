package integration

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// largeKey is more members than a command may look at while other clients wait.
const largeKey = 20_000

// alongside calls each check again and again, on goroutines of their own, while work runs.
func alongside(t *testing.T, work func(), checks ...func() error) {
	t.Helper()
	var (
		done    atomic.Bool
		running sync.WaitGroup
	)
	defer running.Wait()
	defer done.Store(true)
	for _, check := range checks {
		running.Go(func() {
			for !done.Load() {
				if err := check(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	work()
}

func TestSlowCommandsOnKeysLargerThanTheCacheAreAtomicOnEveryNode(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk, "--cache-size=128KiB")
	pipelined(t, c[0], largeKey, func(i int) string { return fmt.Sprintf("SADD a member%d;ZADD z %d member%d", i, i, i) })
	c.Sync()
	whole := func(n *harness.Node) func() error {
		return func() error {
			var a, b *redis.IntCmd
			_, err := n.Client().TxPipelined(t.Context(), func(tx redis.Pipeliner) error {
				a, b = tx.SCard(t.Context(), "a"), tx.SCard(t.Context(), "b")
				return nil
			})
			if err != nil || a.Val()+b.Val() != largeKey || a.Val()*b.Val() != 0 {
				return errors.Join(fmt.Errorf("%s shows %d members in a, and %d in b", n.Name, a.Val(), b.Val()), err)
			}
			return n.Client().Incr(t.Context(), "bystander").Err()
		}
	}
	alongside(t, func() {
		c[0].Expect("OK", "RENAME", "a", "b")
		c.Sync()
		c[1].Expect("OK", "RENAME", "b", "a")
		c.Sync()
	}, whole(c[0]), whole(c[1]))

	c[0].Expect(fmt.Sprint(largeKey), "SUNIONSTORE", "union", "a", "absent")
	c[0].Expect(fmt.Sprint(largeKey-2), "ZREMRANGEBYRANK", "z", 1, -2)
	c.Sync()
	c[1].Kill()
	c[1].Start()
	c.Expect(fmt.Sprintf("[member0 member%d]", largeKey-1), "ZRANGE", "z", 0, -1)
	c.Expect(fmt.Sprint(largeKey), "SINTERCARD", 2, "a", "union")
	if members, err := c[1].Client().SMembersMap(t.Context(), "a").Result(); err != nil || len(members) != largeKey {
		t.Errorf("SMEMBERS gave %d members, %v", len(members), err)
	}
	expectIdentical(t, c[0])
}

func TestASlowTransactionAnswersAndIsCountedOnce(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	pipelined(t, n, largeKey, func(i int) string { return fmt.Sprint("SADD a ", i) })
	conn := n.Dial()
	for _, line := range []string{"WATCH a", "MULTI", "CLIENT GETNAME", "CLIENT SETNAME x", "UNWATCH", "INCR n", "SELECT 1", "INCR n", "SELECT 0", "COPY a b", "SCARD b"} {
		conn.Do(strings.Fields(line)...)
	}
	if got, want := conn.Do("EXEC"), fmt.Sprintf("*9\r\n$-1\r\n+OK\r\n+OK\r\n:1\r\n+OK\r\n:1\r\n+OK\r\n:1\r\n:%d\r\n", largeKey); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	n.Expect("1", "GET", "n")
	wantText(t, "the statistics", conn.Do("INFO", "commandstats"), "cmdstat_incr:calls=2,")

	for _, line := range []string{"MULTI", "INCR n", "COPY a c", "DBSIZE", "SINTERCARD 2 a c"} { // DBSIZE keeps it under the lock
		conn.Do(strings.Fields(line)...)
	}
	if got, want := conn.Do("EXEC"), fmt.Sprintf("*4\r\n:2\r\n:1\r\n:4\r\n:%d\r\n", largeKey); got != want {
		t.Errorf("with a command that names no key: got %q, want %q", got, want)
	}
}

func TestPartsOfALongStringAreLoggedAloneAndReachPeersAndBackups(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	c := harness.StartCluster(t, 2, harness.Disk, v.flag())
	want := strings.Repeat("x", 4<<20)
	c[0].Must("SET", "long", want, "EX", 9999)
	c.Sync()
	logged := infoNumber(t, c[0], "log_bytes")
	for i := range 50 {
		part := fmt.Sprintf("%0100d", i)
		want += part
		c[i%2].Expect(fmt.Sprint(len(want)), "APPEND", "long", part)
		c.Sync()
	}
	c[1].Must("SETRANGE", "long", 1<<20-3, "across")
	want = want[:1<<20-3] + "across" + want[1<<20+3:]
	c.Sync()
	if logged = infoNumber(t, c[0], "log_bytes") - logged; logged > 100<<10 {
		t.Errorf("51 short writes logged %d bytes", logged)
	}
	v.start(c[0], "--wait")
	restored := harness.Start(t)
	exits(t, v.restore(restored), 0)
	c[0].Restart()
	for _, n := range append(c, restored) {
		n.Expect("xacrossx", "GETRANGE", "long", 1<<20-4, 1<<20+3)
		if n.Must("GET", "long") != want || n.Must("TTL", "long") == "-1" {
			t.Errorf("%s has another value, or no expiry", n.Name)
		}
	}
}

func TestFlushDBIsOneStepOnEveryNodeAndLeavesNoCountBehind(t *testing.T) {
	t.Parallel()
	const keys = 20_000
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flushdb")
	pipelined(t, c[0], keys, func(i int) string { return fmt.Sprintf("SET k%d v", i) })
	c[1].Must("INCRBY", "counter", 1_000_000)
	c.Sync()
	allOrNone := func(n *harness.Node) func() error {
		return func() error {
			size, sizeErr := n.Client().DBSize(t.Context()).Result()
			found, err := n.Client().Exists(t.Context(), "k0", "k1", "k2", "k3", "k4", "k5").Result()
			if size > 1 && size != keys+1 || found%6 != 0 {
				return fmt.Errorf("%s counts %d keys, and has %d of six", n.Name, size, found)
			}
			return errors.Join(sizeErr, err)
		}
	}
	alongside(t, func() {
		c[0].Expect("OK", "FLUSHDB")
		for _, n := range c {
			if count, _ := n.Client().Get(t.Context(), "counter").Int(); count >= 1_000_000 {
				t.Errorf("%s still counts %d", n.Name, count)
			}
			n.Expect("0", "EXISTS", "k7")
		}
	}, allOrNone(c[0]), allOrNone(c[2]), func() error { return c[1].Client().Incr(t.Context(), "counter").Err() })
	c[2].Kill()
	c[2].Start()
	c[2].Must("SET", "counter", 0)
	c.Sync()
	c.Expect("[counter]", "KEYS", "*")
	expectIdentical(t, c[0])
}

// Release 0.1 reads neither pages, nor pieces, nor a wipe, nor the removal of a range.
func TestUpgradeLeavesLargeKeysReadableUntilTheLevelRises(t *testing.T) {
	t.Parallel()
	c := releasedCluster(t, 2, "--allow-flushdb", shortLog)
	long := strings.Repeat("x", 10_000)
	swapBinary(c[0], "", true)
	c.Settle()
	c[0].Must("SET", "flushed", "v")
	c[0].Expect("OK", "FLUSHDB")
	pipelined(t, c[0], largeKey, func(i int) string { return fmt.Sprintf("SADD a %d;TLOG INS log v %d", i, i) })
	runLines(c[0], []string{"RENAME a b", "TLOG TRIM log 5000", "SET long " + long, "APPEND long !"})
	holdsAll := func() {
		c.Sync()
		c.Expect(fmt.Sprint(largeKey), "SCARD", "b")
		c.Expect("5000", "TLOG", "SIZE", "log")
		c.Expect(long+"!", "GET", "long")
		c.Expect("0", "EXISTS", "flushed", "a")
	}
	holdsAll()
	outrunLog(t, c...)
	swapBinary(c[0], harness.Released(t), false)
	c.Settle()
	holdsAll()
	for _, n := range c {
		swapBinary(n, "", false)
	}
	for _, n := range c {
		awaitLevel(n, topLevel)
		n.Restart()
	}
	outrunLog(t, c...)
	c[1].Kill()
	c[1].Start()
	holdsAll()
}

func TestAQueueLargerThanTheCacheKeepsItsOrderThroughRollbacks(t *testing.T) {
	t.Parallel()
	const elements = 8000
	n, padding := harness.Start(t, harness.Disk, "--cache-size=128KiB", "--script-memory=4MiB"), strings.Repeat("x", 90)
	pipelined(t, n, elements, func(i int) string { return fmt.Sprintf("RPUSH queue %d%s", i, padding) })
	n.Restart()
	const undone = "for i = 1, 3 do redis.call('LMOVE', 'queue', 'queue', 'LEFT', 'RIGHT') end return string.rep('x', 2^30)"
	for i := range elements {
		if i%7 == 0 {
			n.Refuses(admin.Failed, "EVAL", undone, 0)
		}
		n.Expect(fmt.Sprint(i, padding), "LPOP", "queue")
	}
	n.Expect("0", "DBSIZE")
}
