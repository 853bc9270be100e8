package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

const keepAnHour = "--flush-retention=1h"

func unflush(n *harness.Node, flags ...string) (result admin.Unflush) {
	n.CLIJSON(&result, append([]string{"node", "admin", "unflush", "--yes"}, flags...)...)
	return result
}

func keptEpochs(n *harness.Node) (epochs []uint64) {
	for _, kept := range n.Status().KeptEpochs {
		epochs = append(epochs, kept.Epoch)
	}
	return epochs
}

func wantKept(t *testing.T, n *harness.Node, want ...uint64) {
	t.Helper()
	if got := keptEpochs(n); !slices.Equal(got, want) {
		t.Fatalf("the kept epochs are %v, not %v", got, want)
	}
}

func wantRefusal(t *testing.T, run harness.Result, words string) {
	t.Helper()
	if run.Code == 0 || !strings.Contains(run.Stderr, words) {
		t.Fatalf("got %+v, want a failure that says %q", run, words)
	}
}

func wantIdentical(t *testing.T, n *harness.Node) {
	t.Helper()
	var verified admin.Verification
	n.CLIJSON(&verified, "node", "admin", "verify")
	if !verified.Identical {
		t.Fatalf("the replicas differ: %+v", verified)
	}
}

func setKeys(t *testing.T, n *harness.Node, prefix string, count int) {
	t.Helper()
	_, err := n.Client().Pipelined(t.Context(), func(p redis.Pipeliner) error {
		for i := range count {
			p.Set(t.Context(), prefix+strconv.Itoa(i), i, 0)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestUnflushMergesTheOldEpochWithTheWritesSince(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"disk": {harness.Disk}, "memory": {keepAnHour}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3, append(flags, "--allow-flush")...)
			c[0].Must("MSET", "old", "1", "both", "old")
			c[1].Must("INCRBY", "hits", 10)
			c[2].Must("HSET", "user", "name", "ann", "city", "old")
			c[0].Must("SADD", "tags", "x")
			c[1].Must("GCOUNT", "INC", "g", 4)
			c[2].Must("RPUSH", "jobs", "a", "b")
			c[0].Must("FLUSHALL")
			c[1].Must("MSET", "new", "2", "both", "new")
			c[2].Must("INCRBY", "hits", 5)
			c[0].Must("HSET", "user", "city", "new")
			c[1].Must("SADD", "tags", "y")
			c[2].Must("GCOUNT", "INC", "g", 1)

			kept := c[1].Status().KeptEpochs
			if len(kept) != 1 || kept[0].Keys != 7 || kept[0].Bytes == 0 || len(kept[0].Members) != 3 || !kept[0].Expires.After(kept[0].Flushed) {
				t.Fatalf("status shows %+v", kept)
			}
			if dry := unflush(c[1], "--dry-run"); dry.From.Keys != 7 || c[0].Status().Epoch != 1 {
				t.Fatalf("the dry run gave %+v", dry)
			}
			wantRefusal(t, c[1].CLI("node", "admin", "unflush"), "counters add up")
			if result := unflush(c[1]); result.Epoch != 2 || len(result.Confirmed) != 3 {
				t.Fatalf("got %+v", result)
			}
			c.Expect("[1 2 new 15]", "MGET", "old", "new", "both", "hits")
			c.Expect("[ann new]", "HMGET", "user", "name", "city")
			c.Expect("2", "SCARD", "tags")
			c.Expect("5", "GCOUNT", "GET", "g")
			c.Expect("[a b]", "LRANGE", "jobs", 0, -1)
			c[2].Expect("a", "LPOP", "jobs")
			wantIdentical(t, c[0])

			wantRefusal(t, c[0].CLI("node", "admin", "unflush", "--yes"), "already includes")
			if history := c[2].CLI("node", "admin", "history").Stdout; !strings.Contains(history, "began epoch 2 from epoch 0 (7 keys), and kept") {
				t.Fatal(history)
			}
		})
	}
}

func TestUnflushCanDropTheNewerWritesAndBringThemBack(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[0].Must("SET", "old", 1)
	c[0].Must("FLUSHALL")
	c[1].Must("SET", "new", 2)
	unflush(c[2], "--drop-newer")
	c.Expect("[1 <nil>]", "MGET", "old", "new")
	wantKept(t, c[0], 1, 0)
	wantRefusal(t, c[0].CLI("node", "admin", "unflush", "--epoch", "7"), "1 (1 key), 0 (1 key)")
	unflush(c[0], "--epoch", "1")
	c.Expect("[1 2]", "MGET", "old", "new")
}

// Each writer uses another node for each command, so a write that the switch lost, repeated or hid for a moment would show.
func TestClientsGoOnThroughAnUnflush(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush", "--site-wait=30")
	for round := range harness.Rounds(5) {
		setKeys(t, c[0], "old:", 2000)
		c[0].Must("FLUSHALL")
		var writers sync.WaitGroup
		var stop atomic.Bool
		var pushed, popped atomic.Int64
		for w := range 3 {
			writers.Go(func() {
				key := fmt.Sprint("count:", round, ":", w)
				for i := 1; !stop.Load(); i++ {
					_, incrErr := c[i%3].Try("INCR", key)
					got, getErr := c[(i+1)%3].Try("GET", key)
					_, pushErr := c[i%3].Try("RPUSH", "queue", i)
					pushed.Add(1)
					_, popErr := c[(i+2)%3].Try("LPOP", "queue")
					popped.Add(1)
					if err := errors.Join(incrErr, getErr, pushErr, popErr); err != nil || got != strconv.Itoa(i) {
						t.Errorf("increment %d of %s reads as %q: %v", i, key, got, err)
						return
					}
				}
			})
		}
		awaitMore := func() {
			for goal := popped.Load() + 30; popped.Load() < goal && !t.Failed(); {
				c[0].Must("PING")
			}
		}
		awaitMore()
		unflush(c[round%3])
		awaitMore()
		stop.Store(true)
		writers.Wait()
		c.Expect("0", "LLEN", "queue")
		c.Expect("1999", "GET", "old:1999")
	}
	wantIdentical(t, c[0])
}

func TestUnflushAfterKillsAndWithAMemberThatLacksTheEpoch(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--drop-newer"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			t.Parallel()
			// The transfer is slow, so that an answer which did not wait for it would come first.
			c := harness.StartCluster(t, 2, harness.Disk, "--allow-flush", "--cache-size=64KiB", "--transfer-rate=48KiB")
			setKeys(t, c[0], "k", 5000)
			c[1].Must("FLUSHALL")
			for _, n := range c {
				n.Kill()
			}
			c.Start()
			c = append(c, c.NewNode(harness.Disk, "--allow-flush"))
			c.Start()
			c[2].Must("SET", "since", 1)
			if result := unflush(c[2], flags...); !slices.Equal(result.From.Members, []string{"a", "b"}) {
				t.Fatalf("got %+v", result)
			}
			want := strconv.Itoa(5001 - len(flags))
			c.Expect(want, "DBSIZE")
			for _, n := range c {
				n.Kill()
			}
			c.Start()
			c.Expect(want, "DBSIZE")
			c.Expect("4999", "GET", "k4999")
			wantIdentical(t, c[0])
		})
	}
}

// It hears only of the epoch's number at first, and must not take that for a flush.
func TestAMemberThatMissedAnUnflushKeepsItsOwnWrites(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[0].Must("SET", "old", 1)
	c[0].Must("FLUSHALL")
	c[0].Stop()
	c[1].Stop()
	c[2].Must("SET", "alone", 2)
	c[2].Stop()
	c[0].Start()
	c[1].Start()
	c[:2].Leader()
	wantRefusal(t, c[0].CLI("node", "admin", "unflush", "--yes"), "cannot reach c")
	if result := unflush(c[0], "--force"); !slices.Equal(result.Unconfirmed, []string{"c"}) {
		t.Fatalf("got %+v", result)
	}
	c.Start()
	c.Await("[1 2]", "MGET", "old", "alone")
}

func TestUnflushHasTheGuardsOfAFlush(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Disk, "--allow-flush")
	c.Start()
	c[0].Refuses(admin.Failed, "SYSTEM", "UNFLUSH")
	c[0].Must("SET", "k", 1)
	c[0].Must("FLUSHALL")
	c[1].RestartWith(harness.Disk)
	c.Settle()
	c[0].Refuses(admin.NotAllowed, "SYSTEM", "UNFLUSH")
	c[1].RestartWith(harness.Disk, "--allow-flush")
	c.Settle()
	for range 2 { // a retry applies once
		c[0].Must("SYSTEM", "UNFLUSH", "DROPNEWER", "EPOCH", 0, "ID", "once")
	}
	if epoch := c[0].Status().Epoch; epoch != 2 {
		t.Fatalf("the cluster is in epoch %d", epoch)
	}
}

func TestNothingIsKeptWithoutRetention(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {harness.Disk, "--flush-retention=0"}} {
		n := harness.Start(t, append(flags, "--allow-flush")...)
		n.Must("SET", "k", 1)
		wantRefusal(t, n.CLI("node", "admin", "flush"), "cannot be undone")
		n.Must("FLUSHALL")
		wantRefusal(t, n.CLI("node", "admin", "unflush", "--yes"), "--flush-retention is off")
	}
	n := harness.Start(t, harness.Disk, "--allow-flush", "--flush-retention=200ms")
	n.Must("SET", "k", 1)
	n.Must("FLUSHALL")
	n.AwaitStatus("the epoch to expire", func(s admin.Status) bool { return len(s.KeptEpochs) == 0 })
}

func TestABurstOfFlushesDoesNotPushOutTheOneThatMattered(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk, "--allow-flush")
	setKeys(t, n, "k", 100)
	for range 40 {
		n.Must("FLUSHALL")
		n.Must("SET", "test", 1)
	}
	if kept := keptEpochs(n); len(kept) != 8 || kept[0] != 39 || kept[7] != 0 {
		t.Fatalf("the kept epochs are %v", kept)
	}
	unflush(n, "--epoch", "0")
	n.Expect("101", "DBSIZE")
}

// filesWith lists the files under a folder that hold some text.
func filesWith(dir, text string) (found []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // files come and go meanwhile
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func TestAPurgeLeavesNoTraceOnAnyDisk(t *testing.T) {
	t.Parallel()
	const secret = "a-value-that-must-go"
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	write := func() {
		for i := range 20 {
			c[i%3].Must("SET", fmt.Sprint("decided", i), secret, "NX") // which goes through Raft's log too
		}
	}
	traces := func(nodes ...*harness.Node) (found []string) {
		for _, n := range nodes {
			found = append(found, filesWith(n.Dir, secret)...)
		}
		return found
	}
	write()
	c[0].Must("FLUSHALL")
	c[0].Must("SET", "live", 1)
	if len(traces(c...)) == 0 {
		t.Fatal("the flush kept nothing")
	}
	var purged admin.Purge
	c[1].CLIJSON(&purged, "node", "admin", "purge", "--yes")
	if found := traces(c...); found != nil || !slices.Equal(purged.Destroyed, []uint64{0}) {
		t.Fatalf("after %+v, the value is still in %v", purged, found)
	}
	c.Expect("1", "GET", "live")
	c[0].Refuses(admin.Failed, "SYSTEM", "UNFLUSH")

	write()
	c[2].Stop()
	c[:2].Leader()
	wantRefusal(t, c[0].CLI("node", "admin", "purge", "--yes"), "cannot reach c")
	c[0].CLIJSON(&purged, "node", "admin", "flush", "--purge", "--force", "--yes")
	if found := traces(c[:2]...); found != nil || !slices.Equal(purged.Unconfirmed, []string{"c"}) {
		t.Fatalf("after %+v, the value is still in %v", purged, found)
	}
	c.Start()
	harness.Eventually(t, func() error {
		if found := traces(c[2]); found != nil {
			return fmt.Errorf("the value is still in %v", found)
		}
		return nil
	})
	for _, n := range c {
		n.Kill()
	}
	c.Start()
	wantKept(t, c[0])
	c[2].Expect("OK", "SET", "raft", "works", "NX")
	if history := c[0].CLI("node", "admin", "history").Stdout; strings.Count(history, "destroyed what was kept") != 2 {
		t.Fatal(history)
	}
}

func TestOnlyTheAdminUndoesOrPurges(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t, "a", "--allow-flush", "--password-file", harness.File(t, "users-password"), "--admin-password-file", harness.File(t, "admins-password"))
	n.Password = "users-password"
	n.Start()
	for _, command := range [][]any{{"SYSTEM", "UNFLUSH"}, {"SYSTEM", "PURGE"}, {"SYSTEM", "FIXTURE", "SAVE", "f"}, {"SYSTEM", "FIXTURE", "LOAD", "f"}} {
		n.Refuses("NOPERM", command...)
	}
}
