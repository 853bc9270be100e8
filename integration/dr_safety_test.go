package integration

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// expectNotStored fails the test if any file of a node holds one of the texts.
func expectNotStored(t *testing.T, n *harness.Node, texts ...string) {
	t.Helper()
	_ = filepath.WalkDir(n.Dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // it may be a folder, or have gone
		for _, text := range texts {
			if bytes.Contains(content, []byte(text)) {
				t.Errorf("%s holds %q", path, text)
			}
		}
		return nil
	})
}

func TestDRIsEqualAgainAfterItsSourceHasLostWrites(t *testing.T) {
	t.Parallel()
	src := harness.Start(t, harness.Disk)
	willing, unwilling := harness.Start(t, "--allow-flush"), harness.Start(t)
	src.Must("SET", "k", "kept")
	drStart(t, src, willing, "--tag", "willing")
	drStart(t, src, unwilling)
	src.Stop()
	image := filepath.Join(t.TempDir(), "image")
	if err := os.CopyFS(image, os.DirFS(src.Dir)); err != nil {
		t.Fatal(err)
	}
	src.Start()
	src.Must("MSET", "k", "lost", "extra", "lost")
	harness.Cluster{willing, unwilling}.Await("lost", "GET", "k")

	src.Kill()
	for _, name := range []string{"data", "SYNCED"} {
		removeAll(t, filepath.Join(src.Dir, name))
		if err := os.Rename(filepath.Join(image, name), filepath.Join(src.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	src.Start()
	willing.Await("kept", "GET", "k")
	willing.Expect("0", "EXISTS", "extra")
	drFollows(t, src, willing)
	drAwait(t, unwilling, "failed", "has lost writes")
	unwilling.Expect("lost", "GET", "k")
}

func TestDRAdviceAfterASourceFlushWorks(t *testing.T) {
	t.Parallel()
	src, dst := harness.Start(t, "--allow-flush"), harness.Start(t, harness.Disk)
	src.Must("SET", "old", "v")
	drStart(t, src, dst)
	src.Must("FLUSHALL")
	expectMentions(t, waysOn(drAwait(t, dst, "aborted_source_flushed", "")), "restart a with --allow-flush", "dr start --flush")
	for _, command := range []string{"dr", "node"} {
		wantText(t, command+" status", dst.CLI(command, "status").Stdout, "sluice dr abort --tag default --url redis://"+dst.ClientAddr()+"\n")
	}
	dst.RestartWith(harness.Disk, "--allow-flush")
	drExpectReadOnly(t, dst)
	status := dst.AwaitStatus("the problem", func(s admin.Status) bool { return len(s.Problems) == 1 })
	follow(t, dst, status.Problems[0], "dr start", "--yes", "--wait")
	drFollows(t, src, dst)
	dst.Expect("0", "EXISTS", "old")
	drExpectReadOnly(t, dst)
}

func TestACutOffDROwnerAppliesNothingAfterAnAbort(t *testing.T) {
	t.Parallel()
	src := harness.Start(t)
	dst, meddlers := meddledCluster(t, 3)
	owner := (slices.Index(dst, dst.Leader()) + 1) % len(dst)
	drStart(t, src, dst[owner])
	drFollows(t, src, dst...)
	for _, m := range meddlers {
		m.Bar(func(dialer string) bool { return (m == meddlers[owner]) != (dialer == dst[owner].Name) })
	}
	drRun(t, dst.Leader(), "abort", "--dstonly")

	src.Must("SET", "late", "v")
	drAwait(t, dst[owner], "running", "cut off")
	dst[owner].Expect("0", "EXISTS", "late")
	for _, m := range meddlers {
		m.Bar(nil)
	}
	dst.Await("OK", "SET", "writable", "v")
	dst.Sync()
	dst.Expect("0", "EXISTS", "late")
}

func TestDRCopiesCountAgainstMaxTransfers(t *testing.T) {
	t.Parallel()
	src := harness.Start(t, "--max-transfers=1", crawl)
	loadForFill(src, 200)
	first, second := harness.Start(t), harness.Start(t)
	drRun(t, first, "start", "--source", src.URL())
	first.AwaitOutput("copying the source")
	drRun(t, second, "start", "--source", src.URL(), "--tag", "second")
	drAwaitMore(t, func() int64 { return int64(infoNumber(t, src, "total_commands_processed")) })
	if strings.Contains(second.Stderr(), "copying the source") {
		t.Fatal("the source serves two copies at once")
	}
	drRun(t, first, "abort")
	second.AwaitOutput("copying the source")
}

// waysOn is what a status advises, with its commands.
func waysOn(s admin.DRStatus) string {
	return admin.Problem{Next: s.Next, Commands: s.Commands}.Advice()
}
