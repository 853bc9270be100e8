package integration

import (
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestRedisTypesAreBackedUpWithTheirExpiry(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	src := harness.StartCluster(t, 2, v.flag())
	play(t, src[1], writeEachType+";SET lapsed v PX 300", "snapshot")
	src.Sync()
	v.start(src[0], "--continuous")
	play(t, src[1], writeEachType, "log")
	v.write(src[1], "SET", "last", "v")
	src.Await("0", "EXISTS", "lapsed")

	dst := harness.StartCluster(t, 2)
	exits(t, v.restore(dst[0], "--yes"), 0)
	dst.Sync()
	for _, key := range []string{"snapshot", "log"} {
		expectPlay(t, eachTypeRead, strings.ReplaceAll(readEachType, "$k", key), dst...)
	}
	dst.Expect("0", "EXISTS", "lapsed")
	dst.Await("15", "DBSIZE")

	// --match puts back keys that have since changed in value, type or expiry, and no others.
	play(t, dst[1], "INCR log:count;PERSIST log:hash;DEL log:set log:zset;SET log:set text;APPEND log:text more;LPUSH log:list z;XACK log:stream g 1-1;XADD log:stream * f w;INCR snapshot:count", "")
	dst.Sync()
	exits(t, v.restore(dst[0], "--match", "log:*", "--yes"), 0)
	dst.Sync()
	expectPlay(t, eachTypeRead+" 8", strings.ReplaceAll(readEachType, "$k", "log")+";GET snapshot:count", dst...)
}

func TestRedisTypesReachADRDestination(t *testing.T) {
	t.Parallel()
	src, dst := harness.Start(t), harness.StartCluster(t, 2)
	play(t, src, writeEachType, "copied")
	drStart(t, src, dst[0])
	play(t, src, writeEachType+";SET swept v PX 1", "k")
	drFollows(t, src, dst...)
	expectPlay(t, eachTypeRead+" "+eachTypeRead, readEachType+";"+strings.ReplaceAll(readEachType, "$k", "copied"), dst...)
	dst.Await("14", "DBSIZE") // the source's sweep comes through too

	for _, n := range dst {
		for write := range strings.SplitSeq(writeEachType+";DEL a;PERSIST a;GETDEL a;GETEX a EX 1;SPOP a;RENAME a b;MSET a 1;BLPOP a 0;LMOVE a b LEFT LEFT;XACK a g 1", ";") {
			n.Refuses(admin.ReadOnly, commandWords(write)...)
		}
		conn := n.Dial()
		wantText(t, "a transaction that writes", conn.Do("MULTI")+conn.Do("GET", "k:text")+conn.Do("DEL", "k:text")+conn.Do("EXEC"), "+QUEUED\r\n-READONLY ")
		wantText(t, "one that reads", conn.Do("MULTI")+conn.Do("GET", "k:text")+conn.Do("EXEC"), "*1\r\n$1\r\nv\r\n")
	}

	// Without its source the destination sweeps nothing, but its clock still hides a key.
	src.Must("SET", "brief", "v", "PX", 3000)
	drFollows(t, src, dst...)
	src.Kill()
	dst.Await("0", "EXISTS", "brief")
	expectPlay(t, "nil -2 []", "GET brief;TTL brief;KEYS b*", dst...)
}

func TestRedisDRAbortLeavesNoHalfTransaction(t *testing.T) {
	t.Parallel()
	src, dst := harness.StartCluster(t, 2), harness.StartCluster(t, 2)
	stop := transactionLoad(t, src...)
	awaitTransactions(t, src[0], 100)
	drStart(t, src[0], dst[0])
	awaitTransactions(t, dst[1], wholeTransactions(t, src[0])+500)
	drRun(t, dst[0], "abort")
	stop()
	dst.Sync()
	if first, second := wholeTransactions(t, dst[0]), wholeTransactions(t, dst[1]); first != second {
		t.Errorf("the destination's nodes hold %d and %d transactions", first, second)
	}
}

func TestLevel1RefusesTheNewTypesBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	v := newVault(t)
	src, held := harness.Start(t, v.flag()), harness.Start(t, "--hold-level=1", "--allow-flush")
	play(t, src, "SET text v;RPUSH list v", "")
	v.start(src, "--wait")
	held.Must("SET", "kept", "v")
	for line := range strings.SplitSeq("RPUSH k v;XADD k * f v;BLPOP k 0;EVAL return 0;FUNCTION FLUSH;PUBLISH c m;SUBSCRIBE c", ";") {
		wantText(t, line, held.Dial().Do(strings.Fields(line)...), "needs cluster level 2")
	}
	exits(t, v.restore(held, "--flush", "--yes"), 1, "needs cluster level 2")
	held.Expect("[kept]", "KEYS", "*")
	exits(t, v.restore(held, "--match", "text", "--yes"), 0)
	held.Expect("v", "GET", "text")
}
