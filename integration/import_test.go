package integration

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func clientOf(t *testing.T, n *harness.Node, db int) *redis.Client {
	t.Helper()
	return n.NewClient(func(o *redis.Options) { o.DB = db })
}

// keyspace renders each key, with its expiry in hours.
func keyspace(t *testing.T, c *redis.Client) map[string]string {
	t.Helper()
	ctx, all := t.Context(), map[string]string{}
	for _, key := range scanAll(t, c.Scan(ctx, 0, "", 1000)) {
		switch c.Type(ctx, key).Val() {
		case "string":
			all[key] = "string " + c.Get(ctx, key).Val()
		case "hash":
			all[key] = fmt.Sprint(c.HGetAll(ctx, key).Val())
		case "set":
			all[key] = fmt.Sprint(slices.Sorted(slices.Values(c.SMembers(ctx, key).Val())))
		case "zset":
			all[key] = fmt.Sprint(c.ZRangeWithScores(ctx, key, 0, -1).Val())
		case "list":
			all[key] = fmt.Sprint(c.LRange(ctx, key, 0, -1).Val())
		default:
			all[key] = describeStream(t, c, key)
		}
		all[key] += fmt.Sprint(" for ", c.PTTL(ctx, key).Val().Round(time.Hour))
	}
	return all
}

// describeStream renders all of one but its times.
func describeStream(t *testing.T, c *redis.Client, key string) string {
	t.Helper()
	ctx := t.Context()
	info, err := c.XInfoStream(ctx, key).Result()
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprint(info.LastGeneratedID, info.MaxDeletedEntryID, info.EntriesAdded, c.Do(ctx, "XRANGE", key, "-", "+").Val())
	for _, group := range c.XInfoGroups(ctx, key).Val() {
		text += fmt.Sprint(group)
		for _, p := range c.XPendingExt(ctx, &redis.XPendingExtArgs{Stream: key, Group: group.Name, Start: "-", End: "+", Count: 1e6}).Val() {
			text += fmt.Sprint(p.ID, p.Consumer, p.RetryCount)
		}
	}
	return text
}

func wantSameKeys(t *testing.T, got, want map[string]string) {
	t.Helper()
	for key := range maps.Keys(want) {
		if got[key] != want[key] {
			same := 0
			for same < min(len(got[key]), len(want[key])) && got[key][same] == want[key][same] {
				same++
			}
			from := max(same-50, 0)
			t.Fatalf("%q, from byte %d: got %.200q, want %.200q", key, from, got[key][from:], want[key][from:])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d keys, want %d", len(got), len(want))
	}
}

func TestImportCopiesWhatItCanAndListsTheRest(t *testing.T) {
	t.Parallel()
	source, c, ctx := startRedis(t, "--databases", "20"), harness.StartCluster(t, 2), t.Context()
	_, err := clientOf(t, source, 0).Pipelined(ctx, func(p redis.Pipeliner) error {
		for i := range 3000 { // several pages of each
			p.HSet(ctx, "hash", i, -i)
			p.SAdd(ctx, "set", fmt.Sprint("m", i))
			p.ZAdd(ctx, "zset", redis.Z{Score: float64(i) / 7, Member: i})
			p.RPush(ctx, "queue", i)
			p.Do(ctx, "XADD", "events", "*", "z", i, "a", 1, "a", 2)
			if i < 700 {
				p.Set(ctx, fmt.Sprint("user:", i), i, time.Duration(i%3)*time.Hour)
			}
		}
		p.Do(ctx, "ZADD", "ends", "-inf", "low", "inf", "high", "1e-300", "")
		p.Set(ctx, "\x00\xff\r\n", "", 0)
		p.Set(ctx, "large", strings.Repeat("\x00v", 5<<20), 0)
		p.Expire(ctx, "hash", 5*time.Hour)
		p.XGroupCreate(ctx, "events", "workers", "0")
		p.XGroupCreateConsumer(ctx, "events", "workers", "idle")
		p.Do(ctx, "XREADGROUP", "GROUP", "workers", "busy", "COUNT", 1200, "STREAMS", "events", ">")
		p.Do(ctx, "XADD", "events", "9999999999999-1", "a", "b")
		p.XDel(ctx, "events", "9999999999999-1")
		p.XGroupCreateMkStream(ctx, "empty", "waiting", "$")
		p.Expire(ctx, "empty", 3*time.Hour)
		return p.FunctionLoad(ctx, "#!lua name=lib\nredis.register_function('one', function() return 1 end)").Err()
	})
	if err != nil {
		t.Fatal(err)
	}
	clientOf(t, source, 7).SAdd(ctx, "seven", 1, 2, 3)
	clientOf(t, source, 19).MSet(ctx, "far", 1, "far\x1b[2J", 2)
	importing := func(flags ...string) harness.Result {
		return c[0].CLI(append([]string{"import", "--from", source.URL()}, flags...)...)
	}

	wantExit(t, importing("--dry-run"), 1, "Would import 710 keys", "Skipped 2 keys", "--partial")
	c[0].Expect("0", "DBSIZE")
	result := importing()
	wantExit(t, result, 1, "2 keys cannot be copied", "Imported 710 keys, by type: hash 1, list 1, set 2, stream 2, string 702, zset 2; 468 with an expiry", "1 library", "0 to 15", `far\x1b`)
	c[1].Expect("1", "FCALL", "one", 0)
	if strings.Contains(result.Stdout, "\x1b") {
		t.Error("a key's name reaches the terminal raw")
	}
	for _, db := range []int{0, 7} {
		wantSameKeys(t, keyspace(t, clientOf(t, c[1], db)), keyspace(t, clientOf(t, source, db)))
	}

	// A second run replaces the keys that it copies, whatever they have become, and no others.
	c[0].Must("HSET", "hash", "stale", 1)
	c[0].Must("SET", "set", "a string", "EX", 100_000)
	c[0].Must("SET", "ours", 1)
	wantExit(t, importing(), 1, "already hold", "--yes")
	wantExit(t, importing("--yes", "--json", "--partial"), 0, `"keys":710`, `"skipped":2`)
	c[0].Expect("1", "DEL", "ours")
	wantSameKeys(t, keyspace(t, clientOf(t, c[0], 0)), keyspace(t, clientOf(t, source, 0)))

	other := harness.Start(t)
	wantExit(t, other.CLI("import", "--from", source.URL()+"/7"), 0, "Imported 1 key")
	clientOf(t, source, 19).FlushDB(ctx)
	wantExit(t, harness.Runbook(t, "docs/import.md", "Import from Redis", nil,
		"redis://old.example:6379", source.URL(), "redis://127.0.0.1:6379", harness.Start(t).URL()), 0, "Imported 710 keys")
	wantExit(t, other.CLI("import", "--from", source.URL(), "--match", "user:1?", "--yes"), 0, "Imported 10 keys")
}

func TestImportRefusals(t *testing.T) {
	t.Parallel()
	source, n := startRedis(t, "--requirepass", "hunter2", "--user", "reader", "on", ">letmein", "~*", "+@read", "+info", "+select"), harness.Start(t)
	conn := source.Dial()
	wantText(t, "a key", conn.Do("AUTH", "hunter2")+conn.Do("SET", "k", "v"), "+OK\r\n+OK")
	importing := func(from string, flags ...string) harness.Result {
		return n.CLI(append([]string{"import", "--yes", "--from", from}, flags...)...)
	}
	wantExit(t, n.CLI("import"), 2, "--from")
	wantExit(t, importing(source.URL()+"/x"), 2, "database")
	wantExit(t, importing(n.URL()), 1, "same cluster")
	wantExit(t, importing("redis://127.0.0.1:"+strconv.Itoa(harness.FreePorts(t, 1))), 1, "the source", "--from")
	wantExit(t, importing(source.URL()), 1, "--from-password-file")
	wantExit(t, importing(source.URL(), "--from-password-file", harness.File(t, "wrong")), 1, "WRONGPASS")
	wantExit(t, harness.Run(t, "import", "--from", n.URL(), "--url", "redis://:hunter2@"+source.ClientAddr()), 1, "not a Sluice node")
	wantExit(t, harness.Run(t, "import", "--from", source.URL()+"/3", "--url", n.URL()+"/5"), 2, "same number")
	wantExit(t, importing("redis://:hunter2@"+source.ClientAddr()+"/99"), 1, "out of range", "the number at the end")
	n.Expect("0", "DBSIZE")
	wantExit(t, importing(source.URL(), "--from-password-file", harness.File(t, "hunter2\r\n")), 0, "Imported 1 key")
	wantExit(t, importing("redis://reader@"+source.ClientAddr(), "--from-password-file", harness.File(t, "letmein")), 0, "Imported 1 key", "Functions were not copied")
}

func TestImportOfMoreThanOneCommandCanCarry(t *testing.T) {
	t.Parallel()
	source, n, value := clientOf(t, startRedis(t), 0), harness.Start(t), strings.Repeat("v", 3<<20)
	fields := harness.Rounds(90)
	for i := range fields {
		if err := source.HSet(t.Context(), "blobs", i, value).Err(); err != nil {
			t.Fatal(err)
		}
	}
	wantExit(t, n.CLI("import", "--from", "redis://"+source.Options().Addr), 0, "Imported 1 key")
	n.Expect(strconv.Itoa(fields), "HLEN", "blobs")
	n.Expect(strconv.Itoa(len(value)), "HSTRLEN", "blobs", fields-1)
}

func TestAnInterruptedImportSaysWhatItLeaves(t *testing.T) {
	t.Parallel()
	source, n := startRedis(t, "--enable-debug-command", "yes"), harness.Start(t)
	for part := range 20 { // on a busy machine, one call for all would outlast the wait for its reply
		wantText(t, "filling", source.Dial().Do("DEBUG", "POPULATE", "50000", fmt.Sprint("part", part)), "+OK")
	}
	importing := harness.Launch(t, harness.Command("import", "--from", source.URL(), "--url", n.URL()))
	harness.Eventually(t, func() error {
		if n.Must("DBSIZE") == "0" {
			return errors.New("no key has come")
		}
		return nil
	})
	importing.Signal(os.Interrupt)
	wantExit(t, importing.Wait(), 1, "interrupted", "may be incomplete")
}
