package integration

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// save returns the path of a server's RDB file.
func save(t *testing.T, n *harness.Node) string {
	t.Helper()
	send(t, n, "SAVE")
	return filepath.Join(filepath.Dir(n.Dir), "dump.rdb")
}

func TestFilesPassBothWays(t *testing.T) {
	forEachRedis(t, func(t *testing.T, kind redisKind) {
		source, n := kind.start(t), harness.Start(t, harness.Disk)
		kind.fill(t, source)
		path, want := save(t, source), contents(t, source)
		wantExit(t, n.CLI("import", "--from", path, "--dry-run"), 0, "Would import 17 keys")
		wantExit(t, n.CLI("import", "--from", path, "--match", "small-*"), 0, "Imported 4 keys")
		n.Expect("4", "DBSIZE")
		wantExit(t, n.CLI("import", "--from", path), 1, "already hold", "--yes")
		wantExit(t, n.CLI("import", "--from", path, "--yes"), 0, "Imported 17 keys", "1 library")
		wantSameKeys(t, contents(t, n), want)

		n.Restart() // so that the export reads the keys from disk
		n.Await("hello", "GET", "text")
		back := kind.load(t, kind.export(t, n))
		wantSameKeys(t, contents(t, back), want)
		consumers := func(n *harness.Node) (text string) {
			for _, who := range clientOf(t, n, 0).XInfoConsumers(t.Context(), "stream", "workers").Val() {
				text += fmt.Sprint(who.Name, who.Pending, who.Inactive < 0)
			}
			return text
		}
		wantText(t, "the consumers", consumers(back), consumers(source))
		if got := back.Dial().Do("FCALL", "one", "0"); got != ":1\r\n" {
			t.Errorf("the function gave %q", got)
		}
	})
}

func TestAScanCopiesTheExpiryOfFieldsAndEveryPendingEntry(t *testing.T) {
	t.Parallel()
	source, n := valkey.start(t), harness.Start(t)
	valkey.fill(t, source)
	wantExit(t, n.CLI("import", "--from", source.URL()), 0, "Imported 17 keys")
	wantSameKeys(t, keyspace(t, n.Client()), keyspace(t, clientOf(t, source, 0)))
	var hours []float64
	for _, seconds := range n.Client().HTTL(t.Context(), "hash", "f0", "f1", "f700", "f1400").Val() {
		hours = append(hours, math.Round(float64(seconds+1)/3600))
	}
	wantText(t, "the hours left", fmt.Sprint(hours), "[0 2 2 5]")
}

func TestADamagedFileIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	source, n := redis70.start(t, "--databases", "20"), harness.Start(t)
	send(t, source, "SET near precious", "SELECT 19", "SET far 1")
	path := save(t, source)
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{
		string(file[:len(file)-12]):                              "cut short",
		strings.Replace(string(file), "precious", "previous", 1): "checksum is wrong",
		"REDIS0009\x01\x01k\x81\x7f\xff\xff\xff\xff\xff\xff\xff": "cut short",
		"REDIS0009\x00\x01k\x82":                                 "damaged near byte 13",
		"REDIS0013":                                              "later than",
		"*2\r\n$6\r\nSELECT\r\n":                                 "not an RDB file",
	} {
		wantExit(t, n.CLI("import", "--from", harness.File(t, content)), 1, want, "Nothing was written")
	}
	wantExit(t, n.CLI("import", "--from", path+".none"), 2, "no such file")
	wantExit(t, n.CLI("import", "--from", path, "--follow"), 2, "need a server")
	n.Expect("0", "DBSIZE")
	wantExit(t, n.CLI("import", "--from", path), 1, "Imported 1 key", "0 to 15", "--partial")
	module := harness.File(t, "REDIS0009\x07\x03doc\x81moduleid\x00\xfc\x01\x00\x00\x00\x00\x00\x00\x00\x00\x03old\x01v\xff\x00\x00\x00\x00\x00\x00\x00\x00")
	wantExit(t, n.CLI("import", "--from", module, "--partial"), 0, "modules", "doc", "1 key in the file had expired")
}

func TestAnImportThatCausesEvictionsFailsUnlessTheyAreAccepted(t *testing.T) {
	t.Parallel()
	source, n := redis70.start(t), harness.Start(t, boundedData, allKeysLRU)
	send(t, source, "SET small 1")
	cutOver(t, startFollowing(t, source, n), "Imported 1 key")
	var lines []string
	for i := range 3000 {
		lines = append(lines, fmt.Sprint("SETRANGE filler:", i, " 1000 x"))
	}
	send(t, source, lines...)
	path := save(t, source)
	for _, from := range []string{path, source.URL()} {
		wantExit(t, n.CLI("import", "--from", from, "--yes"), 1, "has evicted", "allkeys-lru", "--partial")
		wantExit(t, n.CLI("import", "--from", from, "--yes", "--partial"), 0, "Imported 3,001 keys", "The node evicted")
		// The import has counted all that it caused, so the next write finds nothing to evict.
		before := infoNumber(t, n, "evicted_keys")
		n.Expect("0", "SETRANGE", "none", "0", "")
		if after := infoNumber(t, n, "evicted_keys"); after != before {
			t.Errorf("evicted_keys went from %d to %d after the import", before, after)
		}
	}
	wantExit(t, n.CLI("import", "--from", path, "--yes", "--match", "none"), 0, "Imported 0 keys") // earlier evictions do not count
	wantExit(t, n.CLI("import", "--from", source.URL(), "--follow", "--empty-first", "--yes"), 1, "has evicted", "no cut-over")
	cutOver(t, startFollowing(t, source, n, "--empty-first", "--yes", "--partial"), "The node evicted")
	wantText(t, "the refusal", n.Dial().Do("CONFIG", "SET", "maxmemory", "1"), "sluice node start --help")
}

func TestExportFailsRatherThanLeaveAnythingOut(t *testing.T) {
	t.Parallel()
	n, dir := harness.Start(t), t.TempDir()
	path := filepath.Join(dir, "dump.rdb")
	send(t, n, "GCOUNT INC hits 1", "HSETEX h EX 9999 FIELDS 1 f v")
	harness.WriteFile(t, path, "precious")
	export := func(flags ...string) harness.Result {
		return n.CLI(append([]string{"export", "--to", path}, flags...)...)
	}
	wantExit(t, export(), 1, "replaces", "--yes")
	wantExit(t, export("--for", "redis"), 2, "redis-7.4")
	for range 3 { // more than a node serves at once, so each must let go of its snapshot
		wantExit(t, export("--yes", "--for", "valkey-9"), 1, "GCOUNT", "hits", "--skip-jylis", "Nothing was written")
		wantExit(t, export("--yes", "--skip-jylis"), 1, "--for valkey-9", "--drop-field-expiry")
	}
	files, _ := os.ReadDir(dir)
	if old, _ := os.ReadFile(path); len(files) != 1 || string(old) != "precious" {
		t.Fatalf("failed exports have left %v and %q", files, old)
	}
	wantExit(t, export("--yes", "--skip-jylis", "--drop-field-expiry"), 0, "Exported 1 key", "Left out 1 key", "Dropped the expiry of fields in 1 key")
	for _, kind := range []redisKind{redis70, valkey} {
		wantText(t, "the field", kind.load(t, path).Dial().Do("HGET", "h", "f"), "v")
	}
	n.Must("XADD", "s", "*", "wide", strings.Repeat("x", 16378))
	wantExit(t, export("--yes", "--skip-jylis", "--drop-field-expiry"), 1, `the stream "s"`, "--for redis-7.0")
	wantExit(t, harness.Runbook(t, "docs/import.md", "Move out", nil, "redis://127.0.0.1:6379", harness.Start(t).URL()), 0, "Exported 0 keys")
}

// churn writes to a server until stop is called, which returns the number of rounds.
// Each round moves one unit between two of a hundred accounts, in a transaction.
func churn(t *testing.T, n *harness.Node, more func(redis.Pipeliner, int)) (stop func() int) {
	c, ctx, done := clientOf(t, n, 0), t.Context(), make(chan struct{})
	var stopped atomic.Bool
	var rounds atomic.Int64
	go func() {
		defer close(done)
		for i := 0; !stopped.Load(); i = int(rounds.Add(1)) {
			p := c.TxPipeline()
			p.Decr(ctx, fmt.Sprint("account:", i%100))
			more(p, i)
			p.Incr(ctx, fmt.Sprint("account:", i*7%97))
			if _, err := p.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
				t.Error(err)
				return
			}
		}
	}()
	stop = func() int {
		stopped.Store(true)
		<-done
		return int(rounds.Load())
	}
	t.Cleanup(func() { stop() })
	harness.Eventually(t, func() error {
		if rounds.Load() < 100 {
			return errors.New("too few writes")
		}
		return nil
	})
	return stop
}

func TestAnExportIsOfOneInstant(t *testing.T) {
	t.Parallel()
	n, ctx := harness.Start(t), t.Context()
	var lines []string
	for i := range 20_000 {
		lines = append(lines, fmt.Sprint("SET filler:", i, " ", strings.Repeat("x", 200)))
	}
	send(t, n, lines...)
	stop := churn(t, n, func(redis.Pipeliner, int) {})
	path := redisKind{}.export(t, n)
	stop()
	c, sum := clientOf(t, redis70.load(t, path), 0), 0
	accounts := c.Keys(ctx, "account:*").Val()
	for _, account := range accounts {
		balance, _ := c.Get(ctx, account).Int()
		sum += balance
	}
	if sum != 0 || len(accounts) != 100 {
		t.Fatalf("%d accounts add up to %d", len(accounts), sum)
	}
}

func startFollowing(t *testing.T, source, n *harness.Node, flags ...string) *harness.Process {
	t.Helper()
	p := harness.Launch(t, harness.Command(append([]string{"import", "--follow", "--from", source.URL(), "--url", n.URL()}, flags...)...))
	p.AwaitOutput(`Following: .* behind`)
	return p
}

func cutOver(t *testing.T, p *harness.Process, want ...string) {
	t.Helper()
	p.Signal(os.Interrupt)
	wantExit(t, p.Wait(), 0, want...)
}

func TestInAndBackUnderLiveWrites(t *testing.T) {
	forEachRedis(t, func(t *testing.T, kind redisKind) {
		diskless := map[bool]string{true: "yes", false: "no"}[kind != redis74]
		source, c, ctx := kind.start(t, "--repl-diskless-sync", diskless, "--repl-backlog-size", "256mb"), harness.StartCluster(t, 2), t.Context()
		kind.fill(t, source)
		stop := churn(t, source, func(p redis.Pipeliner, i int) {
			p.Set(ctx, fmt.Sprint("session:", i%50), i, time.Hour)
			p.RPush(ctx, "queue", i)
			p.LTrim(ctx, "queue", -100, -1)
			p.Do(ctx, "XADD", "events", "MAXLEN", "~", 1000, "LIMIT", 500, "*", "n", i)
			p.Eval(ctx, "redis.call('SADD', KEYS[1], ARGV[1], ARGV[1] .. 'x') return redis.call('SPOP', KEYS[1])", []string{"set"}, i%500)
		})
		importing := startFollowing(t, source, c[0])
		send(t, source, "CLIENT KILL TYPE replica")
		importing.AwaitOutput("resumed where the link broke")
		send(t, source, "SETEX a 5000 1", "INCRBYFLOAT a 0.5", "RENAME a b", "COPY b b DB 2", "GETEX number EX 7000", "EXPIRE number 8000 GT", "PERSIST text",
			"PFADD sketch d", "PFCOUNT sketch", "BITFIELD bits SET u8 3 9", "ZINCRBY zset 0.1 m1", "ZPOPMIN zset", "PUBLISH news hello", "SET far 1 EXAT 253402300800",
			"XADD jobs 1-1 a 1", "XADD jobs 2-1 a 2", "XADD jobs 3-1 a 3", "XGROUP CREATE jobs g 0", "XREADGROUP GROUP g ann STREAMS jobs >", "XACK jobs g 1-1", "XDEL jobs 3-1",
			"XAUTOCLAIM jobs g bob 0 0", "XSETID jobs 9-9", "SELECT 3", "SET doomed 1", "MULTI", "SET also 1", "FLUSHDB", "SET survivor 1", "EXEC", "FUNCTION DELETE lib")
		if kind == redis70 {
			send(t, source, "XGROUP SETID jobs g 3-1 ENTRIESREAD 3") // it does not otherwise tell its replicas that count
		} else {
			send(t, source, "HEXPIRE hash 9000 GT FIELDS 3 f0 f1 f1400", "HPERSIST hash FIELDS 1 f700", "HINCRBYFLOAT small-hash a 1.5", "COPY hash hash DB 1")
		}
		if kind == valkey {
			send(t, source, "HSETEX h FNX EX 5000 FIELDS 2 a 1 b 2", "HGETEX h PERSIST FIELDS 1 a", "MSETEX 2 m 1 n 2 EX 5000", "SET m 3 IFEQ 1 KEEPTTL", "DELIFEQ n 2")
		}
		theirs := clientOf(t, source, 0)
		if err := theirs.Restore(ctx, "restored", time.Hour, theirs.Dump(ctx, "small-hash").Val()).Err(); err != nil {
			t.Fatal(err)
		}
		importing.Signal(os.Interrupt)
		importing.AwaitOutput("Cutting over")
		send(t, source, "SET last 1") // it waits for the writers
		stop()
		wantExit(t, importing.Wait(), 0, "After them came")

		want := contents(t, source)
		wantSameKeys(t, contents(t, c[1]), want)
		c[1].Expect("[]", "FUNCTION", "LIST")
		wantSameKeys(t, contents(t, kind.load(t, kind.export(t, c[1]))), want)
	})
}

func TestNothingExpiresBeforeTheSourceSaysSo(t *testing.T) {
	t.Parallel()
	source, n := valkey.start(t), harness.Start(t)
	importing := startFollowing(t, source, n)
	importing.Signal(syscall.SIGSTOP)
	send(t, source, "MULTI", "SET count 5 PX 300", "HSETEX h PX 300 FIELDS 1 f v", "SET brief 1 PX 300", "INCR count", "PERSIST count", "HPERSIST h FIELDS 1 f", "EXEC")
	harness.Eventually(t, func() error {
		if clientOf(t, source, 0).Exists(t.Context(), "brief").Val() != 0 {
			return errors.New("the first deadlines have not passed")
		}
		return nil
	})
	importing.Signal(syscall.SIGCONT)
	writer := source.Dial()
	wantText(t, "a write, and the replicas that have it", writer.Do("SET", "k", "v")+writer.Do("WAIT", "1", "0"), "+OK\r\n:1")
	n.Expect("v", "GET", "k")
	cutOver(t, importing)
	n.Expect("6", "GET", "count")
	wantSameKeys(t, contents(t, n), contents(t, source))
}

func TestASourceThatHasForgottenTheMissedWritesIsCopiedAgain(t *testing.T) {
	t.Parallel()
	source, n := redis70.start(t, "--repl-backlog-size", "16kb"), harness.Start(t)
	send(t, source, "SET stale 1", "SET kept 1 EX 5000")
	n.Must("SET", "ours", 1)
	wantExit(t, n.CLI("import", "--follow", "--from", source.URL(), "--yes"), 1, "already holds 1 key", "--empty-first")
	importing := startFollowing(t, source, n, "--empty-first", "--yes")
	importing.Signal(syscall.SIGSTOP)
	send(t, source, append([]string{"CLIENT KILL TYPE replica", "DEL stale"}, slices.Repeat([]string{"APPEND long " + strings.Repeat("x", 1000)}, 500)...)...)
	importing.Signal(syscall.SIGCONT)
	importing.AwaitOutput("copied again")
	n.Await("500000", "STRLEN", "long")
	n.Expect("0", "EXISTS", "stale", "ours")
	send(t, source, "FLUSHALL", "SET kept 2 EX 5000")
	n.Await("2", "GET", "kept")
	cutOver(t, importing)
	wantSameKeys(t, contents(t, n), contents(t, source))
}

func TestFollowingStopsRatherThanLoseData(t *testing.T) {
	t.Parallel()
	source, n := redis70.start(t, "--databases", "20"), harness.Start(t)
	send(t, source, "SET k v EXAT 4000000000")
	importing := startFollowing(t, source, n)
	send(t, source, "SELECT 19", "SET far 1")
	wantExit(t, importing.Wait(), 1, `"far"`, "0 to 15", "--partial", "no cut-over")
	n.Expect("4000000000", "EXPIRETIME", "k")
	wantExit(t, n.CLI("import", "--follow", "--from", source.URL(), "--empty-first", "--yes"), 1, "Skipped 1 key", "--partial")

	// A source that comes back empty must not empty its copy.
	importing = startFollowing(t, source, n, "--empty-first", "--yes", "--partial")
	source.Kill()
	redis70.start(t, "--port", strconv.Itoa(source.Port))
	wantExit(t, importing.Wait(), 1, "restarted or been replaced")
	n.Expect("4000000000", "EXPIRETIME", "k")
}

func TestFollowingMovesKeysBetweenDatabases(t *testing.T) {
	t.Parallel()
	source, n := valkey.start(t), harness.Start(t)
	send(t, source, "SET a 1 EX 5000", "HSETEX h EX 6000 FIELDS 1 f v", "SELECT 1", "RPUSH list 2 1")
	importing := startFollowing(t, source, n)
	send(t, source, "MOVE a 2", "MULTI", "SWAPDB 0 1", "SORT list STORE sorted", "EXEC", "ZADD z 1 m", "ZUNIONSTORE u 1 z", "GEOADD places 13.4 52.5 here")
	cutOver(t, importing)
	wantSameKeys(t, contents(t, n), contents(t, source))
}
