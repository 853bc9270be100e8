package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// smallDisk mounts a tmpfs, which takes root.
func smallDisk(t *testing.T, size string) string {
	t.Helper()
	dir := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", dir).CombinedOutput(); err != nil {
		harness.Missing(t, fmt.Sprintf("the right to mount a tmpfs (%v: %s)", err, out))
	}
	t.Cleanup(func() {
		if out, err := exec.Command("umount", dir).CombinedOutput(); err != nil {
			t.Errorf("umount: %v: %s", err, out)
		}
	})
	return dir
}

// fillDisk takes all the space that is left, as another program might, and returns the file.
func fillDisk(t *testing.T, dir string) string {
	t.Helper()
	filler := filepath.Join(dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 64<<20), 0o600); err == nil {
		t.Fatal("the disk did not fill")
	}
	return filler
}

// writeUntil sets the keys big0, big1 and so on until it is refused with code.
func writeUntil(t *testing.T, n *harness.Node, code admin.Code) (refusal string) {
	t.Helper()
	for i := range 10_000 {
		if _, err := n.Try("MVREG", "SET", fmt.Sprint("big", i), strings.Repeat("x", 20_000)); err != nil {
			wantText(t, "the refusal", err.Error(), string(code)+" ")
			return err.Error()
		}
	}
	t.Fatalf("no write got %s", code)
	return ""
}

func TestMemoryOnlyNodeAnswersOOMAndEvictsNothing(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--cache-size=1MiB", "--allow-flush")
	n.Must("GCOUNT", "INC", "first", 1)
	wantText(t, "the refusal", writeUntil(t, n, admin.OutOfMemory), "--cache-size")
	n.Expect("1", "GCOUNT", "GET", "first")
	n.Must("MVREG", "DEL", "big0")
	n.Must("MVREG", "DEL", "big1")
	n.Must("MVREG", "SET", "again", strings.Repeat("x", 20_000))
	writeUntil(t, n, admin.OutOfMemory)
	n.Expect("OK", "FLUSHALL")
	n.Must("MVREG", "SET", "again", strings.Repeat("x", 500_000))
}

func TestNodeThatFillsItsDiskStaysUp(t *testing.T) {
	t.Parallel()
	for _, cache := range []string{"1GiB", "1MiB"} {
		dir := smallDisk(t, "48m")
		n := harness.Start(t, "--disk-dir", dir, "--min-free-disk=8MiB", "--allow-flush", "--cache-size", cache)
		for range 2 {
			n.Await("OK", "GCOUNT", "INC", "first", 1)
			wantText(t, "the refusal", writeUntil(t, n, admin.DiskFull), dir)
			n.Expect("1", "GCOUNT", "GET", "first")
			n.Expect("OK", "MVREG", "DEL", "big0")
			n.Restart()
			n.Expect("[]", "MVREG", "GET", "big0")
			n.Expect("1", "GCOUNT", "GET", "first")
			n.Expect("OK", "FLUSHALL")
		}
		n.Stop()
	}
}

func TestDiskFilledByAnotherProgram(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t, "48m")
	n := harness.Start(t, "--disk-dir", filepath.Join(dir, "node"), "--allow-flush", shortLog)
	outrunLog(t, n)
	n.Must("GCOUNT", "INC", "k", 1)
	filler := fillDisk(t, dir)
	awaitStatusProblem(n, "refuses writes")
	n.Refuses(admin.DiskFull, "GCOUNT", "INC", "k", 1)
	n.Expect("1", "GCOUNT", "GET", "k")
	for i := range 200 {
		n.Expect("OK", "MVREG", "DEL", fmt.Sprint("fill", i))
		if i%50 == 49 {
			fillDisk(t, dir) // the program takes whatever the node has freed
		}
	}
	n.Expect("OK", "FLUSHALL")
	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	n.Await("OK", "GCOUNT", "INC", "k", 5)
	n.Restart()
	n.Expect("5", "GCOUNT", "GET", "k")
}

func TestClusterFlushesWhenEveryDiskIsFull(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t, "64m")
	c := harness.NewCluster(t, 3, "--allow-flush", shortLog)
	for _, n := range c {
		n.Flags = append(slices.Clone(n.Flags), "--disk-dir", filepath.Join(dir, n.Name))
	}
	c.Start()
	outrunLog(t, c...)
	filler := fillDisk(t, dir)
	for range 20 {
		c[1].Await("OK", "FLUSHALL")
	}
	c.Expect("[]", "MVREG", "GET", "fill0")
	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	c[0].Await("OK", "GCOUNT", "INC", "k", 1)
	c.Await("1", "GCOUNT", "GET", "k")
}
