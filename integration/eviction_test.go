package integration

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

const (
	allKeysLRU = "--maxmemory-policy=allkeys-lru"
	// Either bound holds nearly 1,000 of the values that these tests write.
	evictionBound = 1 << 20
	boundedCache  = "--cache-size=1MiB"
	boundedData   = "--maxmemory=1MiB"
)

var cachedValue = strings.Repeat("x", 1000)

// flood sends a command for each number in one pipeline. In its words, # stands for the number and $ for a value.
func flood(n *harness.Node, command string, from, to int) error {
	ctx := context.Background()
	_, err := n.Client().Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for i := from; i < to; i++ {
			var args []any
			for word := range strings.FieldsSeq(command) {
				args = append(args, strings.NewReplacer("#", strconv.Itoa(i), "$", cachedValue).Replace(word))
			}
			pipe.Do(ctx, args...)
		}
		return nil
	})
	return err
}

func mustFlood(t *testing.T, n *harness.Node, command string, from, to int) {
	t.Helper()
	if err := flood(n, command, from, to); err != nil {
		t.Fatalf("%s: %s: %v", n.Name, command, err)
	}
}

// floodAll has every node take the writes at once. In the command, @ stands for the node's name.
func floodAll(t *testing.T, c harness.Cluster, command string, count int) {
	t.Helper()
	var writers sync.WaitGroup
	for _, n := range c {
		writers.Go(func() {
			for from := 0; from < count; from += 50 {
				if err := flood(n, strings.ReplaceAll(command, "@", n.Name), from, from+50); err != nil {
					t.Errorf("%s: %s: %v", n.Name, command, err)
					return
				}
			}
		})
	}
	writers.Wait()
}

func expectKeysLike(t *testing.T, n *harness.Node, pattern string, least, most int) {
	t.Helper()
	names, err := n.Client().Keys(t.Context(), pattern).Result()
	if err != nil || len(names) < least || len(names) > most {
		t.Fatalf("%s has %d keys like %s, want from %d to %d (%v)", n.Name, len(names), pattern, least, most, err)
	}
}

func awaitWithinBound(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		harness.Eventually(t, func() error {
			if size := infoNumber(t, n, "data_bytes"); size > evictionBound {
				return fmt.Errorf("%s holds %d bytes", n.Name, size)
			}
			return nil
		})
	}
}

func TestEachPolicyEvictsItsKindOfKey(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"} {
		for storage, flags := range map[string][]string{"memory": {boundedCache}, "disk": {harness.Disk, boundedData, "--cache-size=128KiB"}} {
			t.Run(policy+" "+storage, func(t *testing.T) {
				t.Parallel()
				n := harness.Start(t, append(flags, "--maxmemory-policy", policy)...)
				n.Must("MVREG", "SET", "jylis", "stays")
				n.Must("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function() return 1 end)")
				mustFlood(t, n, "SET lasting# $", 0, 50)
				mustFlood(t, n, "SET hot# $ EX 90000", 0, 50)
				for i := 0; i < 4000; i += 100 {
					mustFlood(t, n, "TOUCH hot#", 0, 50)
					mustFlood(t, n, "EXISTS lasting#", 0, 50) // which is no use
					mustFlood(t, n, "SET cold# $ EX 9000", i, i+100)
				}
				awaitWithinBound(t, n)
				expectKeysLike(t, n, "*", 800, 1000)
				if strings.HasSuffix(policy, "random") {
					expectKeysLike(t, n, "hot*", 0, 25)
				} else {
					expectKeysLike(t, n, "hot*", 50, 50)
				}
				if strings.HasPrefix(policy, "volatile") {
					expectKeysLike(t, n, "lasting*", 50, 50)
				} else {
					expectKeysLike(t, n, "lasting*", 0, 25)
				}
				n.Expect(strconv.Itoa(4100-infoNumber(t, n, "evicted_keys")), "DBSIZE")
				n.Expect("[stays]", "MVREG", "GET", "jylis")
				n.Expect("1", "FCALL", "f", 0)
				wantText(t, "INFO", n.Must("INFO"), "maxmemory_policy:"+policy, "maxmemory:1048576")
				wantExit(t, n.CLI("node", "status"), 0, "healthy")
			})
		}
	}
}

func TestWritesGetOOMWhenNothingMayBeEvicted(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, boundedCache, "--maxmemory-policy=volatile-lru")
	mustFlood(t, n, "SET volatile# $ EX 9000", 0, 300)
	wantText(t, "the refusal", fmt.Sprint(flood(n, "SET lasting# $", 0, 2000)), "OOM ", "--cache-size", "volatile-lru")
	expectKeysLike(t, n, "volatile*", 0, 0)
	expectKeysLike(t, n, "lasting*", 800, 1000)
	n.Must("EXPIRE", "lasting0", 9000)

	bounded := harness.Start(t, harness.Disk, boundedData)
	wantText(t, "the refusal", fmt.Sprint(flood(bounded, "SET k# $", 0, 2000)), "OOM ", "--maxmemory, and nothing is evicted")
	bounded.Expect("2", "DEL", "k0", "k1")
	bounded.Must("SET", "again", cachedValue)

	strict := harness.Start(t, boundedCache, allKeysLRU)
	wantExit(t, strict.CLI("node", "admin", "consistency", "--db", "0", "--mode", "strict", "--yes"), 0)
	wantText(t, "the refusal", fmt.Sprint(flood(strict, "SET k# $", 0, 2000)), "OOM ")
	strict.Expect("1", "EXISTS", "k0")
}

func TestEveryWayToWriteEvicts(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, boundedCache, allKeysLRU)
	sha := n.Must("SCRIPT", "LOAD", "return redis.call('SET', KEYS[1], ARGV[1])")
	for command, count := range map[string]int{
		"MSET m# $ n# $": 1000, "EVALSHA " + sha + " 1 script# $": 2000, "HSET h# a $ b $ c $ d $ e $": 500, "RPUSH l# $": 2000, "INCR counter#": 20_000,
	} {
		mustFlood(t, n, command, 0, count)
		if size := infoNumber(t, n, "data_bytes"); size < evictionBound/2 || size > evictionBound+10_000 {
			t.Errorf("after %s the data takes %d bytes", command, size)
		}
	}
	for i := range 20 {
		n.Must("SET", fmt.Sprint("big", i), strings.Repeat("x", 300_000))
	}
	expectKeysLike(t, n, "big*", 3, 3)
	wantText(t, "the refusal", n.Refuses(admin.OutOfMemory, "SET", "huge", strings.Repeat("x", 2<<20)), "this write alone")
	expectKeysLike(t, n, "big*", 3, 3)
}

func TestEvictionSettingsAndEvents(t *testing.T) {
	t.Parallel()
	wantExit(t, harness.Run(t, "node", "start", "--port=0", "--maxmemory-policy=lru"), 2, "allkeys-lru")
	wantExit(t, harness.Run(t, "node", "start", "--port=0", "--disk-dir", t.TempDir(), allKeysLRU), 2, "needs --maxmemory")

	n := watchedCluster(t, 1, boundedCache, allKeysLRU)[0]
	n.Expect("map[maxmemory:1048576 maxmemory-policy:allkeys-lru]", "CONFIG", "GET", "maxmemory", "maxmemory-policy")
	n.Refuses(admin.Failed, "CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
	wantExit(t, n.CLI("node", "status"), 0, "Eviction: allkeys-lru.")
	n.Must("CONFIG", "SET", "notify-keyspace-events", "Ee")
	subscriber := subscribe(t, n, "SUBSCRIBE", "__keyevent@0__:evicted")
	n.Must("SET", "first", strings.Repeat("x", 600_000))
	n.Must("SET", "second", strings.Repeat("x", 600_000))
	expectHeard(t, subscriber, "__keyevent@0__:evicted first")
	wantText(t, "/metrics", get(pageOf(n)+"/metrics"), "sluice_evicted_keys_total 1\n", `sluice_maxmemory_policy{policy="allkeys-lru"} 1`)

	n.Await("1", "OBJECT", "IDLETIME", "second")
	n.Must("TOUCH", "second")
	n.Expect("0", "OBJECT", "IDLETIME", "second")
	n.Refuses(admin.Failed, "OBJECT", "FREQ", "second")
	if _, err := n.Try("OBJECT", "IDLETIME", "first"); !errors.Is(err, redis.Nil) {
		t.Errorf("OBJECT IDLETIME of an unset key: %v", err)
	}
}

func TestMembersEvictOnceForEachWrite(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, boundedCache, allKeysLRU)
	for _, command := range []string{"SET plain@# $", "SET decided@# $ NX"} {
		floodAll(t, c, command, 1500)
		c.Sync()
		awaitWithinBound(t, c...)
		expectKeysLike(t, c[0], "*", 700, 1000)
		expectIdentical(t, c[0])
	}
}

func TestKeysThatAreHotOnOneMemberAreNotEvictedByAnother(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, boundedCache, "--maxmemory-policy=allkeys-lfu")
	mustFlood(t, c[0], "SET hot# $", 0, 100)
	c.Sync()
	c.Expect("5", "OBJECT", "FREQ", "hot99")
	harness.Eventually(t, func() error {
		mustFlood(t, c[1], "GET hot#", 0, 100)
		if c[2].Must("OBJECT", "FREQ", "hot99") == "5" {
			return errors.New("c has not heard of b's reads")
		}
		return nil
	})
	mustFlood(t, c[2], "SET cold# $", 0, 4000)
	c.Sync()
	expectKeysLike(t, c[1], "hot*", 100, 100)
	expectIdentical(t, c[0])
}

func TestNothingIsEvictedUntilEveryMemberAgrees(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Disk, boundedData)
	c[0].Flags = append(c[0].Flags, allKeysLRU)
	c.Start()
	wantText(t, "the refusal", fmt.Sprint(flood(c[0], "SET k# $", 0, 2000)), "OOM ", "every member has the same --maxmemory-policy")
	c.Expect("1", "EXISTS", "k0")

	c[1].RestartWith(c[0].Flags...)
	c[0].Await("OK", "SET", "new", strings.Repeat("x", 10_000))
	c[1].Stop() // its consent is on record
	c[0].Restart()
	mustFlood(t, c[0], "SET later# $", 0, 2000)
	c.Start()
	c.Sync()
	awaitWithinBound(t, c...)
	expectIdentical(t, c[0])
}

func TestTheSmallestBoundHoldsForTheCluster(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, allKeysLRU, harness.Disk, "--maxmemory=1GiB")
	c[2].Flags = []string{allKeysLRU, boundedCache}
	c[:2].Start()
	mustFlood(t, c[0], "SET before# $", 0, 5000)
	c.Start() // the fill passes the bound
	for range 2 {
		awaitWithinBound(t, c...)
		expectKeysLike(t, c[0], "*", 800, 1000)
		mustFlood(t, c[0], "SET after# $", 0, 5000)
		c.Sync()
	}
	expectIdentical(t, c[0])
}

func TestBothSidesOfAPartitionEvictAndConverge(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, boundedCache, allKeysLRU, "--site-wait=0.01")
	meddlers := []*harness.Meddler{harness.Meddle(c[0]), harness.Meddle(c[1])}
	c.Start()
	mustFlood(t, c[0], "SET old# $", 0, 500)
	c.Sync()
	for _, m := range meddlers {
		starve(m)
	}
	floodAll(t, c, "SET @# $", 2000)
	awaitWithinBound(t, c...)
	for _, m := range meddlers {
		feed(m)
	}
	c.Sync()
	awaitWithinBound(t, c...)
	expectKeysLike(t, c[0], "*", 450, 1000)
	expectIdentical(t, c[0])
}

func TestADiskNodeKnowsTheSizeOfItsDataAfterARestart(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk, "--cache-size=128KiB", "--allow-flush")
	mustFlood(t, n, "SET k# $", 0, 1000)
	mustFlood(t, n, "RPUSH list $", 0, 2000)
	n.Must("LTRIM", "list", 0, 499)
	size := infoNumber(t, n, "data_bytes")
	if size < 1_400_000 || size > 1_650_000 {
		t.Errorf("1,500 values of 1,000 bytes take %d", size)
	}
	n.Restart()
	n.Must("DBSIZE")
	if again := infoNumber(t, n, "data_bytes"); again != size {
		t.Errorf("the data took %d bytes, and takes %d after a restart", size, again)
	}
	n.RestartWith(append(n.Flags, boundedData, allKeysLRU)...)
	awaitWithinBound(t, n)
	n.Must("FLUSHDB")
	awaitInfo(t, n, "data_bytes:0")
}

func TestADRDestinationEvictsOnlyWhatItsSourceDoes(t *testing.T) {
	t.Parallel()
	source, destination := harness.Start(t, "--cache-size=2MiB", allKeysLRU), harness.Start(t, harness.Disk, boundedData, allKeysLRU)
	drStart(t, source, destination)
	mustFlood(t, source, "SET k# $", 0, 4000)
	harness.Eventually(t, func() error {
		if theirs, ours := source.Must("DBSIZE"), destination.Must("DBSIZE"); theirs != ours || destination.Must("EXISTS", "k3999") != "1" {
			return fmt.Errorf("the source has %s keys, and the destination %s", theirs, ours)
		}
		return nil
	})
	expectKeysLike(t, destination, "*", 1600, 2000)
	awaitInfo(t, destination, "evicted_keys:0")
}

func TestEvictionBeginsOnceTheLevelHasRisen(t *testing.T) {
	t.Parallel()
	flags := []string{harness.Disk, boundedData, allKeysLRU}
	c := harness.StartCluster(t, 2, append(flags, "--hold-level=1")...)
	wantText(t, "the refusal", fmt.Sprint(flood(c[0], "SET k# $", 0, 2000)), "OOM ", "level 2")
	for _, n := range c {
		n.RestartWith(flags...)
	}
	c.Await("OK", "SET", "new", strings.Repeat("x", 10_000))
}
