package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// patient keeps a busy machine from making a healthy peer late.
const patient = "--site-wait=50"

// race runs work on every node at once, in so many clients each, and returns all the replies.
func race(t *testing.T, c harness.Cluster, clients int, work func(*redis.Client) ([]string, error)) (replies []string) {
	t.Helper()
	var mu sync.Mutex
	var running sync.WaitGroup
	for _, n := range slices.Repeat(c, clients) {
		running.Go(func() {
			got, err := work(n.Client())
			if err != nil {
				t.Errorf("%s: %v", n.Name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			replies = append(replies, got...)
		})
	}
	running.Wait()
	return replies
}

// repeating sends a script so many times, with $k for the turn, and keeps the last reply of each turn unless that is a null.
func repeating(t *testing.T, turns int, script string) func(*redis.Client) ([]string, error) {
	return func(client *redis.Client) (replies []string, _ error) {
		for turn := range turns {
			pipe := client.Pipeline()
			var last *redis.Cmd
			for line := range strings.SplitSeq(strings.ReplaceAll(script, "$k", fmt.Sprint("key", turn)), ";") {
				last = pipe.Do(t.Context(), commandWords(line)...)
			}
			if _, err := pipe.Exec(t.Context()); err != nil && !errors.Is(err, redis.Nil) {
				return replies, err
			}
			if last.Val() != nil {
				replies = append(replies, fmt.Sprint(last.Val()))
			}
		}
		return replies, nil
	}
}

func setMode(t *testing.T, n *harness.Node, db int, mode string) {
	t.Helper()
	wantExit(t, n.CLI("node", "admin", "consistency", "--db", strconv.Itoa(db), "--mode", mode, "--yes"), 0)
}

func expectDistinct(t *testing.T, what string, replies []string, want int) {
	t.Helper()
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(replies)))); len(replies) != want || distinct != want {
		t.Errorf("%s: %d replies, of which %d differ; want %d", what, len(replies), distinct, want)
	}
}

func TestHealthyNodesAreOneRedis(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{admin.ModeOrdered, admin.ModeStrict} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			c, turns := harness.StartCluster(t, 3, patient, "--allow-flush"), harness.Rounds(100)
			if mode != admin.ModeOrdered {
				setMode(t, c[0], 0, mode)
			}
			for _, check := range []func(*testing.T, harness.Cluster, int){
				writesShowEverywhere, conditionsHaveOneWinner, popsDeliverOnce, watchLosesNoUpdate, countersGiveEachNumberOnce, countsAreClaims,
			} {
				check(t, c, turns)
				expectIdentical(t, c[0])
				c[1].Must("FLUSHALL")
			}
		})
	}
}

func writesShowEverywhere(_ *testing.T, c harness.Cluster, turns int) {
	for i := range turns {
		a, b, third := c[i%3], c[(i+1)%3], c[(i+2)%3]
		a.Must("SET", "session", i)
		b.Expect(strconv.Itoa(i), "GET", "session")
		b.Expect("1", "EXPIRE", "session", 1000)
		third.Expect("1", "PERSIST", "session")
		a.Expect("1", "DEL", "session")
		b.Expect("0", "EXISTS", "session")
		b.Expect("1", "SETNX", "session", "decided")
		third.Expect("1", "DEL", "session")
		a.Expect("0", "DBSIZE")
	}
}

func conditionsHaveOneWinner(t *testing.T, c harness.Cluster, turns int) {
	for _, contest := range []claim{
		{"DEL $k", "SET $k v NX PX 100000", "OK"},
		{"DEL $k", "SETNX $k v", "1"},
		{"DEL $k", "MSETNX $k v $k-twin v", "1"},
		{"DEL $k", "HSETNX $k f v", "1"},
		{"DEL $k", "ZADD $k NX 1 m", "1"},
		{"DEL $k;ZADD $k 1 m", "ZADD $k GT CH 2 m", "1"},
		{"SET $k v", "EXPIRE $k 1000 NX", "1"},
		{"DEL $k", "SETBIT $k 7 1", "0"},
		{"SETBIT $k 7 1", "SETBIT $k 7 0", "1"},
		{"DEL $k", "PFADD $k m", "1"},
		{"DEL $k", "BITFIELD $k INCRBY u8 0 1", "[1]"},
		{"DEL $k;HSET $k f v", "HEXPIRE $k 1000 NX FIELDS 1 f", "[1]"},
		{"DEL $k", "HSETEX $k FNX EX 1000 FIELDS 1 f v", "1"},
		{"HSET $k f v", "HGETDEL $k FIELDS 1 f", "[v]"},
		{"SET $k v", "GETDEL $k", "v"},
		{"SET $k v", "GETSET $k w", "v"},
		{"SET $k v", "SET $k w GET", "v"},
		{"DEL $k $k-twin;SADD $k m", "SMOVE $k $k-twin m", "1"},
		{"SET $k v;DEL $k-twin", "COPY $k $k-twin", "1"},
		{"DEL $k", "MULTI;SETNX $k v;PEXPIRE $k 100000;EXEC", "[1 1]"},
	} {
		contest.expectOneWinner(t, c, 1, turns/4)
	}
}

// claim is a script that clients race with on a key, after another has set that up. Only the winner gets the reply wins.
type claim struct{ before, script, wins string }

func (contest claim) expectOneWinner(t *testing.T, c harness.Cluster, clients, keys int) {
	t.Helper()
	race(t, c[:1], 1, repeating(t, keys, contest.before))
	replies := race(t, c, clients, repeating(t, keys, contest.script))
	if wins := len(slices.DeleteFunc(replies, func(reply string) bool { return reply != contest.wins })); wins != keys {
		t.Errorf("%s: %d keys had %d winners", contest.script, keys, wins)
	}
}

func popsDeliverOnce(t *testing.T, c harness.Cluster, turns int) {
	jobs := 6 * turns
	pipelined(t, c[0], jobs, func(i int) string { return fmt.Sprintf("ZADD jobs %d job%[1]d;SADD tickets %[1]d", i) })
	expectDistinct(t, "ZPOPMIN", race(t, c, 2, repeating(t, turns, "ZPOPMIN jobs")), jobs)
	expectDistinct(t, "SPOP", race(t, c, 2, repeating(t, turns, "SPOP tickets")), jobs)
	c.Expect("0", "EXISTS", "jobs", "tickets")
}

func watchLosesNoUpdate(t *testing.T, c harness.Cluster, turns int) {
	c[0].Must("SET", "balance", 0)
	race(t, c, 1, func(client *redis.Client) (_ []string, err error) {
		for done := 0; done < turns && err == nil; {
			err = client.Watch(t.Context(), func(tx *redis.Tx) error {
				balance, err := tx.Get(t.Context(), "balance").Int()
				if err == nil {
					_, err = tx.TxPipelined(t.Context(), func(p redis.Pipeliner) error { return p.Set(t.Context(), "balance", balance+1, 0).Err() })
				}
				return err
			}, "balance")
			if errors.Is(err, redis.TxFailedErr) {
				err = nil
			} else {
				done++
			}
		}
		return nil, err
	})
	c.Expect(strconv.Itoa(3*turns), "GET", "balance")
}

func countersGiveEachNumberOnce(t *testing.T, c harness.Cluster, turns int) {
	for _, script := range []string{
		"INCR a", "DECRBY b 3", "INCRBYFLOAT c 0.5", "HINCRBY d f 1", "HINCRBYFLOAT e f 0.25", "ZINCRBY f 1 m", "ZADD g INCR 1 m", "RPUSH j x", "LPUSH k x y",
		"MULTI;INCR h;EXPIRE h 1000;INCR h;EXEC", "INCR i;SET other v;GET i;INCR i",
	} {
		expectDistinct(t, script, race(t, c, 2, repeating(t, turns/2, script)), 6*(turns/2))
	}
	c.Expect(strconv.Itoa(6*(turns/2)), "GET", "a")
}

func countsAreClaims(t *testing.T, c harness.Cluster, turns int) {
	for _, claim := range []struct{ before, script string }{
		{"DEL $k", "SADD $k m"}, {"SADD $k other", "SREM $k m"}, {"DEL $k;ZADD $k 1 m", "ZREM $k m"}, {"HSET $k f v g v", "HDEL $k f"}, {"PING", "DEL $k"},
		{"PING", "HSET $k f v"}, {"HINCRBY $k counted 1", "HSET $k counted v g v"}, {"DEL $k", "ZADD $k 1 m"}, {"PING", "ZADD $k CH 2 m"}, {"PING", "GEOADD $k 1 1 place"},
		{"ZADD $k 1 a 1 b 1 c", "ZREMRANGEBYSCORE $k 1 1"}, {"DEL $k;ZADD $k 1 a 1 b", "ZREMRANGEBYLEX $k - +"},
	} {
		race(t, c[:1], 1, repeating(t, turns/2, claim.before))
		replies := race(t, c, 1, repeating(t, turns/2, claim.script))
		if wins := len(slices.DeleteFunc(replies, func(reply string) bool { return reply == "0" })); wins != turns/2 {
			t.Errorf("%s: %d keys were claimed %d times", claim.script, turns/2, wins)
		}
	}
}

func follower(c harness.Cluster) *harness.Node {
	leader := c.Leader()
	return c[slices.IndexFunc(c, func(n *harness.Node) bool { return n != leader })]
}

// The lone node runs the same commands by itself, and is held to Redis by other tests.
func TestADecidedCommandAnswersAsALocalOneDoes(t *testing.T) {
	t.Parallel()
	lone, c := harness.Start(t), harness.StartCluster(t, 3, patient)
	setMode(t, c[0], 1, admin.ModeStrict)
	setMode(t, c[0], 2, admin.ModeLocal)
	const script = `SET k 1;SET k 2 NX;INCR k;GETSET k 5;GET k;SETNX k 6;NOSUCH;SETNX k;GETDEL k;DEL k;SET k v NX EX 0;SET k v NX XX
		ZADD z NX 1 a 2.5 b 3 c;ZPOPMIN z;ZPOPMAX z 1;ZRANGE z 0 -1 WITHSCORES;ZSCORE z b;GETDEL z;SPOP z;HSETNX h f v;HGETALL h;TYPE h
		SADD s 1;SPOP s 5;SPOP s;RENAMENX nothing x;COPY h h2;COPY h h2;COPY h h DB 2;TTL h;EXPIREAT h 4000000000 NX;EXPIRETIME h;DBSIZE;KEYS z
		WATCH w;MULTI;SET w 1;PING;ECHO hi;CLIENT SETNAME named;GCOUNT INC g 2;GCOUNT GET g;SPOP w;INCR w;EXEC;CLIENT GETNAME
		WATCH w;SET w 7;MULTI;SET w 8;EXEC;GET w;WATCH w;MULTI;EXEC;WATCH w;MULTI;DBSIZE;GET w;EXEC;WATCH w;MULTI;UNWATCH;DEL w;EXEC
		MULTI;SETNX big v;SETRANGE big 100000000 v;EXEC;EXISTS big;MULTI;SETNX m v;SELECT 3;SETNX m w;EXEC;GET m;DEL m`
	for _, setup := range []string{"HELLO 2;SELECT 0", "HELLO 3;SELECT 1", "HELLO 2;SELECT 4", "HELLO 3;SELECT 5"} {
		lines := strings.FieldsFunc(setup+";"+script, func(r rune) bool { return r == ';' || r == '\n' })
		var pipeline strings.Builder
		for _, line := range lines {
			pipeline.WriteString(harness.Encode(strings.Fields(line)...))
		}
		want, got := lone.Dial(), follower(c).Dial()
		want.Send(pipeline.String())
		got.Send(pipeline.String())
		for _, line := range lines {
			if a, b := want.Reply(), got.Reply(); a != b && !strings.HasPrefix(line, "HELLO") {
				t.Errorf("after %s, %s: got %q, want %q", setup, line, b, a)
			}
		}
	}
	conn := follower(c).Dial()
	for _, line := range []string{"MULTI", "SETNX lock v", "DBSIZE"} {
		conn.Do(strings.Fields(line)...)
	}
	wantText(t, "a decided transaction that lists keys", conn.Do("EXEC"), "-EXECABORT ", "DBSIZE does not name its keys")
	c.Expect("0", "EXISTS", "lock")
	expectIdentical(t, c[0])
}

func TestLargeDecisionsLeaveRaftsLogSmall(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, patient)
	n, value := follower(c), strings.Repeat("v", 3<<20)
	for i := range 50 {
		n.Expect("OK", "SET", "k", value+strconv.Itoa(i), either(i == 0, "NX", "XX"))
	}
	n.Expect(value+"49", "GETDEL", "k") // too long a reply for the log
	if size := folderSize(t, n.Dir+"/control"); size > 110<<20 {
		t.Errorf("after 150 MiB of decisions, control/ holds %d MiB", size>>20)
	}
	c.Stop()
	c.Start()
	c.Expect("0", "EXISTS", "k")
	n.Await("1", "SETNX", "k", "v")
}

// The followers' data disks are full, so they hold the decisions only in Raft's log.
func TestDecisionsOutliveTheOnlyNodeThatHasAppliedThem(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Disk)
	leader, followers := c[0], c[1:]
	for _, n := range followers {
		n.Dir = smallDisk(t, "8m")
		if err := os.Symlink(t.TempDir(), filepath.Join(n.Dir, "control")); err != nil {
			t.Fatal(err)
		}
	}
	c.Start()
	const beyondTheLead = 50
	value, decided := strings.Repeat("v", 3<<20), 0
	for ; decided < beyondTheLead; decided++ {
		if _, err := leader.Try("SETNX", fmt.Sprint("k", decided), value); err != nil {
			wantText(t, "the refusal", err.Error(), "no majority of the voters has confirmed")
			break
		}
	}
	if decided < 20 || decided == beyondTheLead {
		t.Fatalf("%d values of 3 MiB were decided; want a refusal after 64 MiB", decided)
	}
	leader.Kill()
	for _, n := range followers {
		n.Kill()
		if out, err := exec.Command("mount", "-o", "remount,size=2g", n.Dir).CombinedOutput(); err != nil {
			t.Fatalf("mount: %v: %s", err, out)
		}
		n.Launch()
	}
	followers.Await(strconv.Itoa(decided), "DBSIZE")
	followers[0].Await("0", "SETNX", "k0", "again")
}

func TestModesAreListedSetAndKept(t *testing.T) {
	t.Parallel()
	c := watchedCluster(t, 3, harness.Disk, "--site=east")
	modes := []string{"node", "admin", "consistency"}
	wantExit(t, c[1].CLI(modes...), 0, "15  ordered", "Decider: "+c.Leader().Name)
	for flags, complaint := range map[string]string{
		"--db 1": "go together", "--mode local": "go together", "--db 16 --mode local --yes": "from 0 to 15", "--db x --mode local --yes": "from 0 to 15",
		"--db 1 --mode eventual --yes": "ordered, strict or local",
	} {
		wantExit(t, c[1].CLI(slices.Concat(modes, strings.Fields(flags))...), 2, complaint)
	}
	wantExit(t, c[1].CLI(slices.Concat(modes, strings.Fields("--db 1 --mode local"))...), 1, "several winners", "--yes")
	c[0].Refuses(admin.Failed, "SYSTEM", "CONSISTENCY", "SET", `{"db":1,"mode":"eventual"}`)
	setMode(t, c[1], 2, "STRICT")
	setMode(t, c[2], 3, admin.ModeLocal)
	expectHistory(t, c[0], "consistency", "consistency")

	c.Stop()
	c.Start()
	const summary = "ordered; local in database 3; strict in database 2"
	wantExit(t, c[2].CLI("node", "status"), 0, "Consistency: "+summary+". Decider: ", "SITE", "east")
	wantText(t, "the page", get(pageOf(c[2])), summary, "Decider", "east")
	c[2].Await("1", "SETNX", "k", "v")
	awaitHTTP(t, pageOf(c[2])+"/metrics", `sluice_database_mode\{db="2",mode="strict"\} 1`, `sluice_member_site\{member="a",site="east"\} 1`,
		`sluice_decisions_total\{outcome="decided"\} 1`, `sluice_is_decider \d`)

	c[2].Kill()
	c.Leader()
	wantExit(t, c[0].CLI(slices.Concat(modes, strings.Fields("--db 4 --mode strict --yes"))...), 1, "strict needs every member", "bring back or remove c")
	wantExit(t, c[0].CLI(slices.Concat(modes, strings.Fields("--db 4 --mode local --yes"))...), 0, "it was ordered", "Not confirmed by c")
}

func TestAPipelineOfDecidedCommandsStreamsItsReplies(t *testing.T) {
	t.Parallel()
	c, value := harness.StartCluster(t, 2), strings.Repeat("v", 5<<20)
	setMode(t, c[0], 0, admin.ModeStrict)
	c[1].Must("SET", "long", value)
	conn, turns := c[1].Dial(), 3
	conn.Send(strings.Repeat("GET long\r\nINCR n\r\nINCR n\r\nGET long\r\nNOSUCH\r\nGET long\r\nPING\r\n", turns) + "GET long\r\nINCR n\r\n")
	long := fmt.Sprintf("$%d\r\n%s\r\n", len(value), value)
	var want []string
	for turn := range turns {
		want = append(want, long, fmt.Sprintf(":%d\r\n", 2*turn+1), fmt.Sprintf(":%d\r\n", 2*turn+2), long, "-ERR unknown", long, "+PONG")
	}
	for i, want := range append(want, long, fmt.Sprintf(":%d\r\n", 2*turns+1)) {
		if got := conn.Reply(); !strings.HasPrefix(got, want) {
			t.Fatalf("reply %d is %.40q, want %.40q", i, got, want)
		}
	}
}

func TestLongPipelinesOfClaimsCountEachMemberOnce(t *testing.T) {
	t.Parallel()
	const commands, members = 40, 2000
	c := harness.StartCluster(t, 3, patient)
	replies := race(t, c, 1, func(client *redis.Client) (counts []string, _ error) {
		results, err := client.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
			for i := range commands {
				pipe.Do(t.Context(), commandWords(fmt.Sprint("SADD seen", i, " ", strings.Trim(fmt.Sprint(numbersTo(members)), "[]")))...)
			}
			return nil
		})
		for _, result := range results {
			counts = append(counts, fmt.Sprint(result.(*redis.Cmd).Val()))
		}
		return counts, err
	})
	claimed := 0
	for _, reply := range replies {
		n, _ := strconv.Atoi(reply)
		claimed += n
	}
	if claimed != commands*members {
		t.Errorf("%d members were claimed %d times", commands*members, claimed)
	}
}

func numbersTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// A SET over another node's increment leaves a baseline, which the sweep takes away a moment later.
func TestTheSweepDoesNotDisturbAWatch(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, patient)
	for i, n := range c {
		c[(i+1)%3].Must("INCR", i)
		conn := n.Dial()
		conn.Send(fmt.Sprintf("SET %d 7\r\nWATCH %[1]d\r\n", i))
		wantText(t, "SET and WATCH", conn.Reply()+conn.Reply(), "+OK\r\n+OK")
		for _, member := range c {
			awaitInfo(t, member, "unswept_keys:0")
		}
		conn.Do("MULTI")
		wantText(t, "EXEC on "+n.Name, conn.Do("EXEC"), "*0")
	}
}

func TestWritesThatReadTakeTurns(t *testing.T) {
	t.Parallel()
	c, keys := harness.StartCluster(t, 3, patient), harness.Rounds(50)
	for _, contest := range []struct{ before, script, read, want string }{
		{"DEL $k", "APPEND $k x", "STRLEN $k", "6"},
		{"SET $k x;SETRANGE $k 5000 x", "APPEND $k x;APPEND $k x", "STRLEN $k", "5013"},
		{"DEL $k;ZADD $k 1 a 2 b 3 c 4 d 5 e 6 f 7 g", "ZREMRANGEBYRANK $k 0 0", "ZCARD $k", "1"},
		{"DEL $k;ZADD $k 1 m;ZADD $k-one 1 m", "ZUNIONSTORE $k 2 $k $k-one", "ZSCORE $k m", "7"},
		{"DEL $k", "MULTI;DEL $k;RPUSH $k x;EXEC", "LLEN $k", "1"},
	} {
		race(t, c[:1], 1, repeating(t, keys, contest.before))
		race(t, c, 2, repeating(t, keys, contest.script))
		if got := race(t, c[:1], 1, repeating(t, keys, contest.read)); !slices.Equal(got, slices.Repeat([]string{contest.want}, keys)) {
			t.Errorf("after six clients sent %s, %s gives %v, not %s", contest.script, contest.read, got, contest.want)
		}
	}
	for _, contest := range []claim{
		{"SET $k v", "MULTI;RENAME $k $k-mine;EXEC", "[OK]"},
		{"DEL $k;RPUSH $k job", "MULTI;LRANGE $k 0 -1;LTRIM $k 0 0;DEL $k;EXEC", "[[job] OK 1]"},
		{"DEL $k", "MULTI;SADD $k m;EXISTS $k-taken;SET $k-taken v;EXEC", "[1 0 OK]"},
	} {
		contest.expectOneWinner(t, c, 2, keys)
	}
	race(t, c[:1], 1, repeating(t, keys, "SET $k v"))
	renamed := race(t, c, 2, func(client *redis.Client) (won []string, _ error) {
		for i := range keys {
			if name := fmt.Sprint("key", i); client.Rename(t.Context(), name, name+"-mine").Err() == nil {
				won = append(won, name)
			}
		}
		return won, nil
	})
	expectDistinct(t, "RENAME", renamed, keys)
	expectIdentical(t, c[0])
}

func TestAWriteThatTakesATurnNeedsNoPeer(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	c[0].Expect("1", "APPEND", "k", "a")
	c[1].Kill()
	c[2].Freeze()
	expectPlay(t, "2 3 OK abc", "APPEND k b;APPEND k c;RENAME k other;GET other", c[0])
	c[2].Kill()
}

func TestATurnEndsBeforeItsPipelineWaitsForTheDecider(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, patient, "--script-time=20")
	for i, slow := range []string{"EVAL 'while true do end' 0", "MULTI\r\nEVAL 'while true do end' 0\r\nEXEC"} {
		key, conn := fmt.Sprint("key", i), c[1].Dial()
		conn.Send("APPEND " + key + " a\r\n" + slow + "\r\n")
		if reply := conn.Reply(); reply != ":1\r\n" {
			t.Fatalf("the APPEND got %q", reply)
		}
		c[2].Expect("2", "APPEND", key, "b")
		c[0].Await("OK", "SCRIPT", "KILL")
	}
}
