package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

const heldCounters = 2000

// keyByKey keeps a cluster at the level at which no restore is staged.
const keyByKey = "--hold-level=1"

// countersBackup makes a backup that takes several batches to restore.
func countersBackup(t *testing.T) vault {
	v := newVault(t)
	n := harness.Start(t, v.flag())
	pipe := n.Client().Pipeline()
	for i := range heldCounters {
		pipe.Do(t.Context(), "GCOUNT", "INC", longCounter(i), 7)
	}
	if _, err := pipe.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
	v.start(n, "--wait")
	n.Stop()
	return v
}

func longCounter(i int) string { return fmt.Sprintf("%0500d", i) }

func expectCounters(t *testing.T, n *harness.Node) {
	t.Helper()
	pipe := n.Client().Pipeline()
	for i := range heldCounters {
		pipe.Do(t.Context(), "GCOUNT", "GET", longCounter(i))
	}
	replies, _ := pipe.Exec(t.Context())
	for i, reply := range replies {
		if !strings.HasSuffix(reply.String(), ": 7") {
			t.Fatalf("%s: counter %d ends in %q", n.Name, i, reply.String()[500:])
		}
	}
}

// holdRestore starts a restore through a proxy that stalls in its second batch until release is called.
func holdRestore(v vault, n *harness.Node, flags ...string) (p *harness.Process, release func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		v.t.Fatal(err)
	}
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	v.t.Cleanup(func() { release(); _ = listener.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		node, err := net.Dial("tcp", n.ClientAddr())
		if err != nil {
			return
		}
		defer func() { _ = node.Close() }()
		go func() { _, _ = io.Copy(client, node) }()
		_, _ = io.CopyN(node, client, 400<<10)
		<-released
		_, _ = io.Copy(node, client)
	}()
	p = harness.Launch(v.t, harness.Command(append([]string{"restore", "--from", v.url(), "--url", "redis://" + listener.Addr().String()}, flags...)...))
	n.AwaitStatus("a first batch", func(s admin.Status) bool { return s.Members[0].Keys > 100 && restoreUnfinished(s) })
	return p, release
}

func restoreUnfinished(s admin.Status) bool {
	return strings.Contains(fmt.Sprint(s.Problems), "a restore has begun")
}

func TestRestoreInterruptedAndRunAgain(t *testing.T) {
	t.Parallel()
	v, scratch := countersBackup(t), t.TempDir()
	c := harness.StartCluster(t, 3, harness.Disk, keyByKey)
	first, _ := holdRestore(v, c[2], "--scratch-dir", scratch)
	first.Signal(syscall.SIGINT)
	exits(t, first.Wait(), 1, "interrupted", "run the same command again")
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
	c[0].Must("GCOUNT", "INC", "meanwhile", 1)
	exits(t, v.restore(c[0], "--match", "*", "--yes"), 1, "another restore has begun", "--abandon")

	c[2].Kill()
	c[:2].Leader()
	exits(t, v.restore(c[1]), 1, "c took part of an interrupted restore")
	c.Start()
	exits(t, v.restore(c[1]), 0, "Restored 2,000 keys")
	for _, n := range c {
		expectCounters(t, n)
		n.AwaitStatus("no unfinished restore", func(s admin.Status) bool { return !restoreUnfinished(s) })
	}
	c.Expect("1", "GCOUNT", "GET", "meanwhile")
	exits(t, v.restore(c[1]), 1, "not empty")
}

func TestRestoreStopsWhenItIsOvertaken(t *testing.T) {
	t.Parallel()
	v := countersBackup(t)
	c := harness.StartCluster(t, 2, "--allow-flush", keyByKey)

	first, release := holdRestore(v, c[0])
	c[1].Must("FLUSHALL")
	release()
	exits(t, first.Wait(), 1, "flushed during the restore")
	c[0].AwaitStatus("no key", func(s admin.Status) bool { return s.Members[0].Keys == 0 && !restoreUnfinished(s) })

	first, release = holdRestore(v, c[0])
	exits(t, v.restore(c[1]), 0)
	release()
	exits(t, first.Wait(), 1, "taken over")
	c.Sync()
	expectCounters(t, c[0])

	c[1].Must("FLUSHALL")
	first, release = holdRestore(v, c[0])
	exits(t, c[1].CLI("restore", "--abandon", "--yes"), 0, "Gave up")
	release()
	exits(t, first.Wait(), 1, "given up")
	exits(t, v.restore(c[1], "--match", "*", "--yes"), 0)
	expectCounters(t, c[0])
}

func TestRestoreLargeKeys(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	source, target := harness.Start(t, v.flag()), harness.Start(t)
	var doc strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&doc, "%d,", i)
	}
	source.Must("UJSON", "SET", "many", "["+doc.String()+"true]")
	source.Must("MVREG", "SET", "long", strings.Repeat("0123456789", 1<<20))
	v.start(source, "--wait")
	exits(t, v.restore(target), 0)
	target.Expect(source.Must("UJSON", "GET", "many"), "UJSON", "GET", "many")
	target.Expect(source.Must("MVREG", "GET", "long"), "MVREG", "GET", "long")
}

func TestRestoreValidatesWhatItIsSent(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	n.Refuses(admin.Failed, "SYSTEM", "RESTORE", "BEGIN", `{"command":"two\nlines"}`)
	n.Refuses(admin.Failed, "SYSTEM", "RESTORE", "FINISH", `{"id":"none"}`)
	id := strings.Split(n.Must("SYSTEM", "RESTORE", "BEGIN", `{"command":"test","moment":{"cluster_id":"x"}}`), `"`)[3]
	head := "\x01" + string(rune(len(id))) + id + "\x00\x01"
	const sound = "\x04\x01k\x01\x01\x00\x01v" // MVREG k is v
	for _, body := range []string{"", "\x02", head + sound + "\x04", head + sound + "\x06\x01k\x01\x01\x02\x01{\x00", head + sound + "\x0f\x01k\x01\x01\x00\x00"} {
		n.Refuses(admin.Failed, "SYSTEM", "RESTORE", "WRITE", body)
	}
	n.Expect("[]", "MVREG", "GET", "k")
	n.Must("SYSTEM", "RESTORE", "WRITE", head+sound)
	n.Expect("[v]", "MVREG", "GET", "k")
}

// By the second attempt, the newest data in the backup is the first attempt's.
func TestRestoreRunAgainGoesToTheSameMoment(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n := harness.Start(t, v.flag(), "--allow-flush", keyByKey)
	exits(t, countersBackup(t).restore(n), 0)
	v.start(n, "--continuous")
	first, _ := holdRestore(v, n, "--flush", "--yes", "--scratch-dir", t.TempDir())
	v.await("the flush", func(a admin.Archive) bool { return len(a.Flushes) == 1 })
	first.Kill()
	exits(t, v.restore(n, "--flush", "--yes"), 0, "same moment", "Restored 2,000 keys")
	expectCounters(t, n)
}

func TestAFlushDBDuringARestoreFailsIt(t *testing.T) {
	t.Parallel()
	v, c := countersBackup(t), harness.StartCluster(t, 2, "--allow-flushdb")
	first, release := holdRestore(v, c[0], "--match", "*", "--yes")
	c[1].Must("FLUSHDB")
	release()
	exits(t, first.Wait(), 1, "a FLUSHDB ran during the restore")
	exits(t, v.restore(c[1], "--match", "*", "--yes"), 0)
	expectCounters(t, c[0])
}
