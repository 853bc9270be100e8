package integration

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// slowScript takes well over a millisecond on any machine.
const slowScript = "local n = 0 for i = 1, 2000000 do n = n + i end return 1"

func TestRedisCLISurveysKeys(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	n.Must("SET", "small", "v")
	n.Must("SET", "large", strings.Repeat("v", 50_000))
	n.Must("RPUSH", "queue", "a", "b", "c")
	n.Must("HSET", "record", "f", "v")
	n.Must("SADD", "tags", "a", "b")
	n.Must("ZADD", "ranks", 1, "a")
	n.Must("XADD", "events", "*", "f", "v")
	wantExit(t, runTool(t, n, "redis-cli", "", "--bigkeys"), 0, "Sampled 7 keys", "has 50000 bytes", "has 3 items", "has 2 members", "has 1 entries")
	wantExit(t, runTool(t, n, "redis-cli", "", "--memkeys"), 0, "Sampled 7 keys", "has "+n.Must("MEMORY", "USAGE", "large")+" bytes")
	stat := exec.Command(harness.Tool(t, "stdbuf"), "-oL", harness.Tool(t, "redis-cli"), "-p", strconv.Itoa(n.Port), "--stat", "-i", "0.05")
	harness.Launch(t, stat).AwaitOutput(`(?m)^7 +[\d.]+[KM] +[1-9]\d* +0 +[1-9]\d* \(\+\d+\) +[1-9]`)
}

func TestRedisExporterNeedsNoAdmin(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	n.Must("CONFIG", "SET", "slowlog-log-slower-than", 1000, "latency-monitor-threshold", 1)
	conn := n.Dial()
	conn.Do("AUTH", userPassword)
	conn.Do("RPUSH", "queue", "a", "b", "c")
	conn.Do("EVAL", slowScript, "0")
	addr := fmt.Sprintf("127.0.0.1:%d", harness.FreePorts(t, 1))
	exporter := harness.Launch(t, exec.Command(harness.Tool(t, "prometheus-redis-exporter"), "-web.listen-address", addr,
		"-redis.addr", n.ClientAddr(), "-redis.password", userPassword, "-check-keys", "q*", "-export-client-list"))
	awaitHTTP(t, "http://"+addr+"/metrics", `redis_up 1`, `redis_exporter_last_scrape_error\{err=""\} 0`, `redis_db_keys\{db="db0"\} 1`,
		`redis_key_size\{db="db0",key="queue"\} 3`, `redis_commands_total\{cmd="rpush"\} 1`, `redis_slowlog_length [1-9]\d*`,
		`redis_latency_spike_duration_seconds\{event_name="command"\} .*`, `redis_memory_used_bytes [1-9].*`,
		`redis_config_maxclients [1-9]\d*`, `redis_rdb_last_save_timestamp_seconds [1-9].*`, `redis_instance_info\{.*role="master".*`)
	if log := exporter.Stderr(); strings.Contains(log, "level=error") {
		t.Errorf("the exporter complains:\n%s", log)
	}
}

func TestSlowlogBlamesTheSlowCommandOfAPipeline(t *testing.T) {
	t.Parallel()
	for _, n := range harness.StartCluster(t, 2) {
		n.Must("CONFIG", "SET", "slowlog-log-slower-than", 1000)
		conn, get := n.Dial(), harness.Encode("GET", "k")
		conn.Send(get + harness.Encode("eval", slowScript, "0") + get + harness.Encode("GET", "innocent") + harness.Encode("WAIT", "5", "20"))
		for range 5 {
			conn.Reply()
		}
		conn.Do("MULTI")
		conn.Do("GET", "k")
		conn.Do("EVAL", slowScript, "0")
		conn.Do("EXEC")
		log := n.Must("SLOWLOG", "GET", -1)
		expectMentions(t, log, "[eval "+slowScript+" 0] "+conn.LocalAddr().String(), "[EXEC GET k EVAL local")
		if strings.Contains(log, "innocent") || strings.Contains(log, "WAIT") {
			t.Errorf("the slow log has %s", log)
		}
	}
}

func TestMonitorAndSlowlogShowNoSecrets(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	n.Must("CONFIG", "SET", "slowlog-log-slower-than", 0)
	n.Must("SET", "of-the-admin", strings.Repeat("v", 200))
	monitor, conn := n.Dial(), n.Dial()
	monitor.Do("AUTH", "admin", adminPassword)
	wantText(t, "MONITOR", monitor.Do("MONITOR"), "+OK")
	for _, words := range [][]string{
		{"AUTH", userPassword}, {"HELLO", "2", "AUTH", "admin", adminPassword}, {"CONFIG", "SET", "requirepass", "hunter2"},
		{"SYSTEM", "DR", "STATUS", `{"token":"hunter2"}`}, {"ACL", "SETUSER", "x", ">hunter2"}, {"AUTH", userPassword},
		{"set", "k", "a\"\r\n\xff"}, {"MULTI"}, {"SELECT", "1"}, {"INCR", "n"}, {"EXEC"}, {"EVAL", "redis.call('GET', 'n')", "0"},
	} {
		conn.Do(words...)
	}
	stamp := regexp.MustCompile(`^\+\d{10}\.\d{6} `)
	for _, want := range []string{
		`[0 C] "AUTH" "(redacted)"`, `[0 C] "HELLO" "(redacted)"`, `[0 C] "CONFIG" "SET" "(redacted)"`, `[0 C] "AUTH" "(redacted)"`,
		`[0 C] "set" "k" "a\"\r\n\xff"`, `[0 C] "MULTI"`, `[0 C] "SELECT" "1"`, `[1 C] "INCR" "n"`, `[1 C] "EXEC"`,
		`[1 C] "EVAL" "redis.call('GET', 'n')" "0"`, `[1 lua] "GET" "n"`,
	} {
		if got := stamp.ReplaceAllString(monitor.Reply(), ""); got != strings.Replace(want, "C]", conn.LocalAddr().String()+"]", 1)+"\r\n" {
			t.Errorf("the monitor got %q, want %q", got, want)
		}
	}
	wantText(t, "RESET", monitor.Do("RESET"), "+RESET")
	all, own := n.Must("SLOWLOG", "GET", -1), conn.Do("SLOWLOG", "GET", "-1")
	expectMentions(t, all, "of-the-admin", "v... (72 more bytes)", "[set k ")
	if strings.Contains(all, "hunter2") || strings.Contains(own, "of-the-admin") || !strings.Contains(own, "EXEC") {
		t.Errorf("the admin sees %q, and default %q", all, own)
	}
	wantText(t, "after RESET", monitor.Do("PING"), "-NOAUTH")
}

func TestAMonitorThatDoesNotReadIsCutOff(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--max-client-output", "1MiB")
	n.Dial().Do("MONITOR")
	expectMentions(t, n.Must("CLIENT", "LIST"), "flags=O")
	conn, value := n.Dial(), strings.Repeat("\x00", 4000)
	for i := 0; !strings.Contains(n.Stderr(), "monitor that does not read"); i++ {
		if reply := conn.Do("SET", "k", value); reply != "+OK\r\n" || i == 20_000 {
			t.Fatalf("write %d got %q, and the monitor has not been cut off", i, reply)
		}
	}
}

func TestConfigSet(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	n.Expect("OK", "CONFIG", "SET", "SLOWLOG-MAX-LEN", 2, "slowlog-log-slower-than", 0, "loglevel", "warning")
	for why, pair := range map[string][2]string{
		"immutable": {"allow-flushdb", "yes"}, "Unknown option": {"requirepass", "x"}, "between -1 and": {"slowlog-log-slower-than", "-2"},
		"duplicate": {"slowlog-max-len", "3"}, "one of the following": {"loglevel", "loud"},
	} {
		expectMentions(t, n.Refuses("ERR", "CONFIG", "SET", "slowlog-max-len", 5, pair[0], pair[1]), why)
	}
	n.Expect("map[loglevel:warning slowlog-max-len:2]", "CONFIG", "GET", "slowlog-max-len", "loglevel")
	conn := n.Dial()
	conn.Do("AUTH", userPassword)
	wantText(t, "default", conn.Do("CONFIG", "SET", "loglevel", "debug"), "-NOPERM")
	wantText(t, "default", conn.Do("CONFIG", "SET", "notify-keyspace-events", "KEA")+conn.Do("ACL", "WHOAMI"), "+OK\r\n$7\r\ndefault")
	n.Expect("[user admin on ~* &* +@all user default on ~* &* +@all -@admin]", "ACL", "LIST")
	n.Expect("2", "SLOWLOG", "LEN")

	n.Expect("OK", "CONFIG", "RESETSTAT")
	n.Must("SET", "k", "v")
	expectMentions(t, n.Must("INFO", "stats", "commandstats"), "total_commands_processed:2\r", "total_error_replies:0\r", "cmdstat_set:calls=1,")
	expectMentions(t, n.Must("LATENCY", "HISTOGRAM", "set"), "map[set:map[calls:1 histogram_usec:map[")
}

func TestSaveAndShutdown(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	n.Expect("[master 0 []]", "ROLE")
	for _, command := range [][]any{{"SAVE"}, {"BGSAVE"}, {"BGREWRITEAOF"}, {"SHUTDOWN", "SAVE"}} {
		expectMentions(t, n.Refuses("ERR", command...), "memory-only")
	}
	n.Refuses("ERR", "SHUTDOWN", "ABORT")
	n.Refuses("ERR", "SHUTDOWN", "SOON")

	n.RestartWith(harness.Disk)
	n.Must("SET", "k", "v")
	before := n.Must("LASTSAVE")
	n.Expect("OK", "SAVE")
	n.Expect("Background saving started", "BGSAVE")
	n.Must("BGREWRITEAOF")
	harness.Eventually(t, func() error {
		info := n.Must("INFO")
		if n.Must("LASTSAVE") == before || strings.Contains(info, "checkpoints:0") || !strings.Contains(info, "aof_rewrite_in_progress:0") {
			return fmt.Errorf("it has not saved since %s:\n%s", before, info)
		}
		return nil
	})
	wantExit(t, runTool(t, n, "redis-cli", "", "SHUTDOWN"), 0)
	wantExit(t, n.Wait(), 0)
	n.Start()
	n.Expect("v", "GET", "k")
}

func TestMemoryUsageCountsWhatIsOnDiskToo(t *testing.T) {
	t.Parallel()
	const fields, size = 8000, 400
	n := harness.Start(t, harness.Disk, "--cache-size", "1MiB")
	for i := 0; i < fields; i += 100 {
		command := []any{"HSET", "h"}
		for j := range 100 {
			command = append(command, i+j, strings.Repeat("v", size))
		}
		n.Must(command...)
	}
	for _, samples := range []int{5, 0} {
		if got, _ := strconv.Atoi(n.Must("MEMORY", "USAGE", "h", "SAMPLES", samples)); got < fields*size || got > 2*fields*size {
			t.Errorf("with %d samples it takes %d bytes", samples, got)
		}
	}
	conn := n.Dial()
	wantText(t, "no key", conn.Do("MEMORY", "USAGE", "unset"), "$-1")
	wantText(t, "no count", conn.Do("MEMORY", "USAGE", "h", "SAMPLES"), "-ERR syntax error")
}
