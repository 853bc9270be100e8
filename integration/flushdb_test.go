package integration

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

var oneOfEachType = [][]string{
	{"GCOUNT", "INC", "k", "1"}, {"PNCOUNT", "DEC", "k", "1"}, {"TREG", "SET", "k", "v", "1"},
	{"MVREG", "SET", "k", "v"}, {"TLOG", "TRIMAT", "k", "9"}, {"UJSON", "SET", "k", "[1]"},
}

func TestFlushDBEmptiesOneDatabaseEverywhere(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flushdb", "--cache-size=64KiB")
	c[0].Refuses(admin.NotAllowed, "FLUSHALL")
	other := c[0].Dial()
	other.Do("SELECT", "1")
	fillKeys(t, c[1], 2000)
	for range 20 {
		for i, write := range oneOfEachType {
			wantText(t, "a write", other.Do(write...)+c[i%2].Dial().Do(write...), "+OK\r\n+OK")
		}
		c[2].Expect("OK", "FLUSHDB")
		for _, write := range oneOfEachType {
			c.Expect("[0 []]", write[0], "SCAN", 0, "COUNT", 10_000)
		}
		c[0].Must("GCOUNT", "INC", "k", 5)
		c.Await("5", "GCOUNT", "GET", "k")
	}
	wantText(t, "the other database", other.Do("GCOUNT", "GET", "k")+other.Do("INFO", "keyspace"), ":20\r\n", "db0:keys=1,", "db1:keys=6,")
	wantExit(t, c[1].CLI("node", "admin", "history"), 0, "flushdb", "database 0")
}

func TestRefusedFlushDBDeletesNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk, "--allow-flush")
	c[0].Must("GCOUNT", "INC", "k", 1)
	c[1].Stop()
	wantText(t, "the refusal", c[0].Refuses(admin.Unavailable, "FLUSHDB"), ": b")
	c[1].RestartWith(harness.Disk)
	c.Settle()
	wantText(t, "the refusal", c[0].Refuses(admin.NotAllowed, "FLUSHDB"), "--allow-flushdb", ": b")
	c.Await("1", "GCOUNT", "GET", "k")
}

func TestFlushDBLeavesNothingWhenItsNodeForgetsMeanwhile(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk, "--allow-flushdb")
	const keys = 50_000
	fillKeys(t, n, keys)
	flusher := n.Dial()
	flusher.Send(harness.Encode("FLUSHDB"))
	harness.Eventually(t, func() error {
		if strings.Contains(n.Must("INFO", "keyspace"), fmt.Sprintf("keys=%d,", keys)) {
			return errors.New("no key is deleted yet")
		}
		return nil
	})
	n.Signal(syscall.SIGUSR2)
	wantText(t, "FLUSHDB", flusher.Reply(), "+OK")
	if left := n.Must("INFO", "keyspace"); strings.Contains(left, "db0:") {
		t.Errorf("after OK there is still %s", left)
	}
}

// Replaying a peer's log would show each deleted key until its delete came.
func TestEmptyNodeRefillsFromTheStateAndNotTheHistory(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, "--allow-flushdb", "--allow-forget")
	fillKeys(t, c[0], 10)
	c[0].Expect("OK", "FLUSHDB")
	c[0].Must("GCOUNT", "INC", "kept", 1)
	c[1].Expect("OK", "SYSTEM", "FORGETALL")
	c = append(c, c.NewNode())
	c.Start()
	c.Await("1", "GCOUNT", "GET", "kept")
	for _, n := range c[1:] {
		n.AwaitOutput("applied a state transfer.* keys=1 ")
	}
}

// A counter that another node wrote leaves a baseline when it is deleted.
func TestDeletedCountersAreSweptOnceEveryMemberHasTheDelete(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flushdb")
	for i := range 500 {
		c[i%3].Must("GCOUNT", "INC", i, 10)
	}
	c.Sync()
	c[1].Must("GCOUNT", "DEL", 0)
	c[2].Expect("OK", "FLUSHDB")
	for _, n := range c {
		harness.Eventually(t, func() error {
			if held := infoNumber(t, n, "unswept_keys"); held > 0 {
				return fmt.Errorf("%s holds %d deleted keys", n.Name, held)
			}
			return nil
		})
	}
	expectIdentical(t, c[0])
}

// The member never hears of the wipe while it holds its writes, and the flushing node never hears of the increment.
func TestAnIncrementAfterALapsedHoldBringsNoFlushedCountBack(t *testing.T) {
	t.Parallel()
	c, meddlers := meddledCluster(t, 2, "--allow-flushdb")
	flusher, member := c[0], c[1]
	member.Expect("100", "INCRBY", "n", 100)
	c.Sync()
	starve(meddlers[0])
	starve(meddlers[1])
	flusher.Refuses(admin.Unconfirmed, "FLUSHDB")
	member.Expect("101", "INCR", "n")

	feed(meddlers[0])
	member.Await("1", "GET", "n")
	feed(meddlers[1])
	c.Await("1", "GET", "n")
	expectIdentical(t, flusher)
}
