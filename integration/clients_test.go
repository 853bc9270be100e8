package integration

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestGoRedis(t *testing.T) {
	t.Parallel()
	n, ctx := startGuarded(t), t.Context()
	for _, protocol := range []int{2, 3} {
		client := n.NewClient(func(o *redis.Options) { o.Protocol, o.DB, o.ClientName = protocol, protocol, "app" })
		replies, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
			for i := range 1000 {
				p.Do(ctx, "TLOG", "INS", "k", "v", i)
			}
			p.Do(ctx, "TLOG", "GET", "k")
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		wantText(t, "TLOG GET", replies[1000].String(), "[[v 999] [v 998] ", " [v 0]]")
		commands, err := client.Command(ctx).Result()
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintln(client.ClientGetName(ctx).Val(), commands["echo"].Arity,
			client.ConfigGet(ctx, "databases").Val(), client.InfoMap(ctx).Item("Persistence", "loading"), client.FlushDB(ctx).Val())
		if want := "app 2 map[databases:16] 0 OK\n"; got != want {
			t.Errorf("RESP%d: got %q, want %q", protocol, got, want)
		}
	}
}

func runTool(t *testing.T, n *harness.Node, tool, stdin string, args ...string) harness.Result {
	t.Helper()
	cmd := exec.Command(harness.Tool(t, tool), append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(n.Port)}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Launch(t, cmd).Wait()
}

func TestRedisCLI(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	wantExit(t, runTool(t, n, "redis-cli", strings.Repeat(harness.Encode("GCOUNT", "INC", "k", "2"), 5000), "--pipe"), 0, "errors: 0, replies: 5000")
	wantExit(t, runTool(t, n, "redis-cli", "", "-3", "GCOUNT", "GET", "k"), 0, "10000\n")
	wantExit(t, runTool(t, n, "redis-cli", "", "-3", "INFO", "server"), 0, "# Server\r\nredis_version:7.")
	for _, protocol := range []string{"-2", "-3"} { // its help is built from COMMAND DOCS
		wantExit(t, runTool(t, n, "redis-cli", "help TLOG SCAN\nhelp HELLO\n", protocol), 0,
			"cursor [MATCH pattern] [COUNT n]", "[protover [AUTH username password] [SETNAME clientname]]")
	}
}

func TestRedisBenchmark(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk)
	for _, args := range [][]string{{"-t", "ping"}, {"-P", "16", "GCOUNT", "INC", "k", "1"}} {
		result := runTool(t, n, "redis-benchmark", "", append([]string{"-q", "-c", "10", "-n", "1600"}, args...)...)
		wantExit(t, result, 0, "requests per second")
		if result.Stderr != "" {
			t.Errorf("%v complained: %s", args, result.Stderr)
		}
	}
	n.Expect("1600", "GCOUNT", "GET", "k")
}

// redisPython returns the Python that finds Debian's python3-redis.
func redisPython(t *testing.T) string {
	t.Helper()
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import redis").Run() != nil {
		harness.Missing(t, "python3-redis")
	}
	return python
}

func TestRedisPy(t *testing.T) {
	t.Parallel()
	python := redisPython(t)
	script := `import redis, sys
r = redis.Redis.from_url(sys.argv[1] + "/1", client_name="py")
r.execute_command("TREG", "SET", "k", b"\xff", 7)
print(r.execute_command("TREG", "GET", "k"), r.info()["db1"]["keys"], r.command()["ping"]["arity"], r.flushall())`
	result := harness.Launch(t, exec.Command(python, "-c", script, startGuarded(t).URL())).Wait()
	wantExit(t, result, 0, `[b'\xff', 7] 1 -1 True`)
}

func TestErrorsMatchRedis(t *testing.T) {
	t.Parallel()
	theirs, ours := startRedis70(t).Dial(), harness.Start(t).Dial()
	for _, line := range []string{
		"nosuch", "nosuch a " + strings.Repeat("b", 200) + " c", "HELLO x", "HELLO 1", "HELLO 2 x", "HELLO 2 SETNAME 'a b'",
		"AUTH", "AUTH a", "AUTH a b", "AUTH a b c", "PING a b", "ECHO", "SELECT", "SELECT x", "SELECT 01", "SELECT -1", "SELECT 99999999999",
		"CLIENT", "CLIENT x", "CLIENT ID x", "CLIENT SETNAME", "CLIENT SETNAME é", "WAIT 1", "WAIT x 1", "WAIT 1 x", "WAIT 1 -1", "WAIT -1 1",
		"FLUSHALL x", "FLUSHDB SYNC SYNC", "INFO nosuch", "CONFIG", "CONFIG GET", "CONFIG GET nosuch", "CONFIG GET databases",
		"COMMAND x", "COMMAND COUNT x", "COMMAND LIST x", "COMMAND LIST FILTERBY x y", "COMMAND GETKEYS x y", "COMMAND GETKEYS ECHO x", "QUIT x",
	} {
		theirs.Send(line + "\r\n")
		ours.Send(line + "\r\n")
		if got, want := ours.Reply(), theirs.Reply(); got != want {
			t.Errorf("%s:\n got %q\nwant %q", line, got, want)
		}
	}
}
