package integration

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func digestOf(script string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(script))) }

func TestAScriptIsOneDecision(t *testing.T) {
	t.Parallel()
	c, turns := harness.StartCluster(t, 3, patient), harness.Rounds(60)
	// It declares no key, and computes the name of one.
	const next = `local n = tonumber(redis.call('GET', 'last') or 0) + 1
		redis.call('SET', 'last', n)
		redis.call('SET', 'ticket:' .. n, 1)
		assert(#redis.call('KEYS', 'ticket:*') == n and redis.call('DBSIZE') == n + 1)
		return n`
	c[0].Expect(digestOf(next), "SCRIPT", "LOAD", next)
	tickets := race(t, c, 2, func(client *redis.Client) (got []string, _ error) {
		for range turns {
			n, err := client.EvalSha(t.Context(), digestOf(next), nil).Int()
			if err != nil {
				return got, err
			}
			got = append(got, fmt.Sprint(n))
		}
		return got, nil
	})
	expectDistinct(t, "tickets", tickets, 6*turns)
	expectIdentical(t, c[0])
}

func TestAScriptSeesNoHalfOfAnotherNodesTransaction(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, patient)
	stop := repeatUntilStopped(t, c[:2], func(n *harness.Node, _ int) error {
		_, err := transact(t, n, "INCR a;INCR b")
		return err
	})
	defer stop()
	const slowly = `local a = redis.call('GET', 'a') for i = 1, 100000 do end redis.call('INCR', 'runs') return a == redis.call('GET', 'b')`
	for i := range harness.Rounds(60) {
		c[i%3].Expect("1", "EVAL", slowly, 0)
	}
}

func TestEveryNodeKnowsAScript(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	const loaded, evaluated = "return redis.call('INCR', KEYS[1])", "return 'evaluated'"
	c[0].Must("SCRIPT", "LOAD", loaded)
	c[1].Must("EVAL", evaluated, 0)
	for i, n := range c { // in the end, none has it from the client
		n.Restart()
		c.Settle()
		n.Expect("[1 1 0]", "SCRIPT", "EXISTS", digestOf(loaded), digestOf(evaluated), digestOf("other"))
		n.Expect(fmt.Sprint(i+1), "EVALSHA", digestOf(loaded), 1, "k")
		n.Expect("evaluated", "EVALSHA_RO", digestOf(evaluated), 0)
	}
	c[2].Must("SCRIPT", "FLUSH")
	for _, n := range c {
		n.Refuses("NOSCRIPT", "EVALSHA", digestOf(loaded), 1, "k")
	}
}

const greeter = "#!lua name=greeter\nredis.register_function('greet', function(keys, args) return 'hello ' .. args[1] end)"

func TestFunctionsAreData(t *testing.T) {
	t.Parallel()
	greets := func(nodes ...*harness.Node) {
		t.Helper()
		for _, n := range nodes {
			n.Expect("hello you", "FCALL", "greet", 0, "you")
		}
	}
	v := newVault(t)
	c := harness.StartCluster(t, 2, harness.Disk, patient, "--allow-flush", v.flag())
	c[0].Expect("greeter", "FUNCTION", "LOAD", greeter)
	greets(c...)
	c.Expect("0", "DBSIZE")
	for _, flush := range []string{"FLUSHDB", "FLUSHALL"} {
		c[1].Must(flush)
		greets(c...)
	}
	race(t, c, 2, func(client *redis.Client) (_ []string, err error) {
		for i := 0; i < 3 && err == nil; i++ {
			err = errors.Join(client.FlushAll(t.Context()).Err(), client.FCall(t.Context(), "greet", nil, "you").Err())
		}
		return nil, err
	})
	c.Stop()
	c.Start()
	greets(c...)
	expectIdentical(t, c[0])

	v.start(c[0], "--wait")
	restored := harness.Start(t)
	restored.Must("FUNCTION", "LOAD", "#!lua name=own\nredis.register_function('one', function() return 1 end)")
	restored.Must("FUNCTION", "LOAD", strings.Replace(greeter, "hello", "zdravo", 1))
	exits(t, v.restore(restored, "--yes"), 0)
	greets(restored)
	restored.Expect("1", "FCALL", "one", 0)

	destination := harness.Start(t, "--allow-flush")
	drStart(t, c[0], destination)
	drFollows(t, c[0], destination)
	greets(destination)
	wantText(t, "a script's write", destination.Refuses(admin.ReadOnly, "EVAL", "return redis.call('SET', 'k', 'v')", 0), "DR")
	c[0].Must("FLUSHALL")
	drFollows(t, c[0], destination)
	greets(destination)
	c[1].Must("FUNCTION", "DELETE", "greeter")
	drFollows(t, c[0], destination)
	destination.Expect("[]", "FUNCTION", "LIST")
}

func TestARunawayScriptEndsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	// Each limit has nodes of its own, or a slow machine would meet the other one first.
	for _, limit := range []struct {
		flag     string
		settings []string
		scripts  []string
	}{
		{"--script-time", []string{"--script-time=0.3"}, []string{
			"while true do end", "while true do pcall(function() while true do end end) end", "while true do redis.call('GET', 'k') end",
		}},
		{"--script-memory", []string{"--script-time=20", "--script-memory=32MiB"}, []string{
			"return string.rep('x', 2^30)", "local s = 'x' while true do s = s .. s end",
		}},
	} {
		for _, size := range []int{1, 3} {
			t.Run(fmt.Sprint(limit.flag, " on ", size, " nodes"), func(t *testing.T) {
				t.Parallel()
				c := harness.StartCluster(t, size, limit.settings...)
				n := c[0]
				if size > 1 {
					n = follower(c)
				}
				for _, script := range limit.scripts {
					wantText(t, script, n.Refuses(admin.Failed, "EVAL", "redis.call('SET', 'k', 'v') "+script, 0), limit.flag, "none of its writes")
					c.Expect("0", "DBSIZE")
				}
				n.Expect("1", "EVAL", "return redis.call('INCR', 'k')", 0)
			})
		}
	}
}

func TestASlowScriptHoldsUpNoPlainCommandAndCanBeKilled(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 2} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, size, "--script-time=20")
			n := c[0]
			if size > 1 {
				n = follower(c)
			}
			n.Refuses("NOTBUSY", "SCRIPT", "KILL")
			slow := n.Dial()
			slow.Send(harness.Encode("EVAL", "redis.call('SET', 'k', 'v') redis.call('KEYS', '*') redis.log(redis.LOG_WARNING, 'begun') while true do end", "0"))
			c.Leader().AwaitOutput("begun")
			expectPlay(t, "OK v 0", "SET other v;GET other;EXISTS k", c...)
			n.Await("OK", "SCRIPT", "KILL")
			wantText(t, "the script's reply", slow.Reply(), "SCRIPT KILL")
			c.Expect("0", "EXISTS", "k")
		})
	}
}

func TestASlowReaderSeesOneInstantAndHoldsUpNoWriter(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, patient, "--script-time=20")
	c[0].Must("MSET", "a", 1, "b", 1)
	// It says when it has begun for good, and runs until the time has come that the test has left for its writes.
	const reader = `local a = redis.call('GET', 'a') for i = 1, 100000 do end redis.log(redis.LOG_WARNING, 'begun')
		local began = os.clock() repeat until os.clock() > began + ARGV[1]
		return a .. redis.call('GET', 'b') .. redis.call('DBSIZE') .. #redis.call('KEYS', '*')`
	endless, brief := c[1].Dial(), c[1].Dial()
	endless.Send(harness.Encode("EVAL_RO", reader, "0", "99"))
	brief.Send(harness.Encode("EVAL_RO", reader, "0", "0.5"))
	c[1].AwaitOutput("(?s)begun.*begun")
	c[0].Must("MSET", "a", 2, "b", 2, "c", 2)
	expectPlay(t, "[2 2 2] 3", "MGET a b c;INCR a", c[1])
	wantText(t, "the reply of the brief one", brief.Reply(), "\r\n1122\r\n")
	c[0].Await("OK", "SCRIPT", "KILL")
	wantText(t, "that of the other", endless.Reply(), "SCRIPT KILL")
}

func TestASlowScriptThatListsKeysIsAtomicOnALoneNode(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	stop := repeatUntilStopped(t, []*harness.Node{n}, func(n *harness.Node, i int) error {
		_, err := transact(t, n, fmt.Sprintf("SET item%d v;INCR items", i))
		return err
	})
	defer stop()
	const collect = `local keys = redis.call('KEYS', 'item[0-9]*') for i = 1, 100000 do end
		for _, key in ipairs(keys) do redis.call('DEL', key) end
		return redis.call('DECRBY', 'items', #keys)`
	for range harness.Rounds(30) {
		n.Expect("0", "EVAL", collect, 0)
	}
}

func TestALibrarysVariablesCannotGrowForEver(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	n.Must("FUNCTION", "LOAD", "#!lua name=memo\nlocal all = {} redis.register_function('keep', function() all[#all + 1] = string.rep('x', 5e5) return #all end)")
	for range 100 {
		if kept, err := n.Client().FCall(t.Context(), "keep", nil).Int(); err != nil || kept > 20 {
			t.Fatalf("%d strings are kept: %v", kept, err)
		}
	}
}

func TestAScriptKeepsThePromisesOfEachMode(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, patient)
	setMode(t, c[0], 1, admin.ModeLocal)
	const elsewhere = "redis.call('SELECT', ARGV[1]) return redis.call('INCR', 'n')"
	conn := follower(c).Dial()
	wantText(t, "from an ordered database", conn.Do("EVAL", elsewhere, "0", "1"), ":1\r\n")
	conn.Do("SELECT", "1")
	wantText(t, "from a local one", conn.Do("EVAL", elsewhere, "0", "0"), "stricter mode")
	c.Expect("0", "EXISTS", "n")

	for _, n := range c {
		watcher := n.Dial()
		watcher.Do("WATCH", "k")
		c[0].Must("EVAL", "redis.call('SET', 'k', 1) return redis.call('DEL', 'k')", 0)
		wantText(t, "EXEC after a key came and went", watcher.Do("MULTI")+watcher.Do("SET", "y", "1")+watcher.Do("EXEC"), "QUEUED\r\n*-1")
	}
}

func TestAScriptReachesNothingBeyondItsKeys(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--allow-flush", "--allow-forget")
	n.Must("SET", "k", "v")
	for script := range strings.SplitSeq("io.open('f');os.execute('true');os.getenv('HOME');dofile('f');loadfile('f');require('os');"+
		"debug.getinfo(1);package.loadlib('f', 'f');assert(loadstring('\\27Lua'));rawset(_G, 'left', 1);setmetatable(_G, nil);getmetatable('').__index = nil", ";") {
		n.Refuses(admin.Failed, "EVAL", script, 0)
	}
	for command := range strings.SplitSeq("FLUSHALL;SYSTEM FORGETALL;SYSTEM FLUSH;CLIENT KILL ID 1;CONFIG SET notify-keyspace-events A;AUTH x;SUBSCRIBE c;MULTI;EVAL 1 0;SCRIPT FLUSH", ";") {
		wantText(t, command, n.Refuses(admin.Failed, append([]any{"EVAL", "return redis.call(unpack(ARGV))", 0}, commandWords(command)...)...), "not allowed from script")
	}
	n.Expect("v", "GET", "k")
}
