package integration

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// One key of each Redis type, how to read them, and what that gives.
const (
	writeEachType = "SET $k:text v EXAT " + soon + ";INCRBY $k:count 7;HSET $k:hash f v;HINCRBY $k:hash n 2;SADD $k:set m;ZADD $k:zset 1 m;ZINCRBY $k:zset 0.5 m;" +
		"EXPIREAT $k:count " + soon + ";EXPIREAT $k:hash " + late + ";EXPIREAT $k:set " + soon + ";EXPIREAT $k:zset " + late +
		";RPUSH $k:list a b c;LPOP $k:list;XADD $k:stream 1-1 f v;XGROUP CREATE $k:stream g 0;XREADGROUP GROUP g c STREAMS $k:stream >;" +
		"EXPIREAT $k:list " + soon + ";EXPIREAT $k:stream " + late
	readEachType = "MGET $k:text $k:count;HMGET $k:hash f n;SMEMBERS $k:set;ZSCORE $k:zset m;" +
		"EXPIRETIME $k:text;EXPIRETIME $k:count;EXPIRETIME $k:hash;EXPIRETIME $k:set;EXPIRETIME $k:zset;" +
		"LRANGE $k:list 0 -1;XRANGE $k:stream - +;XPENDING $k:stream g;EXPIRETIME $k:list;EXPIRETIME $k:stream"
	eachTypeRead = "[v 7] [v 2] [m] 1.5 " + soon + " " + soon + " " + late + " " + soon + " " + late +
		" [b c] [[1-1 [f v]]] [1 1-1 1-1 [[c 1]]] " + soon + " " + late
	eachTypeKeys = "$k:text $k:count $k:hash $k:set $k:zset $k:list $k:stream"
)

// repeatUntilStopped calls step on a goroutine for each node.
func repeatUntilStopped(t *testing.T, nodes []*harness.Node, step func(n *harness.Node, i int) error) (stop func()) {
	var clients sync.WaitGroup
	var stopped atomic.Bool
	for _, n := range nodes {
		clients.Go(func() {
			for i := 0; !stopped.Load(); i++ {
				if err := step(n, i); err != nil {
					t.Errorf("%s: %v", n.Name, err)
					return
				}
			}
		})
	}
	stop = func() { stopped.Store(true); clients.Wait() }
	t.Cleanup(stop)
	return stop
}

// transact runs a script as one transaction.
func transact(t *testing.T, n *harness.Node, script string) ([]redis.Cmder, error) {
	return n.Client().TxPipelined(t.Context(), func(p redis.Pipeliner) error {
		for line := range strings.SplitSeq(script, ";") {
			p.Do(t.Context(), commandWords(line)...)
		}
		return nil
	})
}

// transactionLoad adds one to four keys in each transaction.
func transactionLoad(t *testing.T, nodes ...*harness.Node) (stop func()) {
	return repeatUntilStopped(t, nodes, func(n *harness.Node, i int) error {
		_, err := transact(t, n, fmt.Sprintf("INCR count;HINCRBY hash f 1;SADD set %s%d;ZINCRBY zset 1 m", n.Name, i))
		return err
	})
}

// wholeTransactions returns how many of transactionLoad's a node holds, and fails the test if it has part of one.
func wholeTransactions(t *testing.T, n *harness.Node) int64 {
	t.Helper()
	var counts [4]float64
	replies, _ := transact(t, n, "GET count;HGET hash f;SCARD set;ZSCORE zset m")
	for i, reply := range replies {
		if err := reply.Err(); err != nil && !strings.Contains(err.Error(), redis.Nil.Error()) {
			t.Fatal(err)
		}
		_, _ = fmt.Sscan(fmt.Sprint(reply.(*redis.Cmd).Val()), &counts[i]) // a missing key is 0
	}
	if first := counts[0]; counts != [4]float64{first, first, first, first} {
		t.Fatalf("%s holds part of a transaction: %v", n.Name, counts)
	}
	return int64(counts[0])
}

func awaitTransactions(t *testing.T, n *harness.Node, count int64) {
	t.Helper()
	for deadline := time.Now().Add(harness.Patience); wholeTransactions(t, n) < count; {
		if time.Now().After(deadline) {
			t.Fatalf("%s has fewer than %d transactions", n.Name, count)
		}
	}
}

func TestRedisTransactionIsNeverSeenHalfOnAPeer(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	stop := transactionLoad(t, c[0], c[1])
	awaitTransactions(t, c[2], 2000)
	stop()
	expectIdentical(t, c[2])
}

func TestRedisWatchIsBrokenByAPeersWrite(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2)
	conn := c[0].Dial()
	for i, step := range []struct{ write, want string }{
		{"SET k 1", "*-1"}, {"SET other 1", "*1"}, {"INCR k", "*-1"}, {"EXPIRE k 999", "*-1"}, {"DEL k", "*-1"},
		{"SADD k m;SREM k m", "*-1"}, {"HSET k f v", "*-1"}, {"HGET k f", "*1"},
	} {
		conn.Do("WATCH", "k")
		play(t, c[1], step.write, "")
		c.Sync()
		wantText(t, step.write, conn.Do("MULTI")+conn.Do("SET", fmt.Sprint("done", i), "1")+conn.Do("EXEC"), "+QUEUED\r\n"+step.want+"\r\n")
	}
	c[0].Expect("0", "EXISTS", "done0")
}

func TestRedisKeysThroughRestartsAndResets(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, shortLog, "--allow-flush")
	a, b := c[0], c[1]

	play(t, a, writeEachType, "k")
	play(t, a, writeEachType, "old")
	c.Sync()
	b.Restart()
	expectPlay(t, eachTypeRead, readEachType, b)

	// A node that was down catches up by itself, and brings nothing back.
	b.Stop()
	play(t, a, "DEL "+eachTypeKeys, "old")
	play(t, a, "SET missed v", "")
	outrunLog(t, a, c[2])
	b.Start()
	b.Await("v", "GET", "missed")
	c.Sync()
	c.Expect("[]", "KEYS", "old*")

	for i := range 90 {
		c[i%3].Must("INCR", "total")
		if i == 45 {
			c[2].Restart()
		}
	}
	c.Sync()
	c.Expect("90", "GET", "total")

	// FLUSHDB takes every type from its own database.
	other := b.Dial()
	other.Do("SELECT", "1")
	other.Do("SET", "kept", "v")
	c[2].Await("OK", "FLUSHDB")
	c.Expect("0", "DBSIZE")
	c.Expect("[]", "KEYS", "*")
	wantText(t, "the other database", other.Do("GET", "kept"), "$1\r\nv")
	expectPlay(t, "1 -1", "INCR k:count;TTL k:count", a)

	// The flush is not repeated when its entry is replayed.
	a.Await("OK", "FLUSHALL")
	play(t, b, writeEachType, "k")
	c.Sync()
	c.Stop()
	c.Start()
	expectPlay(t, eachTypeRead+" 7", readEachType+";DBSIZE", c...)
}

func TestRedisCounterOfAForgottenNodeGoesOn(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, "--allow-forget")
	c[0].Must("INCRBY", "k", 100)
	c.Sync()
	c[0].Expect("OK", "SYSTEM", "FORGETALL")
	c[0].Must("INCR", "k")
	c.Sync()
	c.Expect("101", "GET", "k")
}

func TestRedisFlushDuringAStateTransfer(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, "--allow-flush", "--transfer-rate=256KiB")
	pipelined(t, c[0], 20_000, func(i int) string { return fmt.Sprintf("SET %0200d v", i) })
	c = append(c, c.NewNode("--allow-flush"))
	c[1].Start()
	c[0].AwaitOutput("state transfer")
	if strings.Contains(c[1].Stderr(), "applied a state transfer") {
		t.Fatal("the transfer is over already")
	}
	play(t, c[0], "SET x 1;FLUSHALL;SET x 2", "")
	c.Settle()
	c.Sync()
	expectPlay(t, "[x] 2", "KEYS *;GET x", c...)
}

func TestRedisStateTransferNeverShowsHalfAWrite(t *testing.T) {
	t.Parallel()
	const pairs, watched = 30_000, 100
	c := harness.StartCluster(t, 2, harness.Disk, shortLog)
	writePairs := func(value string) {
		pipelined(t, c[0], pairs, func(i int) string { return fmt.Sprintf("MSET from:%d %s to:%[1]d %[2]s", i, value) })
	}
	writePairs("old")
	c.Sync()
	c[1].Stop()
	writePairs("new")
	outrunLog(t, c[0])
	c[0].Stop()
	c[1].Start()
	c[1].Await("old", "GET", "to:0")

	// Each read names other keys, since a key that was read has been joined.
	c[0].Start()
	deadline := time.Now().Add(harness.Patience)
	for first := 0; !strings.Contains(c[1].Stderr(), "applied a state transfer"); first = (first + watched) % pairs {
		read := []any{"MGET"}
		for i := first; i < first+watched; i++ {
			read = append(read, fmt.Sprint("from:", i), fmt.Sprint("to:", i))
		}
		reply := c[1].Must(read...)
		if strings.Contains(reply, "old") && strings.Contains(reply, "new") {
			t.Fatalf("one read shows part of the transfer: %s", reply)
		}
		if time.Now().After(deadline) {
			t.Fatal("no state transfer was applied")
		}
	}
	c[1].Expect("new", "GET", "to:0")
	expectIdentical(t, c[1])
}

func TestRedisExpiryWaitsForAMemberThatIsDown(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk)
	a, b := c[0], c[1]
	play(t, a, "SET extended v;SADD persisted m;SET text words;SET lapsed v", "")
	c.Sync()

	// b extends two keys, and a, which cannot know, sees them expire.
	a.Stop()
	play(t, b, "EXPIREAT extended "+late+";EXPIRE persisted 999;PERSIST persisted", "")
	b.Stop()
	a.Start()
	play(t, a, "PEXPIRE extended 200;PEXPIRE persisted 200;PEXPIRE text 200;PEXPIRE lapsed 200", "")
	a.Await("[]", "KEYS", "*")
	awaitStatusProblem(a, "b holds back the sweep")
	wantText(t, "node status", a.CLI("node", "status").Stdout, "b holds back the sweep")
	expectPlay(t, "4 1", "DBSIZE;INCRBY text 1", a) // the expired text is not swept, and is no number either

	b.Start()
	c.Sync()
	c.Await("3", "DBSIZE")
	expectPlay(t, "v "+late+" [m] -1 1 -1", "GET extended;EXPIRETIME extended;SMEMBERS persisted;TTL persisted;GET text;TTL text", c...)
	a.AwaitStatus("no problem with the sweep", func(s admin.Status) bool { return !strings.Contains(fmt.Sprint(s.Problems), "sweep") })
}

func TestRedisTransactionIsRefusedWholeWithoutRoom(t *testing.T) {
	t.Parallel()
	for _, code := range []admin.Code{admin.OutOfMemory, admin.DiskFull} {
		t.Run(string(code), func(t *testing.T) {
			t.Parallel()
			flags, exhaust := []string{"--cache-size=1MiB"}, func(n *harness.Node) {
				writeUntil(t, n, code)
				for i := 0; ; i++ { // then the last crumbs
					if _, err := n.Try("MVREG", "SET", i, "v"); err != nil {
						return
					}
				}
			}
			if code == admin.DiskFull {
				dir := smallDisk(t, "48m")
				flags, exhaust = []string{"--disk-dir", dir + "/node"}, func(n *harness.Node) {
					fillDisk(t, dir)
					awaitStatusProblem(n, "refuses writes")
				}
			}
			n := harness.Start(t, flags...)
			play(t, n, writeEachType, "k")
			exhaust(n)
			n.Refuses(code, "SET", "new", strings.Repeat("x", 30_000))
			if _, err := transact(t, n, "DEL k:text;INCR k:count;SET new "+strings.Repeat("x", 30_000)); err == nil || !strings.HasPrefix(err.Error(), string(code)) {
				t.Fatalf("the transaction ended with %v", err)
			}
			expectPlay(t, eachTypeRead+" 7", readEachType+";DBSIZE", n)
			if _, err := transact(t, n, "DEL k:text;SREM k:set m;GET k:count"); err != nil {
				t.Fatal(err)
			}
			expectPlay(t, "5 0", "DEL "+eachTypeKeys+";DBSIZE", n)
		})
	}
}
