package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// redisMerge is one row of the merge table in docs/reference/redis.md. Scripts are split on
// semicolons, and $k is the row's own key. The node that writes second is B.
type redisMerge struct {
	startA, startB string // each seen by both nodes before the next
	onA, onB       string
	read, want     string
}

// A deadline far ahead, and a later one, in Unix seconds.
const soon, late = "4000000000", "4000000099"

func redisMerges() []redisMerge {
	const text, lifetime = "GET $k", "GET $k;EXPIRETIME $k"
	const long = "SETRANGE $k 5000 a"
	rows := []redisMerge{
		{"", "", "SET $k a EXAT " + late, "SET $k b EXAT " + soon, lifetime, "b " + soon},
		{"", "", "SET $k z EXAT " + late, "SET $k b", lifetime, "b -1"},
		{"SET $k a", "", "APPEND $k b", "APPEND $k c", text, "ac"},
		{"", "", "SET $k z", "SETBIT $k 1 1", text, "@"},
		{long, "", "APPEND $k bb", "APPEND $k c", "GETRANGE $k 5000 -1", "ac"},
	}
	either := []redisMerge{ // whichever comes later
		{long, "", "SETRANGE $k 0 a", "SETRANGE $k 2000 b", "GETRANGE $k 0 0;GETRANGE $k 2000 2000", "a b"},
		{long, "", "SET $k b", "APPEND $k c", text, "b"},
		{long, "", "DEL $k", "APPEND $k c", text, "nil"},
		{"SADD $k x y", "", "DEL $k", "SADD $k x", "SMEMBERS $k", "[x]"},
		{"", "", "SADD $k x", "HSET $k f v", "TYPE $k;HGET $k f", "hash v"},
		{"", "", "ZADD $k 1 x", "SADD $k y", "TYPE $k;SMEMBERS $k", "set [y]"},
		{"", "", "HSET $k f v", "SET $k s", "TYPE $k;GET $k", "string s"},
		{"SET $k a", "", "EXPIREAT $k " + soon, "EXPIREAT $k " + late, lifetime, "a " + late},
		{"SET $k a EX 9999", "", "EXPIREAT $k " + soon, "PERSIST $k", lifetime, "a -1"},
		{"SET $k a", "", "EXPIREAT $k " + soon, "SET $k b", lifetime, "b -1"},
		{"SET $k a", "", "DEL $k", "EXPIREAT $k " + late, lifetime, "nil -2"},
		{"SET $k 10 EXAT " + soon, "", "DEL $k", "INCR $k", lifetime, "1 " + soon},
		{"INCRBY $k 10", "EXPIREAT $k " + soon, "DEL $k", "INCR $k", lifetime, "1 " + soon},
		{"", "", "INCR $k;EXPIREAT $k " + soon, "INCR $k", lifetime, "2 " + soon},
		{"SADD $k x;EXPIREAT $k " + soon, "", "DEL $k", "SADD $k y", "SMEMBERS $k;TTL $k", "[y] -1"},
		{"SET $k 1", "", "INCRBYFLOAT $k 0.5", "INCRBYFLOAT $k 0.25", text, "1.75"},
		{"", "", "INCRBY $k 9223372036854775807", "INCR $k", text, "9223372036854775808"},
	}
	either = slices.Concat(either, sequenceMerges(), markMerges(), fieldExpiryMerges())
	for _, v := range []struct{ set, add, del, get string }{
		{"SET $k %s", "INCRBY $k %s", "DEL $k", "GET $k"},
		{"HSET $k f %s", "HINCRBY $k f %s", "HDEL $k f", "HGET $k f"},
		{"HSET $k f %s", "HINCRBY $k f %s", "DEL $k", "HGET $k f"},
		{"ZADD $k %s m", "ZINCRBY $k %s m", "ZREM $k m", "ZSCORE $k m"},
		{"ZADD $k %s m", "ZINCRBY $k %s m", "DEL $k", "ZSCORE $k m"},
	} {
		set, add := func(n string) string { return fmt.Sprintf(v.set, n) }, func(n string) string { return fmt.Sprintf(v.add, n) }
		rows = append(rows, redisMerge{"", "", set("9"), set("2"), v.get, "2"}, redisMerge{"", "", set("2"), set("9"), v.get, "9"})
		either = append(either, redisMerge{set("1"), "", v.del, set("2"), v.get, "2"},
			redisMerge{"", "", set("1") + ";" + add("1"), set("1") + ";" + add("1"), v.get, "3"})
		for _, ten := range [][2]string{
			{set("10"), ""}, {"", set("10")}, {add("4") + ";" + add("6"), ""}, {"", add("4") + ";" + add("6")},
			{add("4"), add("6")}, {set("3") + ";" + add("2"), add("5")}, {add("50"), set("7") + ";" + add("3")},
		} {
			either = append(either, redisMerge{ten[0], ten[1], add("2"), add("3"), v.get, "15"},
				redisMerge{ten[0], ten[1], v.del, add("1"), v.get, "1"}, redisMerge{ten[0], ten[1], set("100"), add("1"), v.get, "101"})
			if !strings.HasPrefix(v.set, "ZADD") {
				either = append(either, redisMerge{ten[0], ten[1], set("text"), add("1"), v.get, "text"})
			}
		}
	}
	for _, m := range either {
		rows = append(rows, m, redisMerge{m.startA, m.startB, m.onB, m.onA, m.read, m.want})
	}
	return rows
}

// sequenceMerges is the rows of lists and streams.
func sequenceMerges() []redisMerge {
	const all, ids = "LRANGE $k 0 -1", "XRANGE $k - +"
	const delivered = "XADD $k 1-1 f a;XADD $k 1-2 f b;XGROUP CREATE $k g 0;XREADGROUP GROUP g c COUNT 1 STREAMS $k >"
	return []redisMerge{
		{"RPUSH $k x", "", "RPUSH $k a", "RPUSH $k a", all, "[x a a]"},
		{"RPUSH $k x", "", "RPUSH $k a b", "RPUSH $k a b", all, "[x a b a b]"},
		{"RPUSH $k x", "", "LPUSH $k a", "RPUSH $k b", all, "[a x b]"},
		{"RPUSH $k x", "", "DEL $k", "RPUSH $k a", all, "[a]"},
		{"RPUSH $k x", "", "LPOP $k", "LPUSH $k a", all, "[a]"},
		{"RPUSH $k x y", "", "LPOP $k", "LPOP $k", all, "[y]"},
		{"RPUSH $k x y z", "", "LTRIM $k 0 0", "RPUSH $k a", all, "[x a]"},
		{"RPUSH $k x", "", "LSET $k 0 a", "LSET $k 0 b", all, "[b]"},
		{"", "", "RPUSH $k a", "ZADD $k 1 m", "TYPE $k", "zset"},
		{"", "", "RPUSH $k a", "XADD $k * f v", "TYPE $k", "list"},
		{"", "", "XADD $k 9-* f a", "XADD $k 9-* f b", "XLEN $k", "2"},
		{"", "", "XADD $k 1-1 f a", "XADD $k 1-1 f b", ids, "[[1-1 [f b]]]"},
		{"XADD $k 1-1 f a", "", "DEL $k", "XADD $k 1-2 f b", ids, "[[1-2 [f b]]]"},
		{delivered, "", "XACK $k g 1-1", "XREADGROUP GROUP g d STREAMS $k >", "XPENDING $k g", "[1 1-2 1-2 [[d 1]]]"},
	}
}

// markMerges is the rows of bits and of HyperLogLog.
func markMerges() []redisMerge {
	const text, count = "GET $k", "PFCOUNT $k"
	return []redisMerge{
		{"", "", "SETBIT $k 1 1", "SETBIT $k 7 1", text, "A"},
		{"", "", "SETBIT $k 1 1", "SETBIT $k 99999 1", "BITCOUNT $k;STRLEN $k", "2 12500"},
		{"SET $k a", "", "SETBIT $k 7 0", "SETBIT $k 6 1", text, "b"},
		{"SET $k a", "", "SETBIT $k 6 1", "SETBIT $k 6 1", text, "c"},
		{"SET $k a", "", "SETBIT $k 7 0", "SETBIT $k 7 1", text, "`"},
		{"SETBIT $k 1 1", "", "DEL $k", "SETBIT $k 7 1", text, "nil"},
		{"SETBIT $k 1 1", "", "SET $k b", "SETBIT $k 7 1", text, "b"},
		{"SETBIT $k 1 1", "", "APPEND $k b", "SETBIT $k 7 1", text, "@b"},
		{"", "", "BITFIELD $k SET u8 0 65", "BITFIELD $k INCRBY u8 8 66", text, "AB"},
		{"", "", "BITFIELD $k SET u8 0 1", "BITFIELD $k SET u8 0 2", "BITFIELD $k GET u8 0", "[3]"},
		{"", "", "PFADD $k a b", "PFADD $k b c", count, "3"},
		{"", "", "PFADD $k a;EXPIREAT $k " + soon, "PFADD $k b", count + ";EXPIRETIME $k", "2 " + soon},
		{"", "", "SETBIT $k 1 1;EXPIREAT $k " + late, "SETBIT $k 7 1;EXPIREAT $k " + soon, text + ";EXPIRETIME $k", "A " + late},
		{"PFADD $k a", "", "PFADD $k b", "PFADD $k c d", count, "4"},
		{"", "", "PFADD $k a", "PFADD $k-2 b c;PFMERGE $k $k-2;DEL $k-2", count, "3"},
		{"PFADD $k a", "", "DEL $k", "PFADD $k b", count, "0"},
	}
}

// fieldExpiryMerges is the rows of a hash's fields that expire.
func fieldExpiryMerges() []redisMerge {
	const f = " FIELDS 1 f"
	const start, life = "HSET $k f 1 g 2", "HGET $k f;HEXPIRETIME $k" + f
	const expire = "HEXPIREAT $k " + soon + f
	return []redisMerge{
		{start, "", expire, "HEXPIREAT $k " + late + f, life, "1 [" + late + "]"},
		{start + ";HEXPIRE $k 9999" + f, "", expire, "HPERSIST $k" + f, life, "1 [-1]"},
		{start, "", expire, "HSET $k f b", life, "b [-1]"},
		{start, "", expire, "HINCRBY $k f 5", life, "6 [" + soon + "]"},
		{start, "", expire, "HDEL $k f", life, "nil [-2]"},
	}
}

// play runs a script with $k replaced, and returns the replies.
func play(t *testing.T, n *harness.Node, script string, key any) string {
	t.Helper()
	var replies []string
	for line := range strings.FieldsFuncSeq(strings.ReplaceAll(script, "$k", fmt.Sprint(key)), func(r rune) bool { return r == ';' }) {
		reply, err := n.Try(commandWords(line)...)
		if errors.Is(err, redis.Nil) {
			reply = "nil"
		} else if err != nil {
			t.Fatalf("%s: %s: %v", n.Name, line, err)
		}
		replies = append(replies, reply)
	}
	return strings.Join(replies, " ")
}

func expectPlay(t *testing.T, want, script string, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		if got := play(t, n, script, "k"); got != want {
			t.Fatalf("%s: %s: got %q, want %q", n.Name, script, got, want)
		}
	}
}

// awaitNothingLeft waits until the sweep has removed every key and all bookkeeping.
func awaitNothingLeft(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		n.Await("0", "DBSIZE")
		awaitInfo(t, n, "unswept_keys:0")
	}
}

func TestRedisMergeTable(t *testing.T) {
	t.Parallel()
	rows := redisMerges()
	for _, by := range []string{"log", "state transfer"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 2, harness.Disk, map[string]string{"log": "--log-retention=64MiB", "state transfer": shortLog}[by])
			a, b := c[0], c[1]
			setMode(t, a, 0, admin.ModeLocal) // or a node that is alone would refuse pops
			each := func(n *harness.Node, script func(redisMerge) string) {
				for i, m := range rows {
					play(t, n, script(m), i)
				}
			}
			alone := func(n *harness.Node, script func(redisMerge) string) {
				each(n, script)
				if by != "log" {
					outrunLog(t, n)
				}
			}
			check := func() {
				c.Sync()
				for _, n := range c {
					for i, m := range rows {
						if got := play(t, n, m.read, i); got != m.want {
							t.Errorf("%s: %q: got %q", n.Name, m, got)
						}
					}
				}
			}
			each(a, func(m redisMerge) string { return m.startA })
			c.Sync()
			each(b, func(m redisMerge) string { return m.startB })
			c.Sync()
			b.Stop()
			alone(a, func(m redisMerge) string { return m.onA })
			a.Stop()
			b.Start()
			alone(b, func(m redisMerge) string { return m.onB })
			a.Start()
			check()
			if transferred := strings.Contains(a.Stderr()+b.Stderr(), "applying a state transfer"); transferred != (by != "log") {
				t.Errorf("a state transfer was used: %v", transferred)
			}
			for _, n := range c {
				awaitInfo(t, n, "unswept_keys:0")
			}
			check() // the sweep changes no answer
			expectIdentical(t, a)

			each(a, func(redisMerge) string { return "DEL $k" }) // with the type that lost
			c.Sync()
			awaitNothingLeft(t, c...)
		})
	}
}
