package integration

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// The log and the cache are so small that kills land in checkpoints and trims.
func TestKillUnderLoadLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk, shortLog, "--cache-size=32KiB")
	var in increments
	for round := range int64(harness.Rounds(50)) {
		stop := in.run(t, n)
		fillKeys(t, n, 300)
		last := n.Must("MVREG", "GET", "fill299")
		in.await(t, 1+round*3)
		n.Kill()
		stop()
		n.Start()
		in.check(t, n)
		n.Expect(last, "MVREG", "GET", "fill299")
	}
}

func changeLog(t *testing.T, n *harness.Node, change func([]byte) []byte) (name string) {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(n.Dir, "data", "*", "log", "*.log"))
	if len(names) != 1 {
		t.Fatalf("the log files are %q", names)
	}
	b, err := os.ReadFile(names[0])
	if err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, names[0], string(change(b)))
	return names[0]
}

func TestTornTailStartsAndOtherDamageDoesNot(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk)
	witness := filepath.Join(n.Dir, "SYNCED")
	nothingSynced, err := os.ReadFile(witness)
	if err != nil {
		t.Fatal(err)
	}
	for range 10 {
		n.Must("GCOUNT", "INC", "k", 1)
	}
	n.Kill()
	harness.WriteFile(t, witness, string(nothingSynced)) // as if the node had not reached its first sync
	changeLog(t, n, func(b []byte) []byte { return b[:len(b)-1] })
	n.Start()
	n.Expect("9", "GCOUNT", "GET", "k")
	n.AwaitOutput("dropped a torn write")
	n.Stop()

	name := changeLog(t, n, func(b []byte) []byte { b[len(b)/2]++; return b })
	wantExit(t, n.Launch().Wait(), 1, name, "damaged", "sluice node admin repair --disk-dir "+n.Dir)
}

func TestUnusableDirectoriesAreNamed(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk)
	second := harness.NewNode(t, "b", "--disk-dir", n.Dir)
	wantExit(t, second.Launch().Wait(), 1, n.Dir, "locked")
	n.Stop()
	format := filepath.Join(n.Dir, "FORMAT")
	harness.WriteFile(t, format, "sluice-data 99\n")
	wantExit(t, n.Launch().Wait(), 1, format, "newer")
	harness.WriteFile(t, filepath.Join(n.Dir, "append.0.jylis"), "")
	wantExit(t, n.Launch().Wait(), 1, "Jylis")
}

func TestDataFilesArePrivate(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk, shortLog)
	outrunLog(t, n)
	n.Stop()
	err := filepath.WalkDir(n.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == n.Dir {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
