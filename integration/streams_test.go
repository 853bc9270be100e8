package integration

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// stallStream starts a backup under root and pauses it, which leaves a stream that nobody reads.
func stallStream(t *testing.T, n *harness.Node, root, tag string, flags ...string) {
	t.Helper()
	start := []string{"backup", "start", "--continuous", "--wait", "--tag", tag, "--dest", "file://" + filepath.Join(root, tag)}
	wantExit(t, n.CLI(append(start, flags...)...), 0)
	wantExit(t, n.CLI("backup", "pause", "--tag", tag), 0)
}

func listStreams(n *harness.Node) []admin.Stream {
	var list admin.Streams
	n.CLIJSON(&list, "node", "admin", "streams")
	return list.Streams
}

// overwrite logs some megabytes, and leaves next to no data.
func overwrite(n *harness.Node, megabytes int) {
	for i := range megabytes * 20 {
		n.Must("MVREG", "SET", "churn", fmt.Sprint(i, strings.Repeat("x", 50_000)))
	}
}

// logFileBytes is the size of the log files of every epoch.
func logFileBytes(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".log" && !strings.Contains(path, "/image-") { // a kept epoch has a log of its own
			if info, err := entry.Info(); err == nil { // it may just have been trimmed
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func awaitLogFiles(t *testing.T, dir string, least, most int64) {
	t.Helper()
	harness.Eventually(t, func() error {
		if size := logFileBytes(dir); size < least || size > most {
			return fmt.Errorf("%s has %d bytes of log, want %d to %d", dir, size, least, most)
		}
		return nil
	})
}

func TestOneResetEndsEveryStreamAndFreesEveryMembersLog(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	c := harness.StartCluster(t, 3, harness.Disk, "--backup-root", root, "--allow-flush")
	for _, tag := range []string{"one", "two", "three"} {
		stallStream(t, c[0], root, tag, "--max-retained", "8MiB")
	}
	overwrite(c[1], 3)
	c.Sync()
	c[0].Expect("OK", "FLUSHALL") // the streams keep the old epoch's log
	overwrite(c[1], 2)
	c[0].Must("GCOUNT", "INC", "k", 7)
	c.Sync()
	c[1].Restart()
	c[2].Kill()
	awaitStatusProblem(c[0], `"three" has not been read`)
	streams := listStreams(c[1])
	for _, s := range streams {
		if s.Kind != "backup" || s.RetainedBytes < 5e6 || s.RetainedBytes > 5.2e6 || s.MaxRetainedBytes != 8<<20 || !s.Abandoned || s.ReaderAddr == "" {
			t.Errorf("%+v", s)
		}
	}
	wantExit(t, c[1].CLI("node", "admin", "streams"), 0, "looks abandoned", "leave out c", "8.0 MiB")

	reset := []string{"node", "admin", "reset-streams"}
	wantExit(t, c[1].CLI(append(reset, "--dry-run")...), 0, "3 streams", "aborted_by_reset", "nothing was changed")
	wantExit(t, c[1].CLI(reset...), 1, "3 streams", "--yes")
	wantExit(t, c[1].CLI(append(reset, "--yes", "--id", "")...), 2, "--id is empty")
	wantExit(t, c[1].CLI(append(reset, "--yes", "--id", "other")...), 1, "no stream")
	c[1].AwaitStatus("a leader", func(s admin.Status) bool { return s.Leader != "" })
	wantExit(t, c[1].CLI(append(reset, "--yes", "--id", streams[0].ID)...), 0, "Ended 1 stream", `"one"`)
	for _, n := range c {
		awaitLogFiles(t, n.Dir, 5e6, 6e6)
	}

	var result admin.StreamReset
	c[1].CLIJSON(&result, append(reset, "--yes")...)
	if len(result.Streams) != 2 || !slices.Equal(result.Unconfirmed, []string{"c"}) {
		t.Errorf("%+v", result)
	}
	c[2].Start()
	for _, n := range c {
		awaitLogFiles(t, n.Dir, 0, 100_000)
		if left := listStreams(n); len(left) > 0 {
			t.Errorf("%s still has %+v", n.Name, left)
		}
		wantExit(t, n.CLI("backup", "status", "--tag", "three"), 0, "aborted_by_reset")
	}
	c.Expect("7", "GCOUNT", "GET", "k")
	expectHistory(t, c[2], "flush", "reset-streams", "reset-streams")
}

func TestAResetWorksOnTheDiskThatAStreamHasFilled(t *testing.T) {
	t.Parallel()
	dir, root := smallDisk(t, "40m"), t.TempDir()
	n := harness.Start(t, "--disk-dir", filepath.Join(dir, "node"), "--backup-root", root, "--min-free-disk=8MiB", shortLog)
	stallStream(t, n, root, "forgotten")
	harness.Eventually(t, func() (err error) {
		for err == nil {
			_, err = n.Try("MVREG", "SET", "churn", strings.Repeat("x", 50_000))
		}
		if text := err.Error(); !strings.HasPrefix(text, "DISKFULL") || !strings.Contains(text, `tag "forgotten"`) {
			return err
		}
		return nil
	})
	for range 3 { // another program takes the rest, and what the node then frees of its reserve
		fillDisk(t, dir)
		awaitStatusProblem(n, "reset-streams --id")
	}
	wantExit(t, n.CLI("node", "admin", "reset-streams", "--yes"), 0, "Ended 1 stream")
	awaitLogFiles(t, dir, 0, 1<<20)
	if err := os.Remove(filepath.Join(dir, "filler")); err != nil {
		t.Fatal(err)
	}
	n.Await("OK", "GCOUNT", "INC", "k", 1)
}

func TestAMemberWithNoQuorumEnforcesTheCapItself(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	c := harness.StartCluster(t, 3, harness.Disk, "--backup-root", root, shortLog)
	stallStream(t, c[0], root, "capped", "--max-retained", "1MiB")
	c[1].Kill()
	c[2].Kill()
	overwrite(c[0], 4)
	awaitLogFiles(t, c[0].Dir, 0, 200_000)
	wantExit(t, c[0].CLI("node", "admin", "reset-streams", "--yes"), 1, "UNAVAILABLE", "quorum")
	c[1].Start()
	harness.Eventually(t, func() error {
		var backup admin.Backup
		c[1].CLIJSON(&backup, "backup", "status", "--tag", "capped")
		if backup.State != "aborted_overflow" {
			return fmt.Errorf("%+v", backup)
		}
		return nil
	})
	expectHistory(t, c[1], "overflow")
}
