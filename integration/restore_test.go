package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// vault is a folder for backups.
type vault struct {
	t    *testing.T
	root string
}

func newVault(t *testing.T) vault { return vault{t, t.TempDir()} }

func (v vault) flag() string { return "--backup-root=" + v.root }
func (v vault) dir() string  { return filepath.Join(v.root, "b") }
func (v vault) url() string  { return "file://" + v.dir() }

// exits fails the test unless a command ended with this status and printed all these texts.
func exits(t *testing.T, run harness.Result, code int, texts ...string) {
	t.Helper()
	if run.Code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(run.Stdout+run.Stderr, text) }) {
		t.Fatalf("want status %d and %q, got %+v", code, texts, run)
	}
}

func (v vault) start(n *harness.Node, flags ...string) {
	v.t.Helper()
	exits(v.t, n.CLI(append([]string{"backup", "start", "--dest", v.url()}, flags...)...), 0)
	v.await("a snapshot", func(admin.Archive) bool { return true })
}

func (v vault) await(what string, ok func(admin.Archive) bool) (a admin.Archive) {
	v.t.Helper()
	harness.Eventually(v.t, func() error {
		run := harness.Run(v.t, "backup", "describe", "--dest", v.url(), "--json")
		a = (admin.Archive{})
		if json.Unmarshal([]byte(run.Stdout), &a) != nil || !a.Restorable || !ok(a) {
			return fmt.Errorf("waiting for %s: %+v", what, run)
		}
		return nil
	})
	return a
}

// write runs a command, and waits until the backup holds it.
func (v vault) write(n *harness.Node, args ...any) {
	v.t.Helper()
	before := time.Now()
	n.Must(args...)
	n.Sync()
	v.await("a write", func(a admin.Archive) bool {
		if !a.RestorableTo.After(before) {
			return false
		}
		last := v.files("log/*/*")
		return len(last) > 0 && latestWrite(last[len(last)-1]).After(before)
	})
}

// latestWrite reads the name of a log file.
func latestWrite(path string) time.Time {
	var seq, complete, latest crdt.Time
	_, _ = fmt.Sscanf(filepath.Base(path), "%d-%x-%x.sluice", &seq, &complete, &latest)
	return latest.Wall()
}

func (v vault) files(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(v.dir(), "*", pattern))
	return paths
}

func (v vault) restore(n *harness.Node, flags ...string) harness.Result {
	v.t.Helper()
	return n.CLI(append([]string{"restore", "--from", v.url()}, flags...)...)
}

func rfc3339(t time.Time) string { return t.Format(time.RFC3339Nano) }

func TestRestoreAllTypesToAMomentAndToTheEnd(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	source := harness.StartCluster(t, 2, v.flag())
	fill := func(n *harness.Node, round string) {
		conn := n.Dial()
		for _, db := range []string{"0", "15"} {
			conn.Do("SELECT", db)
			conn.Do("GCOUNT", "INC", "k", "1"+db)
			conn.Do("PNCOUNT", "DEC", "k", round)
			conn.Do("TREG", "SET", "k\x00\xff", "v"+round+db, round)
			conn.Do("MVREG", "SET", "k", "v"+round)
			conn.Do("TLOG", "INS", "k", "v"+db, round)
			conn.Do("TLOG", "TRIM", "k", "2")
			conn.Do("UJSON", "SET", "k", round, `{"a":[1,"é",null]}`)
		}
		n.Sync()
	}
	read := func(n *harness.Node) (all string) {
		conn := n.Dial()
		for _, db := range []string{"0", "15", "3"} {
			conn.Do("SELECT", db)
			all += conn.Do("TREG", "GET", "k\x00\xff") + conn.Do("TLOG", "CUTOFF", "k")
			for _, kind := range []string{"GCOUNT", "PNCOUNT", "MVREG", "TLOG", "UJSON"} {
				all += conn.Do(kind, "GET", "k")
			}
		}
		return all
	}
	fill(source[0], "1")
	v.start(source[0], "--continuous")
	fill(source[1], "2")
	then, moment := read(source[0]), time.Now()
	fill(source[0], "3")
	v.write(source[1], "MVREG", "DEL", "k")

	target := harness.StartCluster(t, 2, "--allow-flush")
	scratch := t.TempDir()
	exits(t, v.restore(target[0], "--dry-run"), 0, "Would restore 11 keys")
	target.Expect("0", "GCOUNT", "GET", "k")
	exits(t, v.restore(target[0], "--time", rfc3339(moment.Add(time.Hour))), 1, "the backup ends at", "leave out --time")
	exits(t, v.restore(target[0], "--time", "2001-01-01T00:00:00Z"), 1, "starts later")
	exits(t, v.restore(target[0], "--time", rfc3339(moment), "--scratch-dir", scratch), 0, "Restored 12 keys")
	if got := read(target[1]); got != then {
		t.Fatalf("got %q, want %q", got, then)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
	exits(t, v.restore(target[1]), 1, "not empty", "--flush", "--match")
	exits(t, v.restore(target[1], "--flush"), 1, "deletes all data", "--yes")
	exits(t, v.restore(source[1], "--flush", "--yes"), 1, "NOTALLOWED")
	exits(t, v.restore(target[1], "--flush", "--yes"), 0)
	if got, want := read(target[0]), read(source[0]); got != want || got == then {
		t.Fatalf("got %q, want %q", got, want)
	}
	exits(t, target[0].CLI("node", "admin", "history"), 0, "restored 12 keys", "restored 11 keys")
}

func TestRestoreMatchReplacesOnlyMatchingKeys(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n := harness.Start(t, v.flag())
	n.Must("GCOUNT", "INC", "user:1", 5)
	n.Must("TLOG", "INS", "user:1", "old", 1)
	n.Must("GCOUNT", "INC", "other", 5)
	v.start(n, "--wait")
	n.Must("GCOUNT", "INC", "user:1", 2)
	n.Must("TLOG", "TRIMAT", "user:1", 9)
	n.Must("GCOUNT", "INC", "other", 2)
	elsewhere := n.Dial()
	elsewhere.Do("SELECT", "7")
	elsewhere.Do("MVREG", "SET", "user:2", "new")

	exits(t, v.restore(n, "--match", "user:*"), 1, "that the backup lacks are removed")
	exits(t, v.restore(n, "--match", "user:*", "--dry-run"), 0, "restore 2 keys", "remove 1 matching key")
	exits(t, v.restore(n, "--match", "", "--yes"), 2)
	exits(t, v.restore(n, "--match", "*", "--flush", "--yes"), 2)
	exits(t, v.restore(n, "--time", "yesterday"), 2, "RFC 3339")
	n.Expect("7", "GCOUNT", "GET", "user:1")
	for range 2 {
		exits(t, v.restore(n, "--match", "user:*", "--yes"), 0)
		n.Expect("5", "GCOUNT", "GET", "user:1")
		n.Expect("[[old 1]]", "TLOG", "GET", "user:1")
		n.Expect("7", "GCOUNT", "GET", "other")
		if got := elsewhere.Do("MVREG", "GET", "user:2"); strings.Contains(got, "new") {
			t.Fatalf("a key that the backup lacks is still %q", got)
		}
	}
}

func TestRestoreRunbookUndoesAFlush(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	c := harness.StartCluster(t, 3, harness.Disk, v.flag(), "--allow-flush")
	c[0].Must("GCOUNT", "INC", "k", 1)
	v.start(c[0], "--continuous")
	c[1].Must("GCOUNT", "INC", "k", 10)
	c[2].Must("GCOUNT", "INC", "k", 100)
	c[1].Must("FLUSHALL")
	c[1].Must("GCOUNT", "INC", "later", 1)

	exits(t, harness.Runbook(t, "docs/backup.md", "Undo a flush", map[string]string{"BACKUP": v.url(), "SLUICE_URL": c[2].URL()}), 0)
	c.Expect("111", "GCOUNT", "GET", "k")
	c.Expect("1", "GCOUNT", "GET", "later")

	// The backup has gone on, and holds what the restore has brought back.
	v.await("both flushes", func(a admin.Archive) bool { return len(a.Flushes) == 2 && len(a.Snapshots) == 2 })
	v.write(c[0], "GCOUNT", "INC", "k", 1000)
	other := harness.Start(t)
	exits(t, v.restore(other), 0)
	other.Expect("1111", "GCOUNT", "GET", "k")
}

func TestRestoreRunbookNeverTakesAnEarlierFlush(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	n := harness.Start(t, v.flag(), "--allow-flush")
	v.start(n, "--continuous")
	n.Must("SET", "k", "older")
	n.Must("FLUSHALL")
	v.await("the first flush", func(a admin.Archive) bool { return len(a.Flushes) == 1 })
	exits(t, n.CLI("backup", "pause"), 0)
	n.Must("SET", "k", "newer")
	n.Must("FLUSHALL")

	exits(t, v.restore(n, "--merge", "--before-flush", "--yes"), 1, "has not recorded a flush of epoch 1")
	exits(t, n.CLI("backup", "resume"), 0)
	exits(t, harness.Runbook(t, "docs/backup.md", "Undo a flush", map[string]string{"BACKUP": v.url(), "SLUICE_URL": n.URL()}), 0)
	n.Expect("newer", "GET", "k")
	exits(t, v.restore(n, "--flush", "--before-flush", "0", "--yes"), 0, "just before the flush of epoch 0")
	n.Expect("older", "GET", "k")
}

func TestRestoreWhileAMemberIsUnreachable(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	c := harness.StartCluster(t, 3, harness.Disk, v.flag())
	v.start(c[0], "--continuous")
	v.write(c[0], "GCOUNT", "INC", "k", 1)
	c[2].Kill()
	c[0].Must("GCOUNT", "INC", "k", 10)
	moment := time.Now()
	c[0].Must("GCOUNT", "INC", "k", 100)
	v.await("the last write", func(a admin.Archive) bool { return a.PartialTo != nil && a.PartialTo.After(moment) })

	exits(t, v.restore(c[1], "--match", "k", "--yes", "--time", rfc3339(moment)), 1, "--partial")
	exits(t, v.restore(c[1], "--match", "k", "--yes", "--time", rfc3339(moment), "--partial"), 0, "may be missing", "Not confirmed by c")
	c[:2].Expect("11", "GCOUNT", "GET", "k")
}

func TestRestoreRefusesAReadOnlyCluster(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	source, standby := harness.Start(t, v.flag()), harness.Start(t, "--allow-flush")
	v.start(source, "--wait")
	exits(t, standby.CLI("dr", "start", "--source", source.URL(), "--yes"), 0)
	exits(t, v.restore(standby, "--flush", "--yes"), 1, "READONLY", "dr abort")
}
