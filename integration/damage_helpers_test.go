package integration

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// tinyCache holds few of the keys of writeKeys, so that most are read from badger.
const tinyCache = "--cache-size=256KiB"

func keyName(i int) string { return "key:" + strconv.Itoa(i) }

// valueOf is 3 KB that no compression shrinks.
func valueOf(i int) string {
	value := make([]byte, 3000)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(keyName(i)))).Read(value) // it cannot fail
	return string(value)
}

// tryKeys sets the keys from first up to end, and returns those that were acknowledged and the last refusal.
func tryKeys(t *testing.T, n *harness.Node, first, end int) (acked []int, refusal error) {
	t.Helper()
	for from := first; from < end; from += 100 {
		pipe := n.Client().Pipeline()
		for i := from; i < min(from+100, end); i++ {
			pipe.Set(t.Context(), keyName(i), valueOf(i), 0)
		}
		replies, _ := pipe.Exec(t.Context()) // each reply has its own error
		for i, reply := range replies {
			if reply.Err() == nil {
				acked = append(acked, from+i)
			} else {
				refusal = reply.Err()
			}
		}
	}
	return acked, refusal
}

// writeKeys sets so many keys, and returns their numbers.
func writeKeys(t *testing.T, n *harness.Node, count int) []int {
	t.Helper()
	acked, refusal := tryKeys(t, n, 0, count)
	if refusal != nil {
		t.Fatal(refusal)
	}
	return acked
}

// readKeys returns the keys that read as unset, and those that get an error. A wrong value fails the test.
func readKeys(t *testing.T, n *harness.Node, keys []int) (unset []int, refusals []error) {
	t.Helper()
	pipe := n.Client().Pipeline()
	replies := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Get(t.Context(), keyName(key))
	}
	_, _ = pipe.Exec(t.Context()) // each reply has its own error
	for i, reply := range replies {
		err := reply.Err()
		switch {
		case errors.Is(err, redis.Nil):
			unset = append(unset, keys[i])
		case err != nil:
			refusals = append(refusals, err)
		case reply.Val() != valueOf(keys[i]):
			t.Fatalf("%s has a wrong value of %s", n.Name, keyName(keys[i]))
		}
	}
	return unset, refusals
}

// awaitKeys waits until every key reads back. None may read as unset meanwhile.
func awaitKeys(t *testing.T, n *harness.Node, keys []int) {
	t.Helper()
	harness.Eventually(t, func() error {
		unset, refusals := readKeys(t, n, keys)
		if len(unset) > 0 {
			t.Fatalf("on %s, %d acknowledged keys read as unset, first %s", n.Name, len(unset), keyName(unset[0]))
		}
		if len(refusals) > 0 {
			return fmt.Errorf("%d reads were refused: %w", len(refusals), refusals[0])
		}
		return nil
	})
}

func epochFolder(t *testing.T, n *harness.Node) string {
	t.Helper()
	dirs, _ := filepath.Glob(filepath.Join(n.Dir, "data", "epoch-*"))
	if len(dirs) != 1 {
		t.Fatalf("the epochs are %q", dirs)
	}
	return dirs[0]
}

// largestTable returns the path of one of badger's tables, or "" if there is none.
func largestTable(n *harness.Node) (path string) {
	tables, _ := filepath.Glob(filepath.Join(n.Dir, "data", "epoch-*", "rows", "*.sst"))
	var largest int64
	for _, table := range tables {
		if info, err := os.Stat(table); err == nil && info.Size() > largest {
			path, largest = table, info.Size()
		}
	}
	return path
}

// awaitTable waits until the log of a node with shortLog has gone into the rows, and no checkpoint
// or compaction will change their files before the next write. It returns the largest table.
func awaitTable(t *testing.T, n *harness.Node) string {
	t.Helper()
	harness.Eventually(t, func() error {
		if size := infoNumber(t, n, "log_bytes"); size > 16<<10 {
			return fmt.Errorf("%s holds %d bytes of log", n.Name, size)
		}
		return nil
	})
	return settledTable(t, n)
}

func settledTable(t *testing.T, n *harness.Node) string {
	t.Helper()
	harness.Eventually(t, func() error {
		if infoNumber(t, n, "storing") != 0 {
			return errors.New("the tables are still changing")
		}
		return nil
	})
	return largestTable(n)
}

// spoilSector overwrites 4 KiB in the middle of a file.
func spoilSector(t *testing.T, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	info, err := file.Stat()
	if err == nil {
		_, err = file.WriteAt(bytes.Repeat([]byte{0xa5}, 4096), info.Size()/2&^4095)
	}
	err = errors.Join(err, file.Close())
	if err != nil {
		t.Fatal(err)
	}
}

func removeAll(t *testing.T, path string) {
	t.Helper()
	if err := os.RemoveAll(path); err != nil {
		t.Fatal(err)
	}
}

// moveAway takes a folder from its path, as an unmount would.
func moveAway(t *testing.T, path string) (putBack func()) {
	t.Helper()
	move := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	move(path, path+"-away")
	return func() { move(path+"-away", path) }
}

func repair(t *testing.T, n *harness.Node, flags ...string) harness.Result {
	t.Helper()
	return harness.Run(t, append([]string{"node", "admin", "repair", "--disk-dir", n.Dir}, flags...)...)
}

// awaitHealthy waits until a node's status lists no problem.
func awaitHealthy(n *harness.Node) {
	n.AwaitStatus("no problem", func(s admin.Status) bool { return len(s.Problems) == 0 })
}
