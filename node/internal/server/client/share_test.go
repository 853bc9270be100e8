package client

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// A command within MULTI has the lock to itself, and is one step whatever its form. So that is the plain twin
// of the two fast paths for a command by itself: sharing the lock, and doing without a step.
func TestACommandByItselfRepliesAsItDoesInATransaction(t *testing.T) {
	fast, _ := connect(t)
	plain, _ := connect(t)
	forms := []string{
		"SET k #", "GET k", "MGET k h none", "STRLEN k", "LCS k k", "EXISTS k h s", "TYPE z", "TTL h", "GET h",
		"HSET h # #", "HSET h # # # #", "HDEL h #", "HGET h #", "HMGET h # #", "HLEN h", "HSCAN h 0", "HSET k # #",
		"SADD s #", "SADD t # #", "SREM s #", "SISMEMBER s #", "SINTERCARD 2 s t", "SCARD s",
		"ZADD z # #", "ZINCRBY z 1 #", "ZREM z #", "ZSCORE z #", "ZRANK z #", "ZRANGE z 0 9 WITHSCORES", "ZCOUNT z # +inf", "ZINTERCARD 2 z s",
		"RPUSH l #", "LINDEX l #", "LRANGE l # #", "SORT_RO l LIMIT 0 3", "XADD x 1-* f #", "XRANGE x 1-# + COUNT 2", "XLEN x",
		"PFADD p # # # # # # # # #", "PFCOUNT p", "PFCOUNT p", "SETBIT b #00 1", "GETBIT b #00", "BITCOUNT b",
		"GCOUNT INC g #", "GCOUNT GET g", "UJSON SET u f# #", "UJSON GET u f#",
	}
	random := rand.New(rand.NewPCG(5, 5))
	for range 30_000 {
		line := forms[random.IntN(len(forms))]
		for strings.Contains(line, "#") {
			line = strings.Replace(line, "#", strconv.Itoa(1+random.IntN(900)), 1)
		}
		if got, want := do(t, fast, line), strings.TrimPrefix(do(t, plain, "MULTI", line, "EXEC"), "+OK\r\n+QUEUED\r\n*1\r\n"); got != want {
			t.Fatalf("%s: got %.200q, want %.200q", line, got, want)
		}
	}
}

// A SET with no option has a short path of its own. Of NX and XX exactly one stores the value, by the general path.
func TestAPlainSetMatchesOneWithOptions(t *testing.T) {
	fast, _ := connect(t)
	plain, _ := connect(t)
	for _, before := range []string{
		"DEL k", "SET k old", "SET k old EX 1000", "SET k old PXAT 1", "INCR k", "HSET k f v", "HSETEX k EX 1000 FIELDS 1 f v",
		"SADD k m", "ZADD k 1 m", "RPUSH k e", "XADD k 1-1 f v", "SETBIT k 900 1", "SETRANGE k 9000 text", "PFADD k m",
	} {
		for _, value := range []string{`""`, "7", strings.Repeat("v", 5000)} {
			do(t, fast, "DEL k", before, "SET k "+value)
			do(t, plain, "DEL k", before, "SET k "+value+" XX", "SET k "+value+" NX")
			reads := []string{"GET k", "TYPE k", "TTL k", "DBSIZE", "INFO keyspace", "INCR k"}
			if got, want := do(t, fast, reads...), do(t, plain, reads...); got != want {
				t.Errorf("after %s: got %.200q, want %.200q", before, got, want)
			}
		}
	}
}
