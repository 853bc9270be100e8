package integration

import (
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// These commands use keys that they do not name, so each mode must bring those to wherever they run.
func TestSortMoveAndSwapOnACluster(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{admin.ModeLocal, admin.ModeOrdered, admin.ModeStrict} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3, patient)
			if mode != admin.ModeOrdered {
				setMode(t, c[0], 0, mode)
				setMode(t, c[0], 1, mode)
			}
			c[0].Must("RPUSH", "ids", 1, 2, 3)
			c[1].Must("MSET", "weight:1", 30, "weight:2", 10, "weight:3", 20)
			c[2].Must("HSET", "user:2", "name", "Ann")
			c.Sync()
			c.Expect("[2 3 1]", "SORT_RO", "ids", "BY", "weight:*")
			c[1].Expect("2", "SORT", "ids", "BY", "weight:*", "LIMIT", 0, 1, "GET", "#", "GET", "user:*->name", "STORE", "first")
			c[1].Expect("1", "MOVE", "first", 1)
			c[2].Must("GCOUNT", "INC", "visits", 7)
			c[2].Must("SET", "late", "v", "EX", 1000)

			c[0].Must("SWAPDB", 0, 1) // with no sync before it
			c.Sync()
			c.Expect("[first]", "KEYS", "*")
			c.Expect("[2 Ann]", "LRANGE", "first", 0, -1)
			c.Expect("0", "GCOUNT", "GET", "visits")
			c[1].Must("SWAPDB", 1, 0)
			c.Sync()
			c.Expect("6", "DBSIZE")
			c.Expect("7", "GCOUNT", "GET", "visits")
			c[2].Expect("1", "PERSIST", "late")
			expectIdentical(t, c[0])
		})
	}
}

func TestSwapIsRefusedWholeIfItCannotBeRight(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, patient)
	fill := []any{"MSET"}
	for i := range 50_000 {
		fill = append(fill, i, "v")
	}
	c[0].Must(fill...)
	c[1].Must("SWAPDB", 0, 1)
	c[2].Must("SET", "one more", "v")
	wantText(t, "too many keys", c[1].Refuses(admin.Failed, "SWAPDB", 0, 1), "at most 50000")
	wantText(t, "a script", c[1].Refuses(admin.Failed, "EVAL", "return redis.call('SWAPDB', 0, 2)", 0), "not allowed from script")
	c[2].Kill()
	wantText(t, "an absent member", c[0].Refuses(admin.Unavailable, "SWAPDB", 0, 2), "nothing was swapped", c[2].Name)
	c[0].Expect("[one more]", "KEYS", "*")
}

func TestAScriptCannotMoveAKeyIntoAStricterDatabase(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, patient)
	setMode(t, c[0], 0, admin.ModeLocal)
	c[0].Must("SET", "k", "v")
	wantText(t, "the move", c[0].Refuses(admin.Failed, "EVAL", "return redis.call('MOVE', 'k', 1)", 0), "stricter mode")
	c[0].Expect("1", "MOVE", "k", 1)
}

func TestWaitAOFCountsOnlyDisks(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk)
	inMemory := harness.NewNode(t, "memory", "--seed-addrs", c[0].Addr())
	inMemory.Start()
	append(c, inMemory).Settle()
	conn := c[0].Dial()
	conn.Do("SET", "k", "v")
	wantText(t, "WAIT", conn.Do("WAIT", "2", "0"), ":2\r\n")
	wantText(t, "WAITAOF", conn.Do("WAITAOF", "1", "1", "0"), "*2\r\n:1\r\n:1\r\n")
	inMemory.Expect("[0 2]", "WAITAOF", 0, 2, 0)
	wantText(t, "no disk", inMemory.Refuses(admin.Failed, "WAITAOF", 1, 0, 0), "--disk-dir")
}
