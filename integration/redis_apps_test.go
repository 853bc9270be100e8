package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// runApp runs a program of apps/ against a new cluster of three. The underscore in
// apps/_node keeps Go's tools out of node_modules.
func runApp(t *testing.T, interpreter, program string) {
	t.Helper()
	c := harness.StartCluster(t, 3, "--allow-flushdb")
	wantExit(t, harness.Launch(t, exec.Command(interpreter, program, c[0].URL(), c[1].URL(), c[2].URL())).Wait(), 0, "passed\n")
}

func nodeWithPackages(t *testing.T) string {
	t.Helper()
	if _, err := os.Stat("apps/_node/node_modules"); err != nil {
		harness.Missing(t, "what 'npm ci --prefix integration/apps/_node' fetches")
	}
	return harness.Tool(t, "node")
}

func TestAppNodeRedisAndIORedis(t *testing.T) {
	t.Parallel()
	runApp(t, nodeWithPackages(t), "apps/_node/smoke.js")
}

func TestAppRedisPyDjangoAndRails(t *testing.T) {
	t.Parallel()
	runApp(t, redisPython(t), "apps/smoke.py")
}

// scanAll returns all that an iterator yields, in order of value.
func scanAll(t *testing.T, scan *redis.ScanCmd) (found []string) {
	t.Helper()
	it := scan.Iterator()
	for key := range it.Vals(t.Context()) {
		found = append(found, key)
	}
	if err := it.Err(); err != nil {
		t.Fatal(err)
	}
	slices.Sort(found)
	return found
}

func TestAppGoRedis(t *testing.T) {
	t.Parallel()
	cluster, ctx := harness.StartCluster(t, 3), t.Context()
	for _, protocol := range []int{2, 3} {
		options := func(o *redis.Options) { o.Protocol, o.DB, o.ClientName = protocol, protocol, "shop" }
		a, b, c := cluster[0].NewClient(options), cluster[1].NewClient(options), cluster[2].NewClient(options)
		var names []string
		_, err := a.Pipelined(ctx, func(p redis.Pipeliner) error {
			for i := range 300 {
				names = append(names, fmt.Sprintf("item:%03d", i))
				p.Set(ctx, names[i], i, time.Hour)
			}
			return p.SAdd(ctx, "tags", names).Err()
		})
		err = errors.Join(err, a.IncrBy(ctx, "visits", 5).Err(), b.IncrBy(ctx, "visits", 5).Err(), b.HSet(ctx, "user", "name", "n", "age", 1).Err(),
			c.ZAdd(ctx, "board", redis.Z{Member: "x", Score: 2.5}, redis.Z{Member: "y", Score: 1}).Err())
		if err != nil {
			t.Fatal(err)
		}
		cluster.Sync()
		got := fmt.Sprintln(c.MGet(ctx, "item:007", "visits", "none").Val(), c.HGetAll(ctx, "user").Val(), a.ZRangeWithScores(ctx, "board", 0, -1).Val(),
			b.TTL(ctx, "item:007").Val().Round(time.Hour), b.SetNX(ctx, "visits", 0, 0).Val(), c.Get(ctx, "none").Err())
		if want := "[7 10 <nil>] map[age:1 name:n] [{1 y} {2.5 x}] 1h0m0s false redis: nil\n"; got != want {
			t.Errorf("RESP%d: got %q, want %q", protocol, got, want)
		}
		for _, scan := range []*redis.ScanCmd{c.Scan(ctx, 0, "item:*", 20), b.SScan(ctx, "tags", 0, "", 20)} {
			if found := scanAll(t, scan); !slices.Equal(found, names) {
				t.Errorf("%v found %v", scan.Args(), found)
			}
		}
		for _, want := range []error{redis.TxFailedErr, nil} {
			err := a.Watch(ctx, func(tx *redis.Tx) error {
				visits, _ := tx.Get(ctx, "visits").Int()
				if want != nil { // a peer's write breaks the watch
					b.Incr(ctx, "visits")
					cluster.Sync()
				}
				_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, "visits", 2*visits, 0).Err() })
				return err
			}, "visits")
			if !errors.Is(err, want) {
				t.Errorf("the transaction ended with %v, want %v", err, want)
			}
		}
		if me, err := a.ClientInfo(ctx).Result(); err != nil || me.Name != "shop" || me.Resp != protocol || me.LibVer != redis.Version() || a.Get(ctx, "visits").Val() != "22" {
			t.Errorf("%+v, %v, %v", me, err, a.Get(ctx, "visits"))
		}
	}
}
