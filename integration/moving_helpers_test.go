package integration

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// redisKind is a server that data moves to and from.
type redisKind struct {
	program string
	format  string // for `sluice export --for`
}

var (
	redis70 = redisKind{"redis-server", "redis-7.0"}
	redis74 = redisKind{"redis-server-7.4", "redis-7.4"}
	valkey  = redisKind{"valkey-server", "valkey-9"}
)

func forEachRedis(t *testing.T, test func(*testing.T, redisKind)) {
	t.Parallel()
	for _, kind := range []redisKind{redis70, redis74, valkey} {
		t.Run(kind.program, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// start runs a server that checks every encoding that it loads.
func (kind redisKind) start(t *testing.T, flags ...string) *harness.Node {
	t.Helper()
	return startRedisProgram(t, kind.program, append([]string{"--sanitize-dump-payload", "yes", "--repl-diskless-sync-delay", "0"}, flags...)...)
}

// load starts a server from an RDB file.
func (kind redisKind) load(t *testing.T, path string) *harness.Node {
	t.Helper()
	return kind.start(t, "--dir", filepath.Dir(path), "--dbfilename", filepath.Base(path))
}

// export returns the path of a node's data in the server's format.
func (kind redisKind) export(t *testing.T, n *harness.Node) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dump.rdb")
	wantExit(t, n.CLI("export", "--to", path, "--for", kind.format), 0, "Exported")
	return path
}

// send runs commands, each a line of words, on one connection.
func send(t *testing.T, n *harness.Node, lines ...string) {
	t.Helper()
	pipe := clientOf(t, n, 0).Pipeline()
	for _, line := range lines {
		var words []any
		for word := range strings.FieldsSeq(line) {
			words = append(words, word)
		}
		pipe.Do(t.Context(), words...)
	}
	replies, _ := pipe.Exec(t.Context())
	for _, reply := range replies {
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
			t.Fatalf("%.200v", reply)
		}
	}
}

// fill gives a server small and large keys of every type, with each kind of expiry that it has.
func (kind redisKind) fill(t *testing.T, n *harness.Node) {
	t.Helper()
	lines := []string{
		"SET text hello EX 36000", "SET number -12", "SET long " + strings.Repeat("ab", 200_000), "SETBIT bits 70000 1", "PFADD sketch a b c",
		"HSET small-hash a 1 b two", "SADD integers 1 2 70000", "SADD small-set a b", "ZADD small-zset -inf a 0.1 b 1e300 c", "RPUSH small-list 1 a",
		"XGROUP CREATE empty waiting $ MKSTREAM",
	}
	for i := range 1500 {
		lines = append(lines, fmt.Sprint("HSET hash f", i, " ", i), fmt.Sprint("SADD set m", i), fmt.Sprint("ZADD zset ", float64(i)/7, " m", i),
			fmt.Sprint("RPUSH list ", i*i*i), fmt.Sprintf("XADD stream %d-%d f%d %d", 1+i/3, 9+i%3-i/3%9, i/40%2, i))
	}
	lines = append(lines, "EXPIRE hash 36000", "EXPIRE stream 72000", "XADD stream 9999-1 wide "+strings.Repeat("x", 16378),
		"XGROUP CREATE stream workers 0", "XREADGROUP GROUP workers ann COUNT 300 STREAMS stream >", "XREADGROUP GROUP workers bob COUNT 5 STREAMS stream >",
		"XGROUP CREATECONSUMER stream workers idle", "XTRIM stream MAXLEN 1400") // which leaves entries pending that are gone
	if kind != redis70 {
		lines = append(lines, "HEXPIRE small-hash 36000 FIELDS 1 a", "HEXPIRE hash 7200 FIELDS 2 f1 f700", "HEXPIRE hash 18000 FIELDS 1 f1400")
	}
	send(t, n, append(lines, "SELECT 5", "SET other 5")...)
	if err := clientOf(t, n, 0).FunctionLoad(t.Context(), "#!lua name=lib\nredis.register_function('one', function() return 1 end)").Err(); err != nil {
		t.Fatal(err)
	}
}

// contents renders the keys of the first few databases, with the exact deadlines of keys and fields.
func contents(t *testing.T, n *harness.Node) map[string]string {
	t.Helper()
	ctx, all := t.Context(), map[string]string{}
	for db := range 6 {
		c := clientOf(t, n, db)
		for key, text := range keyspace(t, c) {
			text, _, _ = strings.Cut(text, " for ")
			if strings.HasPrefix(text, "string HYLL") { // each server caches the count in it as it likes
				text = fmt.Sprint(c.PFCount(ctx, key).Val())
			}
			if fields := slices.Sorted(slices.Values(c.HKeys(ctx, key).Val())); len(fields) > 0 {
				for i, deadline := range c.HPExpireTime(ctx, key, fields...).Val() {
					if deadline > 0 {
						text = fmt.Sprint(fields[i], " until ", deadline, " ", text)
					}
				}
			}
			all[fmt.Sprint(db, " ", key)] = fmt.Sprint(c.Do(ctx, "PEXPIRETIME", key).Val(), " ", text)
		}
	}
	return all
}
