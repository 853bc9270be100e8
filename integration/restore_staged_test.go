package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// stallAt starts a restore through a proxy that holds back one operation of SYSTEM RESTORE, and returns once that has come.
func stallAt(v vault, n *harness.Node, operation string, flags ...string) (p *harness.Process, release func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		v.t.Fatal(err)
	}
	var reached atomic.Bool
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	v.t.Cleanup(func() { release(); _ = listener.Close() })
	relay := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		node, err := net.Dial("tcp", n.ClientAddr())
		if err != nil {
			return
		}
		defer func() { _ = node.Close() }()
		go func() { _, _ = io.Copy(client, node); _ = client.Close() }()
		for buffer := make([]byte, 64<<10); err == nil; {
			var size int
			size, err = client.Read(buffer)
			if bytes.Contains(buffer[:size], []byte("\r\n"+operation+"\r\n")) {
				reached.Store(true)
				<-released
			}
			_, _ = node.Write(buffer[:size]) // the other direction notices a failure
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	p = harness.Launch(v.t, harness.Command(append([]string{"restore", "--from", v.url(), "--url", "redis://" + listener.Addr().String()}, flags...)...))
	harness.Eventually(v.t, func() error {
		if !reached.Load() {
			return fmt.Errorf("the restore has not come to %s: %s", operation, p.Stderr())
		}
		return nil
	})
	return p, release
}

// stagedBackup has the keys new0 to new1999, of which the last is in a log file.
func stagedBackup(t *testing.T) vault {
	v := newVault(t)
	n := harness.Start(t, v.flag())
	setKeys(t, n, "new", 1999)
	v.start(n, "--continuous")
	v.write(n, "SET", "new1999", 1999)
	n.Stop()
	return v
}

func TestAKillAtAnyStepOfAStagedRestoreChangesNothing(t *testing.T) {
	t.Parallel()
	v := stagedBackup(t)
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	setKeys(t, c[0], "old", 100)
	for _, operation := range []string{"CHUNKS", "STEP", "FRAMES", "SWITCH"} {
		for victim := range 3 { // the member that was called, another, and the command
			restore, release := stallAt(v, c[0], operation, "--flush", "--yes")
			c.Expect("[99 <nil>]", "MGET", "old99", "new0")
			if victim == 2 {
				restore.Kill()
				continue
			}
			c[victim].Kill()
			c.Start()
			release()
			exits(t, restore.Wait(), 1)
			c.Expect("100", "DBSIZE")
		}
	}
	exits(t, v.restore(c[1], "--flush", "--yes"), 0, "Restored 2,000 keys")
	c.Expect("[<nil> 0 1999]", "MGET", "old99", "new0", "new1999")
	harness.Eventually(t, func() error {
		if left, _ := filepath.Glob(filepath.Join(c[2].Dir, "data", "*-restore-*")); left != nil {
			return fmt.Errorf("%v is still there", left)
		}
		return nil
	})
	unflush(c[2], "--drop-newer")
	c.Expect("[99 <nil>]", "MGET", "old99", "new0")
}

// The kill comes a little later in each round, so that it meets the staging, the entry and the switch.
func TestAKillDuringASwitchLeavesTheOldDataOrTheNew(t *testing.T) {
	t.Parallel()
	v := stagedBackup(t)
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	setKeys(t, c[0], "old", 100)
	c[0].Must("SYSTEM", "FIXTURE", "SAVE", "old")
	for round := range harness.Rounds(12) {
		var command *harness.Process
		before, after := "100", "2000"
		switch run := func(args ...string) {
			command = harness.Launch(t, harness.Command(append(args, "--yes", "--url", c[0].URL())...))
		}; round % 3 {
		case 0:
			var release func()
			command, release = stallAt(v, c[0], "SWITCH", "--flush", "--yes")
			release()
		case 1:
			c[0].Must("FLUSHALL")
			before, after = "0", "100"
			run("node", "admin", "unflush")
		default:
			c[0].Must("SET", "extra", 1)
			before, after = "101", "100"
			run("node", "admin", "flush", "--to", "old")
		}
		victim := c[round/3%3]
		harness.Eventually(t, func() error {
			if staged, _ := filepath.Glob(filepath.Join(victim.Dir, "data", "stage-*")); staged == nil && command.Running() {
				return errors.New("the member has yet to stage")
			}
			return nil
		})
		for range round * 5 {
			victim.Must("PING")
		}
		victim.Kill()
		c.Start()
		succeeded := command.Wait().Code == 0
		harness.Eventually(t, func() error {
			sizes := []string{c[0].Must("DBSIZE"), c[1].Must("DBSIZE"), c[2].Must("DBSIZE")}
			if len(slices.Compact(slices.Clone(sizes))) > 1 || sizes[0] != after && (succeeded || sizes[0] != before) {
				return fmt.Errorf("round %d: the members have %v keys, and success is %t", round, sizes, succeeded)
			}
			return nil
		})
		c[0].Await("OK", "SYSTEM", "FIXTURE", "LOAD", "old")
	}
	wantIdentical(t, c[0])
}

func TestClientsNeverSeeAMixOfOldAndRestoredData(t *testing.T) {
	t.Parallel()
	v := stagedBackup(t)
	c := harness.StartCluster(t, 3, "--allow-flush")
	setKeys(t, c[0], "old", 100)
	restore := harness.Launch(t, harness.Command("restore", "--from", v.url(), "--url", c[0].URL(), "--flush", "--yes"))
	for i := 0; restore.Running(); i++ {
		if got := c[i%3].Must("MGET", "old0", "old99", "new0", "new1999"); got != "[0 99 <nil> <nil>]" && got != "[<nil> <nil> 0 1999]" {
			t.Fatalf("a client saw %s", got)
		}
	}
	exits(t, restore.Wait(), 0)
	c.Expect("2000", "DBSIZE")
}

func TestARestoreThatDoesNotFitChangesNothing(t *testing.T) {
	t.Parallel()
	v, n := countersBackup(t), harness.Start(t, "--allow-flush", "--cache-size=512KiB")
	n.Must("SET", "old", 1)
	exits(t, v.restore(n, "--flush", "--yes"), 1, "--cache-size", "The cluster was not changed")
	n.Expect("1", "GET", "old")
}

// writeAllKinds gives each kind of key an old part or a new one.
func writeAllKinds(conn *harness.Conn, age string) {
	conn.Do("SET", "string", age)
	conn.Do("SET", age, "only")
	conn.Do("INCRBY", "counter", "10")
	conn.Do("HSET", "hash", age, "1", "both", age)
	conn.Do("HINCRBY", "hash", "n", "3")
	conn.Do("SADD", "set", age)
	conn.Do("ZADD", "zset", "1", age)
	conn.Do("RPUSH", "list", age)
	conn.Do("XADD", "stream", "*", "f", age)
	conn.Do("PNCOUNT", "INC", "pn", "4")
	conn.Do("UJSON", "SET", "doc", age, "1")
	conn.Do("TLOG", "INS", "log", age, "1")
}

func wantBothAges(t *testing.T, conn *harness.Conn) {
	t.Helper()
	for command, want := range map[string]string{
		"GET string": "new", "GET old": "only", "GET new": "only", "GET counter": "20", "HLEN hash": ":4", "HGET hash both": "new", "HGET hash n": "6",
		"SCARD set": ":2", "ZCARD zset": ":2", "LLEN list": ":2", "XLEN stream": ":2", "PNCOUNT GET pn": ":8", "UJSON GET doc": `{"new":1,"old":1}`, "TLOG SIZE log": ":2",
	} {
		if got := conn.Do(strings.Fields(command)...); !strings.HasSuffix(got, want+"\r\n") {
			t.Errorf("%s gives %q, not %q", command, got, want)
		}
	}
}

func TestMergeUndoesAFlushOrAFlushDBAndKeepsLaterWrites(t *testing.T) {
	t.Parallel()
	for _, flush := range []string{"FLUSHALL", "FLUSHDB"} {
		t.Run(flush, func(t *testing.T) {
			t.Parallel()
			v := newVault(t)
			c := harness.StartCluster(t, 3, v.flag(), "--allow-flush")
			v.start(c[0], "--continuous")
			one, other := c[1].Dial(), c[2].Dial()
			one.Do("SELECT", "3")
			other.Do("SELECT", "3")
			writeAllKinds(one, "old")
			one.Do("SET", "lasting", "v", "EX", "5000")
			c[0].Must("SET", "elsewhere", 1)
			one.Do(flush)
			c[0].Must("DEL", "elsewhere")
			writeAllKinds(other, "new")

			exits(t, v.restore(c[0], "--merge", "--before-flush"), 1, "what has been written since stays", `The backup "default" will record`)
			for range 2 { // the second changes nothing
				exits(t, v.restore(c[0], "--merge", "--before-flush", "--yes"), 0)
				wantBothAges(t, one)
				wantBothAges(t, other)
			}
			if ttl := other.Do("TTL", "lasting"); !strings.HasPrefix(ttl, ":49") && ttl != ":5000\r\n" {
				t.Errorf("the expiry came back as %q", ttl)
			}
			c.Expect(map[string]string{"FLUSHALL": "1", "FLUSHDB": "0"}[flush], "EXISTS", "elsewhere")
			wantIdentical(t, c[0])
		})
	}
}

func TestMergeLeavesWhatWasNeverDeletedAsItIs(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n := harness.Start(t, v.flag())
	n.Must("INCRBY", "counter", 10)
	n.Must("GCOUNT", "INC", "g", 10)
	n.Must("MSET", "changed", "old", "deleted", "old", "retyped", "old")
	n.Must("UJSON", "SET", "doc", "a", 1)
	v.start(n, "--wait")
	n.Must("INCRBY", "counter", 1)
	n.Must("GCOUNT", "INC", "g", 1)
	n.Must("SET", "changed", "new")
	n.Must("DEL", "deleted", "retyped")
	n.Must("SADD", "retyped", "m")
	n.Must("UJSON", "SET", "doc", "a", 2)
	exits(t, v.restore(n, "--merge", "--flush"), 2)
	exits(t, v.restore(n, "--merge", "--before-flush", "--yes"), 1, "has recorded no flush")
	exits(t, v.restore(n, "--merge", "--yes"), 0)
	n.Expect("[11 new old]", "MGET", "counter", "changed", "deleted")
	n.Expect("11", "GCOUNT", "GET", "g")
	n.Expect("set", "TYPE", "retyped")
	n.Expect(`{"a":2}`, "UJSON", "GET", "doc")
}
