package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// startRedis runs redis-server on loopback, for what clients can do with a Node.
func startRedis(t *testing.T, flags ...string) *harness.Node {
	t.Helper()
	return startRedisProgram(t, "redis-server", flags...)
}

func startRedisProgram(t *testing.T, program string, flags ...string) *harness.Node {
	t.Helper()
	n := harness.NewNode(t, "redis")
	flags = append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(n.Port), "--save", "", "--dir", filepath.Dir(n.Dir)}, flags...)
	n.Process = harness.Launch(t, exec.Command(harness.Tool(t, program), flags...))
	n.AwaitOutput("Ready to accept")
	return n
}

func startRedis70(t *testing.T) *harness.Node {
	t.Helper()
	n := startRedis(t)
	if version := n.AwaitOutput(`version=([\d.]+)`)[1]; !strings.HasPrefix(version, "7.0.") {
		t.Skipf("the texts are those of Redis 7.0, and this is %s", version)
	}
	return n
}

func TestServerCommandsAndTheirCountsMatchRedis(t *testing.T) {
	t.Parallel()
	theirs, ours := startRedis70(t).Dial(), harness.Start(t).Dial()
	for line := range strings.SplitSeq("TIME x;RESET x;CLIENT INFO x;CLIENT LIST x;CLIENT LIST TYPE;CLIENT LIST TYPE x;CLIENT LIST TYPE pubsub;"+
		"CLIENT LIST ID;CLIENT LIST ID x;CLIENT LIST ID 999 -1;CLIENT LIST TYPE normal ID 1;CLIENT KILL;CLIENT KILL x;CLIENT KILL '';CLIENT KILL ID 0;"+
		"CLIENT KILL ID x;CLIENT KILL ID 999;CLIENT KILL ID 999 TYPE;CLIENT KILL TYPE x;CLIENT KILL TYPE slave SKIPME no;CLIENT KILL USER x;"+
		"CLIENT KILL USER default;CLIENT KILL SKIPME x;CLIENT KILL ADDR '' SKIPME no;CLIENT KILL LADDR x SKIPME no;CLIENT KILL x y;"+
		"SET k v;GET k;GET none;GET;INCR k;SADD k m;nosuch;MULTI;SET a 1;INCR k;CLIENT LIST ID 999;EXEC;MULTI;GET;EXEC;"+
		"HELLO 3;CLIENT LIST ID 999;SELECT 2;CLIENT SETNAME n;WATCH k;SET k 2;MULTI;SET k 3;RESET;EXEC;CLIENT GETNAME;GET k;MULTI;GET k;EXEC", ";") {
		theirs.Send(line + "\r\n")
		ours.Send(line + "\r\n")
		if got, want := ours.Reply(), theirs.Reply(); got != want && line != "HELLO 3" { // which shows the client's id
			t.Errorf("%s:\n got %q\nwant %q", line, got, want)
		}
	}
	counts := func(conn *harness.Conn) string {
		text := regexp.MustCompile(`usec=\d+,usec_per_call=[\d.]+,`).ReplaceAllString(conn.Do("INFO", "everything"), "")
		lines := regexp.MustCompile(`(?m)^(cmdstat|errorstat|keyspace_|total_(commands|error|net_input)|evicted_keys|db\d)\S*`).FindAllString(text, -1)
		slices.Sort(lines)
		return strings.Join(lines, "\n")
	}
	if got, want := counts(ours), counts(theirs); got != want {
		t.Errorf("INFO has\n%s\n\nand Redis's has\n%s", got, want)
	}
	for _, section := range []string{"default", "all", "everything"} {
		got, want := ours.Do("INFO", section), theirs.Do("INFO", section)
		for _, field := range regexp.MustCompile(`(?m)^(# \w+|\w+:)`).FindAllString(regexp.MustCompile(`(?s)# Sluice.*?\r\n\r\n|sluice_version`).ReplaceAllString(got, ""), -1) {
			wantText(t, "Redis's INFO "+section, want, "\n"+field)
		}
		if strings.Contains(got, "# Commandstats") != (section != "default") {
			t.Errorf("INFO %s:\n%s", section, got)
		}
	}
}

func TestClientListAndKill(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	me, app, waiting := n.Dial(), n.Dial(), n.Dial()
	id := func(conn *harness.Conn) string { return strings.Trim(conn.Do("CLIENT", "ID"), ":\r\n") }
	appID, waitingID := id(app), id(waiting)
	for _, line := range []string{"HELLO 3 SETNAME shop", "CLIENT SETINFO LIB-NAME lib", "CLIENT SETINFO LIB-VER 1.2", "SELECT 4", "MULTI", "SET k v"} {
		app.Do(strings.Fields(line)...)
	}
	wantText(t, "the list", me.Do("CLIENT", "LIST", "ID", appID), fmt.Sprintf("id=%s addr=%s laddr=%s name=shop ", appID, app.LocalAddr(), n.ClientAddr()),
		" flags=x db=4 ", " multi=1 ", " cmd=set user=default ", " resp=3 lib-name=lib lib-ver=1.2\n")
	wantText(t, "its own line", me.Do("CLIENT", "INFO"), " flags=N db=0 ", " multi=-1 ", " cmd=client|info ")
	waiting.Send("WAIT 1 0\r\n")
	awaitInfo(t, n, "blocked_clients:1")
	wantText(t, "the list", me.Do("CLIENT", "LIST", "TYPE", "normal"), " flags=b ", " cmd=wait ", "name=shop", " cmd=client|list ")

	wantText(t, "the kills", me.Do("CLIENT", "KILL", app.LocalAddr().String())+me.Do("CLIENT", "KILL", "ID", waitingID)+
		me.Do("CLIENT", "LIST", "ID", appID, waitingID), "+OK\r\n:1\r\n$0\r\n")
	app.Rest()
	waiting.Rest()
	awaitInfo(t, n, "blocked_clients:0")
	wantText(t, "the killed transaction", me.Do("INFO", "keyspace"), "$12\r\n")
	wantText(t, "a kill of all others", me.Do("CLIENT", "KILL", "LADDR", n.ClientAddr(), "USER", "default"), ":1\r\n")
	me.Send("CLIENT KILL TYPE normal SKIPME no\r\nPING\r\n")
	if rest := me.Rest(); rest != ":1\r\n" {
		t.Errorf("a client that killed itself got %q", rest)
	}
}

func TestResetLogsOutAndOnlyAdminSeesOtherClients(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	user, boss := n.Dial(), n.Dial()
	user.Do("AUTH", userPassword)
	wantText(t, "UNBLOCK", user.Do("CLIENT", "UNBLOCK", "1"), "-NOPERM ")
	wantText(t, "KILL", user.Do("CLIENT", "KILL", "USER", "admin"), "-NOPERM ")
	wantText(t, "INFO", user.Do("CLIENT", "INFO"), " user=default ")
	boss.Do("AUTH", "admin", adminPassword)
	wantText(t, "the admin's LIST", boss.Do("CLIENT", "LIST"), " user=default ", " user=admin ")
	if list := user.Do("CLIENT", "LIST"); !strings.Contains(list, " user=default ") || strings.Contains(list, " user=admin ") {
		t.Errorf("a user's LIST must show that user's connections alone: %s", list)
	}
	wantText(t, "a kill by user", boss.Do("CLIENT", "KILL", "USER", "default", "ADDR", user.LocalAddr().String()), ":1\r\n")
	user.Rest()
	wantText(t, "after RESET", boss.Do("RESET")+boss.Do("GET", "k")+boss.Do("AUTH", userPassword)+boss.Do("CLIENT", "KILL", "ID", "999"),
		"+RESET\r\n-NOAUTH ", "+OK\r\n-NOPERM ")
}

func TestInfoMeasures(t *testing.T) {
	t.Parallel()
	n, ctx := harness.Start(t), t.Context()
	before := time.Now().Truncate(time.Microsecond)
	if now, err := n.Client().Time(ctx).Result(); err != nil || now.Before(before) || now.After(time.Now()) {
		t.Errorf("TIME: %v, %v", now, err)
	}
	n.Must("SET", "brief", strings.Repeat("x", 1<<20), "PX", 1)
	awaitInfo(t, n, "expired_keys:1")
	n.Must("ECHO", strings.Repeat("x", 1<<20))
	for field, least := range map[string]int{"total_net_input_bytes": 2 << 20, "total_net_output_bytes": 1 << 20, "used_memory_peak": 1 << 20} {
		if got := infoNumber(t, n, field); got < least {
			t.Errorf("%s is %d", field, got)
		}
	}
	harness.Eventually(t, func() error {
		if infoNumber(t, n, "instantaneous_ops_per_sec") == 0 {
			return fmt.Errorf("no rate: %s", n.Must("INFO", "stats"))
		}
		return nil
	})
	// The database is locked throughout EXEC.
	replies, err := n.Client().TxPipelined(ctx, func(p redis.Pipeliner) error {
		p.Set(ctx, "k", "v", 0)
		p.Info(ctx, "all")
		p.ClientList(ctx)
		return p.ClientInfo(ctx).Err()
	})
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, "INFO in EXEC", replies[1].String(), "cmdstat_set:calls=2,", "used_cpu_user:")
}

func TestMissingFeaturesSaySo(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	for line, what := range map[string]string{
		"CLUSTER SLOTS": "Redis Cluster", "module list": "modules", "REPLICAOF NO ONE": "Redis's replication", "client tracking on": "client-side caching",
	} {
		wantText(t, line, n.Refuses(admin.Failed, commandWords(line)...), "ERR unknown ", "Sluice does not support "+what)
	}
	n.Expect("0", "DBSIZE")
}
