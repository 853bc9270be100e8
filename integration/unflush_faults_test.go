package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// blockEpoch puts a file where a node would put the folder of an epoch, so that its switch fails.
func blockEpoch(t *testing.T, n *harness.Node, epoch int) (unblock func()) {
	path := filepath.Join(n.Dir, "data", fmt.Sprintf("epoch-%010d", epoch))
	harness.WriteFile(t, path, "in the way")
	return func() {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
}

func TestARestoreThatNoMemberHasSwitchedToDoesNotSucceed(t *testing.T) {
	t.Parallel()
	v := stagedBackup(t)
	n := harness.Start(t, harness.Disk)
	unblock := blockEpoch(t, n, 1)
	wantRefusal(t, n.CLI("restore", "--from", v.url()), "no member has switched")
	unblock()
	n.AwaitStatus("the keys", func(s admin.Status) bool { return s.Members[0].Keys == 2000 })
}

func TestAPurgeDoesNotSucceedOnAMemberThatStillHasTheEpoch(t *testing.T) {
	t.Parallel()
	const secret = "a-value-that-must-go"
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[2].Must("SET", "k", secret)
	unblock := blockEpoch(t, c[2], 1)
	c[0].Refuses(admin.Unconfirmed, "FLUSHALL")
	wantRefusal(t, c[0].CLI("node", "admin", "purge", "--yes"), "the files may remain on c")
	unblock()
	harness.Eventually(t, func() error {
		if found := filesWith(c[2].Dir, secret); found != nil {
			return fmt.Errorf("the value is still in %v", found)
		}
		return nil
	})
}

func TestAPurgeRemovesAFixtureThatWasDeletedWhileAMemberWasDown(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	c[0].Must("SET", "k", 1)
	c[0].Must("SYSTEM", "FIXTURE", "SAVE", "seed")
	images, _ := filepath.Glob(filepath.Join(c[2].Dir, "data", "image-fixture-*"))
	if len(images) != 1 {
		t.Fatalf("the images are %v", images)
	}
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(images[0])); err != nil {
		t.Fatal(err)
	}
	c[0].Must("SYSTEM", "FIXTURE", "DELETE", "seed")
	c[2].Kill()
	// The kill came after the member had heard of the deletion, and before it had removed the files.
	if err := errors.Join(os.RemoveAll(images[0]), os.CopyFS(images[0], os.DirFS(copied))); err != nil {
		t.Fatal(err)
	}
	c.Start()
	c[0].CLIJSON(new(admin.Purge), "node", "admin", "flush", "--purge", "--yes")
	if _, err := os.Stat(images[0]); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s is still there: %v", images[0], err)
	}
}

// A lone node that is empty gives up its cluster for one that names it as a seed, which would destroy all that it has kept.
func TestALoneNodeThatHasBeenFlushedDoesNotGiveUpItsCluster(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.Disk, "--allow-flush")
	c[0].Must("SET", "ours", 1)
	c[0].Must("FLUSHALL")
	stranger := c.NewNode(harness.Disk)
	seeds := stranger.Seeds
	stranger.Seeds = nil
	stranger.Start()
	stranger.Stop()
	stranger.Seeds = seeds
	stranger.Start()
	c[0].AwaitStatus("it to refuse the other cluster", func(s admin.Status) bool { return strings.Contains(fmt.Sprint(s.Problems), "a different cluster") })
	unflush(c[0])
	c.Expect("1", "GET", "ours")
}
