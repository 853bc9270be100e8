package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func wantExit(t *testing.T, result harness.Result, code int, parts ...string) {
	t.Helper()
	if result.Code != code {
		t.Errorf("exit status %d, want %d: %+v", result.Code, code, result)
	}
	wantText(t, "the output", result.Stdout+result.Stderr, parts...)
}

// startLab returns the lab's process and URLs.
func startLab(t *testing.T, flags ...string) (*harness.Process, []string) {
	t.Helper()
	lab := harness.Launch(t, harness.Command(append([]string{"lab", "--json"}, flags...)...))
	var ready struct{ URLs []string }
	if err := json.Unmarshal([]byte(lab.AwaitOutput(`^\{.*\n`)[0]), &ready); err != nil {
		t.Fatal(err)
	}
	return lab, ready.URLs
}

func dialURL(t *testing.T, url string) *harness.Conn {
	t.Helper()
	return harness.Dial(t, strings.TrimPrefix(url, "redis://"), nil)
}

func TestLab(t *testing.T) {
	t.Parallel()
	port := harness.FreePorts(t, 3)
	lab, urls := startLab(t, "--port", strconv.Itoa(port))
	if len(urls) != 3 || urls[2] != fmt.Sprintf("redis://127.0.0.1:%d", port+2) {
		t.Fatalf("URLs: %v", urls)
	}
	first, last := dialURL(t, urls[0]), dialURL(t, urls[2])
	wantText(t, "the write", first.Do("GCOUNT", "INC", "k", "3")+first.Do("WAIT", "2", "0"), "+OK\r\n:2\r\n")
	wantText(t, "the read", last.Do("GCOUNT", "GET", "k"), ":3")
	wantText(t, "two forgets", last.Do("SYSTEM", "FORGETALL")+last.Do("SYSTEM", "FORGETALL")+last.Do("SYSTEM", "SYNC"), "+OK\r\n+OK\r\n+OK\r\n")

	run := func(args ...string) harness.Result { return harness.Run(t, append(args, "-u", urls[1])...) }
	wantExit(t, run("node", "status"), 0, "node1", "node3", "leader", "voter")
	wantExit(t, run("node", "admin", "verify"), 0, "identical")
	wantExit(t, run("node", "admin", "flush"), 1, "node3", "1 key", "3 members", "--yes")
	wantText(t, "after the refusal", last.Do("GCOUNT", "GET", "k"), ":3")
	wantExit(t, run("node", "admin", "flush", "--yes"), 0, "Flushed", "node3")
	wantText(t, "after the flush", first.Do("GCOUNT", "GET", "k")+last.Do("GCOUNT", "GET", "k"), ":0\r\n:0\r\n")
	wantExit(t, run("node", "admin", "history"), 0, "flush", "default", "node2")

	wantExit(t, harness.Run(t, "lab", "--port", strconv.Itoa(port+2), "--nodes", "1"), 1, strconv.Itoa(port+2), "in use")
	lab.Signal(syscall.SIGINT)
	wantExit(t, lab.Wait(), 0)
}

func TestLabKeepsItsDirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, want := range []string{":1\r\n", ":2\r\n"} {
		lab, urls := startLab(t, "--port", "0", "--dir", dir)
		conn := dialURL(t, urls[0])
		wantText(t, "the write", conn.Do("GCOUNT", "INC", "k", "1")+conn.Do("SYSTEM", "SYNC", "0"), "+OK\r\n+OK\r\n")
		wantText(t, "the read", dialURL(t, urls[2]).Do("GCOUNT", "GET", "k"), want)
		lab.Signal(syscall.SIGTERM)
		wantExit(t, lab.Wait(), 0)
	}
	wantExit(t, harness.Run(t, "lab", "--port", "0", "--dir", dir, "--nodes", "2"), 2, "--nodes 3")
}

func TestStartWithoutSubcommand(t *testing.T) {
	t.Parallel()
	config := harness.File(t, "\uFEFFport = 0\r\nallow-forget = true\r\nmax_clients = 5\r\n")
	cmd := harness.Command("--config", config, "-H", "0.25", "-L", "info")
	cmd.Env = append(cmd.Env, "SLUICE_PORT=tcp://127.0.0.1:1", "SLUICE_MAX_CLIENTS=7")
	p := harness.Launch(t, cmd)
	port := p.AwaitOutput(`^server listener ready on port (\d+)\ncluster listener ready with address 127\.0\.0\.1:\d+:\S+\n`)[1]
	p.Signal(syscall.SIGUSR2)
	p.AwaitOutput("forgot")
	conn := harness.Dial(t, "127.0.0.1:"+port, nil)
	wantText(t, "the settings", conn.Do("SYSTEM", "FORGETALL")+conn.Do("CONFIG", "GET", "maxclients"), "+OK", "\r\n7\r\n")
	p.Signal(syscall.SIGTERM)
	wantExit(t, p.Wait(), 0, "memory-only")
}

func TestStartRefusals(t *testing.T) {
	t.Parallel()
	start := func(flags ...string) harness.Result { return harness.NewNode(t, "a", flags...).Launch().Wait() }
	empty := harness.File(t, "\r\n")
	wantExit(t, start("--password-file", empty), 1, empty, "is empty")
	wantExit(t, start("--tls-cert-file", empty), 2, "--tls-key-file")
	wantExit(t, start("--tls-cert-file", empty, "--tls-key-file", empty), 1, empty)
	wantExit(t, start("--bind", "0.0.0.0"), 2, "--password-file", "--insecure")
	wantExit(t, start("--seed-addrs", "no-port"), 2, "--seed-addrs")
	busy := strconv.Itoa(harness.Start(t).Port)
	wantExit(t, start("--port", busy), 1, busy, "--port")
}

func TestWaitCommand(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	wantExit(t, c[0].CLI("node", "status"), 1, c[0].ClientAddr(), "--url")
	waiting := harness.Launch(t, harness.Command("node", "wait", "--members", "2", "--timeout", "1m", "--url", c[0].URL()))
	c[0].Start()
	wantExit(t, c[0].CLI("node", "wait", "--members", "2", "--timeout", "2"), 1, "not ready after 2s")
	c[1].Start()
	wantExit(t, waiting.Wait(), 0, "2 members reachable")
}

func TestCLILogin(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	asUser, asAdmin := harness.File(t, userPassword+"\r\n"), harness.File(t, adminPassword+"\nolder\n")
	bare, flush := "redis://"+n.ClientAddr(), []string{"node", "admin", "flush", "--yes"}
	for _, c := range []struct {
		args []string
		url  string
		code int
		want string
	}{
		{[]string{"node", "wait"}, bare, 1, "--password-file"},
		{[]string{"node", "wait"}, "redis://:hunter2@" + n.ClientAddr(), 1, "WRONGPASS"},
		{[]string{"node", "status", "--password-file", asUser}, bare, 0, "leader"},
		{[]string{"node", "status", "--password-file", asAdmin}, bare, 0, "leader"},
		{slices.Concat(flush, []string{"--password-file", asUser}), bare, 1, "NOPERM"},
		{slices.Concat(flush, []string{"--password-file", asAdmin}), bare, 0, "Flushed"},
		{flush, n.URL(), 0, "Flushed"},
	} {
		result := harness.Run(t, slices.Concat(c.args, []string{"--url", c.url})...)
		wantExit(t, result, c.code, c.want)
		if strings.Contains(result.Stdout+result.Stderr, "hunter2") {
			t.Errorf("%v shows the password: %+v", c.args, result)
		}
	}
}

func TestDestructiveCommandsNeedConsent(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, "--allow-forget")
	wantExit(t, c[0].CLI("node", "admin", "forget"), 1, "refills from its peers", "--yes")
	wantExit(t, c[0].CLI("node", "admin", "recover"), 1, "--rejoin", "--yes")
	wantExit(t, c[0].CLI("node", "admin", "remove", "--name", "b"), 1, "removes b", "--yes")
	wantExit(t, c[0].CLI("node", "admin", "remove", "--name", "z"), 1, `no member is named "z"`)
	wantExit(t, c[0].CLI("node", "admin", "flush", "--yes"), 1, "NOTALLOWED", "--allow-flush")
	wantExit(t, c[1].CLI("--yes", "node", "admin", "forget", "--json"), 0, `{"forgot":"b"}`)
	wantExit(t, c[0].CLI("node", "admin", "remove", "--name", "b", "-y"), 0, "Removed b")
	var status admin.Status
	c[0].CLIJSON(&status, "node", "status", "--yes")
	if len(status.Members) != 1 {
		t.Errorf("after the removal: %+v", status)
	}
}
