package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// shortLog makes a node forget its log soon, so that peers need a state transfer.
const shortLog = "--log-retention=16KiB"

// infoNumber returns a field of INFO.
func infoNumber(t *testing.T, n *harness.Node, field string) int {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + field + `:(\d+)`).FindStringSubmatch(n.Must("INFO"))
	if match == nil {
		t.Fatalf("INFO has no %s", field)
	}
	value, _ := strconv.Atoi(match[1])
	return value
}

// fillKeys sets MVREG keys fill0, fill1 and so on to about 100 random bytes.
func fillKeys(t *testing.T, n *harness.Node, count int) {
	t.Helper()
	pipe := n.Client().Pipeline()
	for i := range count {
		pipe.Do(t.Context(), "MVREG", "SET", fmt.Sprint("fill", i), rand.Text()+rand.Text()+rand.Text()+rand.Text())
	}
	if _, err := pipe.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// outrunLog writes until no log of these nodes, which run with shortLog, holds anything earlier.
func outrunLog(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	fillKeys(t, nodes[0], 2000)
	for _, n := range nodes {
		n.Await(nodes[0].Must("MVREG", "GET", "fill1999"), "MVREG", "GET", "fill1999")
		harness.Eventually(t, func() error {
			if size := infoNumber(t, n, "log_bytes"); size > 16<<10 {
				return fmt.Errorf("%s holds %d bytes of log", n.Name, size)
			}
			return nil
		})
	}
}

func expectIdentical(t *testing.T, n *harness.Node) {
	t.Helper()
	wantExit(t, n.CLI("node", "admin", "verify"), 0)
}

// increments counts what concurrent clients have sent to the GCOUNT keys inc0 to
// inc7, and what has been acknowledged.
type increments struct{ sent, acked [8]atomic.Int64 }

// run starts one pipelining client for each key. They end with stop, or at their first error.
func (in *increments) run(t *testing.T, n *harness.Node) (stop func()) {
	var (
		clients sync.WaitGroup
		stopped atomic.Bool
	)
	client := n.Client()
	for i := range in.sent {
		clients.Go(func() {
			for err := error(nil); err == nil && !stopped.Load(); {
				pipe := client.Pipeline()
				for range i + 1 {
					pipe.Do(context.Background(), "GCOUNT", "INC", fmt.Sprint("inc", i), 1)
				}
				in.sent[i].Add(int64(i + 1))
				_, err = pipe.Exec(context.Background())
				if err == nil {
					in.acked[i].Add(int64(i + 1))
				}
			}
		})
	}
	stop = func() { stopped.Store(true); clients.Wait() }
	t.Cleanup(stop)
	return stop
}

// await waits until more increments have been acknowledged.
func (in *increments) await(t *testing.T, more int64) {
	t.Helper()
	want := in.acked[0].Load() + more
	harness.Eventually(t, func() error {
		if got := in.acked[0].Load(); got < want {
			return fmt.Errorf("%d increments acknowledged, waiting for %d", got, want)
		}
		return nil
	})
}

// check fails unless n has every acknowledged increment, and none that was not
// sent. What it finds then counts as both, so that doubt does not add up.
func (in *increments) check(t *testing.T, n *harness.Node) {
	t.Helper()
	for i := range in.sent {
		got, _ := strconv.ParseInt(n.Must("GCOUNT", "GET", fmt.Sprint("inc", i)), 10, 64)
		if acked, sent := in.acked[i].Load(), in.sent[i].Load(); got < acked || got > sent {
			t.Fatalf("%s has inc%d = %d, with %d acknowledged and %d sent", n.Name, i, got, acked, sent)
		}
		in.acked[i].Store(got)
		in.sent[i].Store(got)
	}
}
