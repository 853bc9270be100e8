package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// overlap is a plain write, and a decision or a turn, that two clients send at once, and a read of what they leave. Each is one pipeline.
type overlap struct{ before, plain, decided, read string }

const (
	// The spaces of a script are tabs, since a command's words are split at spaces.
	renewIfThere   = "EVAL if\tredis.call('EXISTS',KEYS[1])==1\tthen\treturn\tredis.call('HSET',KEYS[1],'seen',1)\tend\treturn\t0 1 $k"
	renewItsTarget = "EVAL return\tredis.call('SET',redis.call('GET',KEYS[1]),'new','XX') 1 $k-pointer"
)

var overlaps = []overlap{
	{"SET $k old", "DEL $k", "SET $k new XX", "GET $k"},
	{"SET $k old", "DEL $k", "GETSET $k new", "GET $k"},
	{"DEL $k", "SET $k fresh", "SET $k stale NX", "GET $k"},
	{"SET $k 1", "INCR $k", "GETSET $k 10", "GET $k"},
	{"SET $k a", "APPEND $k b", "GETDEL $k", "GET $k"},
	{"DEL $k;ZADD $k 1 m", "ZREM $k m", "ZADD $k XX CH 2 m", "ZSCORE $k m"},
	{"DEL $k;ZADD $k 1 m", "ZREM $k m", "ZPOPMIN $k", "ZCARD $k"},
	{"DEL $k;RPUSH $k job", "MULTI;LRANGE $k 0 -1;DEL $k;EXEC", "LPOP $k", "LLEN $k"},
	{"DEL $k;RPUSH $k first", "RPUSH $k second", "RPOP $k", "LRANGE $k 0 -1"},
	{"DEL $k $k-new;RPUSH $k-new a", "RPUSH $k b", "RENAMENX $k-new $k", "LRANGE $k 0 -1"},
	{"DEL $k;HSET $k user u", "DEL $k", renewIfThere, "HLEN $k"},
	{"SET $k old;SET $k-pointer $k", "DEL $k", renewItsTarget, "GET $k"},
}

var overlapsWithTurns = []overlap{
	{"SET $k a", "DEL $k", "APPEND $k b", "GET $k"},
	{"SET $k a", "SET $k fresh", "APPEND $k b", "GET $k"},
	{"SET $k 1", "INCR $k", "APPEND $k 0", "GET $k"},
	{"SET $k a", "DEL $k", "APPEND $k-other x;APPEND $k b", "GET $k"},
	{"DEL $k $k-new;RPUSH $k-new a", "RPUSH $k b", "RENAME $k-new $k", "LRANGE $k 0 -1"},
	{"SET $k 1", "INCR $k", "RENAME $k $k-old", "MGET $k $k-old"},
	{"DEL $k;SADD $k a", "SREM $k a", "SUNIONSTORE $k $k $k-none", "SMEMBERS $k"},
	{"SET $k 1", "INCR $k", "MULTI;GET $k;SET $k 0;EXEC", "GET $k"},
}

// lastReply returns the last reply of a pipeline.
func lastReply(t *testing.T, n *harness.Node, script, key string) string {
	replies, err := repeating(t, 1, strings.ReplaceAll(script, "$k", key))(n.Client())
	if err != nil {
		t.Errorf("%s: %s: %v", n.Name, script, err)
	}
	return fmt.Sprint(replies)
}

// outcome returns the replies and what is left, once run has sent the plain write through one node and the decision through another.
func (o overlap) outcome(t *testing.T, writer, caller *harness.Node, key string, run func(plain, decided func())) string {
	lastReply(t, writer, o.before, key)
	var plain, decided string
	run(func() { plain = lastReply(t, writer, o.plain, key) }, func() { decided = lastReply(t, caller, o.decided, key) })
	return fmt.Sprint(plain, decided, lastReply(t, writer, o.read, key))
}

func TestAPlainWriteAndADecisionThatOverlapComeOneAfterTheOther(t *testing.T) {
	t.Parallel()
	expectOneOrder(t, overlaps)
}

func TestAPlainWriteAndATurnThatOverlapComeOneAfterTheOther(t *testing.T) {
	t.Parallel()
	expectOneOrder(t, overlapsWithTurns)
}

func expectOneOrder(t *testing.T, overlaps []overlap) {
	c := harness.StartCluster(t, 3, patient)
	for _, o := range overlaps {
		inOrder := []string{
			o.outcome(t, c[0], c[1], "k", func(plain, decided func()) { plain(); decided() }),
			o.outcome(t, c[0], c[1], "k", func(plain, decided func()) { decided(); plain() }),
		}
		for i := range harness.Rounds(90) {
			got := o.outcome(t, c[i%3], c[i/3%3], "k", func(plain, decided func()) {
				var both sync.WaitGroup
				both.Go(decided)
				for range i / 9 % 3 { // so that the write falls in each stage of the decision
					lastReply(t, c[i%3], "PING", "")
				}
				plain()
				both.Wait()
			})
			if !slices.Contains(inOrder, got) {
				t.Errorf("%s beside %q gives %s, and the two orders give %v", o.plain, o.decided, got, inOrder)
				break
			}
		}
	}
	expectIdentical(t, c[0])
}

// Each side always has a command on the key under way, and neither may starve the other.
func TestPlainWritesAndDecisionsShareABusyKey(t *testing.T) {
	t.Parallel()
	c, turns := harness.StartCluster(t, 3, patient), harness.Rounds(100)
	const step = "EVAL local\tn=(redis.call('GET','n')or\t0)+1\tredis.call('SET','n',n)\treturn\tn 0"
	var decided []string
	var both sync.WaitGroup
	both.Go(func() { decided = race(t, c, 2, repeating(t, turns, step)) })
	plain := race(t, c, 2, repeating(t, turns, "INCR n"))
	both.Wait()
	expectDistinct(t, "INCR and a script", append(plain, decided...), 12*turns)
	c.Expect(fmt.Sprint(12*turns), "GET", "n")
}

// Each write adds one to the score, whether it is plain, takes a turn or is decided.
func TestPlainWritesTurnsAndDecisionsShareABusyKey(t *testing.T) {
	t.Parallel()
	c, turns := harness.StartCluster(t, 3, patient), harness.Rounds(100)
	c[0].Must("ZADD", "one", 1, "m")
	var all sync.WaitGroup
	for _, script := range []string{"ZINCRBY z 1 m", "ZUNIONSTORE z 2 z one", "ZADD z GT INCR 1 m"} {
		all.Go(func() { race(t, c, 2, repeating(t, turns, script)) })
	}
	all.Wait()
	c.Expect(fmt.Sprint(18*turns), "ZSCORE", "z", "m")
}

func TestAKilledScriptDoesNotStartOverWhenItsBatchIsRunAgain(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, patient, "--script-time=20")
	n := follower(c)
	conn := n.Dial()
	conn.Send(harness.Encode("SETNX", "k", "stale") + harness.Encode("EVAL", "redis.log(redis.LOG_WARNING, 'begun') while true do end", "0"))
	c.Leader().AwaitOutput("begun")
	n.Must("SET", "k", "fresh")
	n.Await("OK", "SCRIPT", "KILL")
	wantText(t, "the reply to SETNX", conn.Reply(), ":0\r\n")
	wantText(t, "the script's reply", conn.Reply(), "SCRIPT KILL")
}

func TestAStalledMemberDelaysOnlyOneDecision(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	leader, stalled := c.Leader(), follower(c)
	stalled.Freeze()
	defer stalled.Signal(syscall.SIGCONT)
	// The caller is the third node, so that no write of the decider's own finds the member late.
	caller := c[slices.IndexFunc(c, func(n *harness.Node) bool { return n != leader && n != stalled })]
	const decisions = 30
	for i := range decisions {
		caller.Await("1", "SETNX", i, "v")
	}
	if waits := strings.Count(leader.Stderr(), "late to reserve"); waits == 0 || waits > decisions/3 {
		t.Errorf("the decider has waited in vain %d times", waits)
	}
	stalled.Signal(syscall.SIGCONT)
	leader.AwaitOutput("no longer delays reservations")
}
