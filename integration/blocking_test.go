package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// block sends a command on a new connection, and returns once that waits.
func block(t *testing.T, n *harness.Node, line string) *harness.Conn {
	t.Helper()
	before, conn := infoNumber(t, n, "blocked_clients"), n.Dial()
	conn.Send(line + "\r\n")
	awaitInfo(t, n, fmt.Sprint("blocked_clients:", before+1))
	return conn
}

func TestAPushOnAnyNodeWakesAWaiter(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, patient)
	for i, row := range []struct{ before, wait, push string }{
		{"", "BLPOP none $k 0", "RPUSH $k it"},
		{"", "BRPOP $k 0", "LPUSH $k it"},
		{"", "BLMOVE $k to LEFT RIGHT 0", "RPUSH other it;RENAME other $k"},
		{"", "BRPOPLPUSH $k to 0", "RPUSH other it;LMOVE other $k LEFT LEFT"},
		{"", "BLMPOP 0 1 $k LEFT", "RPUSH other it;COPY other $k;DEL other"},
		{"", "BZPOPMIN $k 0", "ZADD $k 1 it"},
		{"", "BZPOPMAX $k 0", "ZINCRBY $k 1 it"},
		{"", "BZMPOP 0 1 $k MIN", "ZADD $k NX 1 it"},
		{"XADD $k * f old", "XREAD BLOCK 0 STREAMS $k $", "XADD $k * f it"},
		{"XGROUP CREATE $k g $ MKSTREAM", "XREADGROUP GROUP g c BLOCK 0 STREAMS $k >", "XADD $k * f it"},
	} {
		for j := range c {
			key := fmt.Sprintf("key%d%d", i, j)
			play(t, c[j], row.before, key)
			waiter := block(t, c[(j+1)%3], strings.ReplaceAll(row.wait, "$k", key))
			play(t, c[j], row.push, key)
			wantText(t, row.wait, waiter.Reply(), "\r\nit\r\n")
		}
	}
	expectIdentical(t, c[0])
}

func TestWaitersAreServedInTheOrderOfTheirArrival(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, patient)
	var waiters []*harness.Conn
	for _, i := range []int{2, 0, 1, 1, 0, 2, 2, 1, 0} {
		waiters = append(waiters, block(t, c[i], "BLPOP jobs 0"))
	}
	for i, waiter := range waiters {
		c[i%3].Must("RPUSH", "jobs", fmt.Sprint("job", i))
		wantText(t, "a waiter's reply", waiter.Reply(), fmt.Sprint("job", i))
	}
}

func TestBlockedWorkersGetEachJobOnce(t *testing.T) {
	t.Parallel()
	c, turns := harness.StartCluster(t, 3, patient), harness.Rounds(100)
	jobs := race(t, c, 3, func(client *redis.Client) (got []string, _ error) {
		for turn := range turns {
			err := client.LPush(t.Context(), "jobs", fmt.Sprintf("%p %d", &got, turn)).Err()
			job, popErr := client.BRPop(t.Context(), time.Minute, "jobs").Result()
			if err := errors.Join(err, popErr); err != nil {
				return got, err
			}
			got = append(got, job[1])
		}
		return got, nil
	})
	expectDistinct(t, "jobs", jobs, 9*turns)
	c.Expect("0", "DBSIZE")
}

func TestWaitersOutliveAFlushAndTheirDecider(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--allow-flush")
	decider := c.Leader()
	others := slices.DeleteFunc(slices.Clone(c), func(n *harness.Node) bool { return n == decider })
	first, second := block(t, others[0], "BLPOP jobs 0"), block(t, others[1], "BLPOP jobs 0")
	decider.Must("FLUSHALL")
	decider.Must("RPUSH", "jobs", "flushed")
	wantText(t, "after a flush", first.Reply(), "flushed")

	block(t, decider, "BLPOP more 0") // it dies at the head of the line
	third := block(t, others[0], "BLPOP more 0")
	decider.Kill()
	expectPlay(t, "1 1", "RPUSH jobs elected;RPUSH more unclaimed", others[0])
	wantText(t, "after an election", second.Reply()+third.Reply(), "elected", "unclaimed")
}

func TestAWaiterInAMinorityTakesNothingUntilItIsOver(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--election-time=0.3")
	patientOne := block(t, c[0], "BLPOP jobs 0")
	c[1].Kill()
	c[2].Kill()
	c[0].Expect("1", "RPUSH", "jobs", "kept")
	if reply := c[0].Dial().Do("BLPOP", "jobs", "0.1"); strings.Contains(reply, "kept") {
		t.Fatalf("a minority has popped: %q", reply)
	}
	c[1].Start()
	wantText(t, "the waiter's reply", patientOne.Reply(), "kept")
}

func TestAWaiterThatHasGoneTakesNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, patient)
	for name, end := range map[string]func(waiter *harness.Conn, id string){
		"closed": func(waiter *harness.Conn, _ string) { _ = waiter.Close() },
		"killed": func(_ *harness.Conn, id string) { c[0].Expect("1", "CLIENT", "KILL", "ID", id) },
		"timed out": func(waiter *harness.Conn, id string) {
			c[0].Expect("1", "CLIENT", "UNBLOCK", id)
			wantText(t, "its reply", waiter.Reply(), "*-1")
		},
		"failed": func(waiter *harness.Conn, id string) {
			c[0].Expect("1", "CLIENT", "UNBLOCK", id, "ERROR")
			wantText(t, "its reply", waiter.Reply(), "-UNBLOCKED")
		},
	} {
		waiter := c[0].Dial()
		id := strings.Trim(waiter.Do("CLIENT", "ID"), ":\r\n")
		waiter.Send(harness.Encode("BLPOP", name, "0"))
		awaitInfo(t, c[0], "blocked_clients:1")
		end(waiter, id)
		c[1].Must("RPUSH", name, "job")
		awaitInfo(t, c[0], "blocked_clients:0")
		c.Expect("[job]", "LRANGE", name, 0, -1)
	}
}

func TestAWaiterThatGoesWhileItsPopIsQueuedTakesNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, patient, "--script-time=20")
	n := follower(c)
	waiter := block(t, n, "BLPOP jobs 0")
	n.Dial().Send(harness.Encode("EVAL", "redis.log(redis.LOG_WARNING, 'begun') while true do end", "0"))
	c.Leader().AwaitOutput("begun")
	n.Must("RPUSH", "jobs", "job")
	_ = waiter.Close()
	n.Await("OK", "SCRIPT", "KILL")
	awaitInfo(t, n, "blocked_clients:0")
	c.Expect("[job]", "LRANGE", "jobs", 0, -1)
}

func TestAReaderOfAStreamSkipsNothing(t *testing.T) {
	t.Parallel()
	c, turns := harness.StartCluster(t, 3, patient), harness.Rounds(60)
	c[0].Must("XGROUP", "CREATE", "log", "g", "$", "MKSTREAM")
	const clients = 2 * 3
	// Each client adds entries, follows the whole stream, and takes its share from the group.
	delivered := race(t, c, clients/3, func(client *redis.Client) (got []string, _ error) {
		ctx, last, seen := t.Context(), "0", 0
		for seen < clients*turns {
			if len(got) < turns {
				err := client.XAdd(ctx, &redis.XAddArgs{Stream: "log", Values: []string{"f", "v"}}).Err()
				share, readErr := client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "g", Consumer: "c", Streams: []string{"log", ">"}, Count: 1, Block: time.Minute}).Result()
				if err := errors.Join(err, readErr); err != nil {
					return got, err
				}
				got = append(got, share[0].Messages[0].ID)
			}
			wait := either(len(got) < turns, -1, time.Minute)
			news, err := client.XRead(ctx, &redis.XReadArgs{Streams: []string{"log", last}, Block: wait}).Result()
			if errors.Is(err, redis.Nil) && wait < 0 {
				continue
			} else if err != nil {
				return got, fmt.Errorf("after %d entries: %w", seen, err)
			}
			seen, last = seen+len(news[0].Messages), news[0].Messages[len(news[0].Messages)-1].ID
		}
		return got, nil
	})
	expectDistinct(t, "deliveries", delivered, clients*turns)
	expectIdentical(t, c[0])
}
