package integration

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func wantText(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%.80s: %.2000q lacks %q", what, got, part)
		}
	}
}

func awaitInfo(t *testing.T, n *harness.Node, line string) {
	t.Helper()
	harness.Eventually(t, func() error {
		info, err := n.Try("INFO")
		if err == nil && !strings.Contains(info, line+"\r\n") {
			return fmt.Errorf("INFO lacks %s:\n%s", line, info)
		}
		return err
	})
}

func TestProtocolErrorClosesOnlyThatConnection(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	bystander := n.Dial()
	for input, want := range map[string]string{
		"*x\r\n":                      "invalid multibulk length",
		"*1000001\r\n":                "at most 1000000 arguments",
		"*1\r\n+PING\r\n":             "expected '$', got '+'",
		"*1\r\n$2\r\nPING\r\n":        "declared length is wrong",
		"ECHO \"open\r\n":             "unbalanced quotes",
		strings.Repeat("a", 64<<10+1): "too big inline request",
		// The error has to arrive although the client is still sending.
		"*1\r\n$67108865\r\n" + strings.Repeat("a", 8<<20): "at most 67108864 bytes",
	} {
		conn := n.Dial()
		conn.Send("GCOUNT INC before 1\r\n" + input)
		wantText(t, input, conn.Rest(), "+OK\r\n-ERR Protocol error: ", want)
	}
	if got := bystander.Do("GCOUNT", "GET", "before"); got != ":7\r\n" {
		t.Errorf("the other connection got %q", got)
	}
}

func TestCommandsAtTheLimits(t *testing.T) {
	t.Parallel()
	conn := harness.Start(t, "--max-client-output", "1MiB").Dial()
	value := strings.Repeat("\x00\r\n\xff", 16<<20)
	if got := conn.Do("MVREG", "SET", "k", value); got != "+OK\r\n" {
		t.Fatalf("a 64 MiB value: %q", got)
	}
	if got := conn.Do("MVREG", "GET", "k"); got != harness.Encode(value) {
		t.Errorf("it came back as %d bytes, %.40q", len(got), got)
	}
	words := make([]string, 1_000_000)
	words[0] = "PING"
	wantText(t, "a million arguments", conn.Do(words...), "-ERR wrong number of arguments")

	conn.Send("*5\r\n")
	for range 4 {
		conn.Send("$67108864\r\n")
		conn.Send(value)
		conn.Send("\r\n")
	}
	conn.Send("$1\r\n")
	wantText(t, "256 MiB and a byte", conn.Rest(), "a command may have at most 268435456 bytes")
}

func TestHTTPRequestRunsNothing(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	for _, head := range []string{"POST / HTTP/1.1", "GET /metrics HTTP/1.1", "Host: localhost"} {
		conn := n.Dial()
		conn.Send(head + "\r\n\r\nGCOUNT INC k 1\r\n")
		if got := conn.Rest(); got != "" {
			t.Errorf("%s: got %q", head, got)
		}
	}
	n.Expect("0", "GCOUNT", "GET", "k")
	n.AwaitOutput("sent an HTTP request")
}

// sendThenRead writes a pipeline far larger than the sockets' buffers before it reads anything.
func sendThenRead(t *testing.T, conn *harness.Conn) {
	t.Helper()
	const commands = 4000
	message := func(i int) string { return fmt.Sprintf("%08000d", i) }
	for i := range commands {
		conn.Send(harness.Encode("ECHO", message(i)))
	}
	conn.Send("QUIT\r\n")
	for i := range commands {
		if got := conn.Reply(); got != "$8000\r\n"+message(i)+"\r\n" {
			t.Fatalf("reply %d is wrong: %.20q", i, got)
		}
	}
	if got := conn.Rest(); got != "+OK\r\n" {
		t.Errorf("QUIT: %q", got)
	}
}

func TestLongPipelineDoesNotDeadlock(t *testing.T) {
	t.Parallel()
	sendThenRead(t, harness.Start(t).Dial())
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	t.Parallel()
	conn := harness.Start(t, "--allow-flush").Dial()
	conn.Send("GCOUNT INC k 1\r\nWAIT 1 20\r\nSYSTEM SYNC\r\nFLUSHALL\r\nGCOUNT GET k\r\nGCOUNT IN")
	if err := conn.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if got, want := conn.Rest(), "+OK\r\n:0\r\n+OK\r\n+OK\r\n:0\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInputBehindABlockedCommandIsKept(t *testing.T) {
	t.Parallel()
	conn := harness.Start(t).Dial()
	conn.Send("PING\r\nWAIT 1 200\r\n")
	wantText(t, "before WAIT", conn.Reply(), "+PONG")
	message := strings.Repeat("m", 1<<20)
	wantText(t, "WAIT", conn.Do("ECHO", message), ":0")
	wantText(t, "after WAIT", conn.Reply(), message)
}

func TestBlockedCommandEndsWithItsClientOrTheNode(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	leaves, stays := n.Dial(), n.Dial()
	for _, conn := range []*harness.Conn{leaves, stays} {
		conn.Send("PING\r\nWAIT 1 0\r\n")
		conn.Reply()
	}
	if err := leaves.Close(); err != nil {
		t.Fatal(err)
	}
	awaitInfo(t, n, "connected_clients:2")
	n.Stop()
	stays.Rest()
}

func TestReaderThatStopsIsDisconnected(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--max-client-output", "1MiB")
	n.Must("MVREG", "SET", "k", strings.Repeat("v", 1<<20))
	conn := n.Dial()
	conn.Send(strings.Repeat("MVREG GET k\r\n", 1000))
	n.AwaitOutput("does not read its replies")
	if got := len(conn.Rest()); got > 100<<20 {
		t.Errorf("%d bytes were kept for it", got)
	}
	n.Expect("PONG", "PING")
}

func TestMaxClients(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--max-clients", "2")
	first, second := n.Dial(), n.Dial()
	first.Do("PING")
	second.Do("PING")
	third := n.Dial()
	third.Send("PING\r\n")
	wantText(t, "the third client", third.Rest(), "-ERR max number of clients reached\r\n")
	wantText(t, "INFO", first.Do("INFO", "stats"), "rejected_connections:1\r\n")
	if err := second.Close(); err != nil {
		t.Fatal(err)
	}
	n.Await("PONG", "PING")
}
