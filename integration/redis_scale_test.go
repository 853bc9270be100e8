package integration

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

var sweptKeys = flag.Int("swept-keys", 20_000, "how many keys TestRedisKeysLeaveNothingBehind makes")

// pipelined runs script(0) to script(count-1), each of commands split on semicolons.
func pipelined(t *testing.T, n *harness.Node, count int, script func(i int) string) {
	t.Helper()
	pipe := n.Client().Pipeline()
	for i := range count {
		for line := range strings.FieldsFuncSeq(script(i), func(r rune) bool { return r == ';' }) {
			pipe.Do(t.Context(), commandWords(line)...)
		}
		if pipe.Len() >= 2000 || i == count-1 {
			if _, err := pipe.Exec(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestRedisScanKeepsItsGuaranteeWithATinyCache(t *testing.T) {
	t.Parallel()
	const kept = 3000
	c := harness.StartCluster(t, 2, harness.Disk, "--cache-size=64KiB", "--log-retention=64KiB")
	writes := []string{"SET %s%d v", "INCR %s%d", "HSET %s%d f v", "SADD %s%d m", "ZADD %s%d 1 m"}
	write := func(prefix string, i int) string { return fmt.Sprintf(writes[i%len(writes)], prefix, i) }
	pipelined(t, c[0], kept, func(i int) string { return fmt.Sprintf("%s;%s;DEL gone%d", write("kept", i), write("gone", i), i) })
	c.Sync()
	seen := map[string]bool{}
	for cursor, page := uint64(0), 0; page == 0 || cursor != 0; page++ {
		// Between pages, both nodes change keys that stay, and add and remove others.
		pipelined(t, c[page%2], 40, func(int) string {
			return fmt.Sprintf("%s;%s;DEL passing%d", write("kept", rand.N(kept)), write("passing", rand.N(500)), rand.N(500))
		})
		names, next, err := c[0].Client().Scan(t.Context(), cursor, "*", 100).Result()
		cursor = next
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range names {
			seen[name] = true
			if strings.HasPrefix(name, "gone") {
				t.Errorf("SCAN returned %s", name)
			}
		}
	}
	for i := range kept {
		if name := fmt.Sprint("kept", i); !seen[name] {
			t.Fatalf("SCAN missed %s", name)
		}
	}
	if infoNumber(t, c[0], "row_bytes") == 0 {
		t.Error("there was no checkpoint")
	}
}

// storedRows counts a stopped node's rows whose keys hold some text.
func storedRows(t *testing.T, n *harness.Node, text string) (count int) {
	t.Helper()
	err := filepath.WalkDir(n.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != badger.ManifestFilename {
			return err
		}
		db, err := badger.Open(badger.DefaultOptions(filepath.Dir(path)).WithLogger(nil).WithReadOnly(true))
		if err != nil {
			return err
		}
		defer func() { _ = db.Close() }()
		return db.View(func(txn *badger.Txn) error {
			it := txn.NewIterator(badger.IteratorOptions{})
			defer it.Close()
			it.Rewind()
			for ; it.Valid(); it.Next() {
				if bytes.Contains(it.Item().Key(), []byte(text)) {
					count++
				}
			}
			return nil
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	return count
}

// awaitFall waits for a number to reach 0, for as long as it keeps falling.
func awaitFall(t *testing.T, what string, number func() int) {
	t.Helper()
	for last := number(); last > 0; {
		harness.Eventually(t, func() error {
			before := last
			last = number()
			if last >= before {
				return fmt.Errorf("%d %s", last, what)
			}
			return nil
		})
	}
}

func TestRedisKeysLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	count, began := *sweptKeys, time.Now()
	c := harness.StartCluster(t, 2, harness.Disk, fmt.Sprint("--cache-size=", 32*count))
	each := func(n *harness.Node, scripts ...string) {
		pipelined(t, n, count, func(i int) string { return strings.ReplaceAll(scripts[i%len(scripts)], "$k", fmt.Sprint("doomed", i)) })
		c.Sync()
		t.Logf("%v: %s has %s keys, %d bytes of rows and %d of cache", time.Since(began), n.Name, n.Must("DBSIZE"), infoNumber(t, n, "row_bytes"), infoNumber(t, n, "cache_bytes"))
	}
	// The lists' lengths have no common factor, so each kind of key meets each end.
	each(c[0], "SET $k v", "INCR $k", "HINCRBY $k f 1;HSET $k g v", "SADD $k a b", "ZINCRBY $k 1 m", "INCR $k;EXPIRE $k 9999", "SET $k v EX 9999")
	pipelined(t, c[0], 2000, func(i int) string { return fmt.Sprintf("HINCRBY doomed-large %0100d 1", i) }) // it has rows of its own
	c.Sync()
	c.Expect(fmt.Sprint(count+1), "DBSIZE")
	c[1].Must("PEXPIRE", "doomed-large", 1)
	each(c[1], "DEL $k", "PEXPIRE $k 1", "")
	each(c[0], "", "", "PEXPIRE $k 1", "", "", "UNLINK $k")
	for _, n := range c {
		awaitFall(t, "keys or their bookkeeping are left on "+n.Name, func() int {
			keys, err := n.Client().DBSize(t.Context()).Result()
			if err != nil {
				t.Fatal(err)
			}
			return 2*int(keys) + infoNumber(t, n, "unswept_keys")
		})
	}
	c.Sync()
	awaitNothingLeft(t, c...)
	t.Logf("%v: all is swept", time.Since(began))

	for _, n := range c {
		n.RestartWith(harness.Disk, shortLog)
	}
	outrunLog(t, c...) // so that a checkpoint follows the sweep
	c.Stop()
	for _, n := range c {
		if left, others := storedRows(t, n, "doomed"), storedRows(t, n, "fill"); left != 0 || others == 0 {
			t.Errorf("%s has %d rows of deleted keys, and %d of others", n.Name, left, others)
		}
	}
}

// BullMQ's own tests count on both.
func TestLongTextsArePagedAndTrimmedAsInRedis(t *testing.T) {
	t.Parallel()
	n, long := harness.Start(t), strings.Repeat("v", 100)
	for i := range 90 {
		n.Must("HSET", "hash", i, long)
		n.Must("XADD", "stream", "MAXLEN", "~", 20, "*", "field", long)
	}
	fields, cursor, err := n.Client().HScan(t.Context(), "hash", 0, "", 50).Result()
	rest, end, restErr := n.Client().HScan(t.Context(), "hash", cursor, "", 50).Result()
	if err := errors.Join(err, restErr); err != nil || len(fields) != 2*50 || len(rest) != 2*40 || end != 0 {
		t.Errorf("HSCAN gave %d words and then %d: %v", len(fields), len(rest), err)
	}
	if entries := n.Client().XLen(t.Context(), "stream").Val(); entries < 20 || entries > 60 {
		t.Errorf("%d entries are left", entries)
	}
}
