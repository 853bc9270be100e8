package integration

import (
	"crypto/rand"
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

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func drRun(t *testing.T, n *harness.Node, args ...string) (status admin.DRStatus) {
	t.Helper()
	n.CLIJSON(&status, slices.Concat([]string{"dr"}, args, []string{"--yes"})...)
	return status
}

func drStart(t *testing.T, source, destination *harness.Node, flags ...string) admin.DRStatus {
	t.Helper()
	return drRun(t, destination, slices.Concat([]string{"start", "--wait", "--source", source.URL()}, flags)...)
}

// drPair returns two lone nodes, of which the second has copied the GCOUNT k = 1 from the first.
func drPair(t *testing.T, flags ...string) (source, destination *harness.Node) {
	t.Helper()
	source, destination = harness.Start(t, flags...), harness.Start(t, flags...)
	source.Must("GCOUNT", "INC", "k", 1)
	drStart(t, source, destination)
	return source, destination
}

// drAwait waits for a state, and a last_error that holds some text.
func drAwait(t *testing.T, n *harness.Node, state, lastError string) (status admin.DRStatus) {
	t.Helper()
	harness.Eventually(t, func() error {
		status = drRun(t, n, "status")
		if status.State != state || !strings.Contains(status.LastError, lastError) {
			return fmt.Errorf("waiting for %s and %q: %+v", state, lastError, status)
		}
		return nil
	})
	return status
}

func drStreams(t *testing.T, n *harness.Node, want int) []admin.Stream {
	t.Helper()
	var list admin.Streams
	n.CLIJSON(&list, "node", "admin", "streams")
	if len(list.Streams) != want {
		t.Fatalf("%s has the streams %+v, want %d", n.Name, list.Streams, want)
	}
	return list.Streams
}

func drReset(t *testing.T, n *harness.Node) {
	t.Helper()
	wantExit(t, n.CLI("node", "admin", "reset-streams", "--yes"), 0)
}

func drExpectReadOnly(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		for _, write := range []string{"GCOUNT INC k 1", "TLOG CLR none", "MVREG DEL k", "UJSON SET k 1", "FLUSHDB", "FLUSHALL"} {
			n.Refuses(admin.ReadOnly, commandWords(write)...)
		}
		if !n.Status().ReadOnly {
			t.Errorf("%s does not report read_only", n.Name)
		}
	}
}

func drExpectKeys(t *testing.T, want int64, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		if got := memberRow(n.Status(), n.Name).Keys; got != want {
			t.Errorf("%s holds %d keys, want %d", n.Name, got, want)
		}
	}
}

// drFollows checks that a new write on one node reaches some others.
func drFollows(t *testing.T, source *harness.Node, destination ...*harness.Node) {
	t.Helper()
	source.Must("GCOUNT", "INC", "probe", 1)
	source.Must("MVREG", "SET", "probe", rand.Text()) // no earlier epoch can hold this value
	harness.Cluster(destination).Await(source.Must("MVREG", "GET", "probe"), "MVREG", "GET", "probe")
	for _, n := range destination { // it may have come in a transfer, ahead of older keys
		awaitInfo(t, n, "applying_transfer:0")
	}
}

func drCount(t *testing.T, n *harness.Node, key string) int64 {
	t.Helper()
	count, err := strconv.ParseInt(n.Must("GCOUNT", "GET", key), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return count
}

// drLoad has a client on each node increment "first" and then "second", until stop.
// It counts the increments of both that were acknowledged.
func drLoad(t *testing.T, nodes ...*harness.Node) (acked *atomic.Int64, stop func()) {
	var clients sync.WaitGroup
	var stopped atomic.Bool
	acked = new(atomic.Int64)
	for _, n := range nodes {
		clients.Go(func() {
			for !stopped.Load() {
				for _, key := range []string{"first", "second"} {
					if _, err := n.Try("GCOUNT", "INC", key, 1); err == nil {
						acked.Add(1)
					} else if !strings.HasPrefix(err.Error(), "READONLY") {
						t.Errorf("%s: %v", n.Name, err)
						return
					}
				}
				_, _ = n.Try("WAIT", 9, 2) // paces the client
			}
		})
	}
	stop = func() { stopped.Store(true); clients.Wait() }
	t.Cleanup(stop)
	return acked, stop
}

func drAwaitMore(t *testing.T, count func() int64) {
	t.Helper()
	goal := count() + 50
	harness.Eventually(t, func() error {
		if got := count(); got < goal {
			return fmt.Errorf("%d writes, waiting for %d", got, goal)
		}
		return nil
	})
}

// drClone prepares a node on a copy of the directory of one that is stopped.
func drClone(t *testing.T, original *harness.Node) *harness.Node {
	t.Helper()
	clone := harness.NewNode(t, original.Name, original.Flags...)
	if err := os.CopyFS(clone.Dir, os.DirFS(original.Dir)); err != nil {
		t.Fatal(err)
	}
	return clone
}

func drLogBytes(n *harness.Node) (total int64) {
	_ = filepath.WalkDir(n.Dir, func(path string, entry fs.DirEntry, _ error) error { // a file may go meanwhile
		if filepath.Base(filepath.Dir(path)) == "log" {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
