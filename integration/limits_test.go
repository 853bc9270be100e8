package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestConnectionsCannotTakeStoragesDescriptors(t *testing.T) {
	t.Parallel()
	httpAddr := fmt.Sprintf("127.0.0.1:%d", harness.FreePorts(t, 1))
	n := harness.NewNode(t, "a", harness.Disk, "--cache-size=256KiB", "--log-retention=256KiB", "--http-addr", httpAddr)
	n.Wrapper = []string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}
	n.Start()
	writer := n.Dial()
	expectMentions(t, writer.Do("INFO", "clients"), "maxclients:88")
	expectMentions(t, n.Stderr(), "lowered --max-clients", "ulimit")

	var idle []*harness.Conn
	for _, addr := range []string{n.ClientAddr(), fmt.Sprintf("127.0.0.1:%d", n.ClusterPort), httpAddr} {
		for range 300 {
			idle = append(idle, harness.Dial(t, addr, nil))
		}
	}
	for _, refused := range idle[87:300] {
		if got := refused.Reply(); got != "-ERR max number of clients reached\r\n" {
			t.Fatalf("a client past the bound got %q", got)
		}
	}
	// These writes outgrow the cache and the log several times over, so storage must open files.
	value := strings.Repeat("v", 3000)
	for i := range 600 {
		if got := writer.Do("SET", strconv.Itoa(i), value); got != "+OK\r\n" {
			t.Fatalf("write %d got %q", i, got)
		}
	}
	expectMentions(t, writer.Do("GET", "0"), value)
	harness.Eventually(t, func() error { // idle sockets give way to a probe
		if got := firstHTTPLine(t, httpAddr); !strings.Contains(got, " 200 ") {
			return fmt.Errorf("the probe got %q", got)
		}
		return nil
	})
	joiner := harness.Cluster{n}.NewNode(harness.Disk) // and to a member
	joiner.Start()
	joiner.Await("600", "DBSIZE")
}

func firstHTTPLine(t *testing.T, addr string) string {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "GET /healthz HTTP/1.0\r\n\r\n") // a failure shows in the reply
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return line
}

func TestTheClientsThatHoldTheMostGiveWay(t *testing.T) {
	t.Parallel()
	megabyte := strings.Repeat("x", 1<<20)
	// Each of these makes the node hold well over 8 MiB for one client.
	for name, input := range map[string]string{
		"input":            "*2\r\n$4\r\nECHO\r\n$60000000\r\n" + strings.Repeat(megabyte, 9),
		"parsed arguments": "*900000\r\n$4\r\nMGET\r\n" + strings.Repeat("$1\r\nk\r\n", 899999),
		"a MULTI queue":    "MULTI\r\n" + strings.Repeat(harness.Encode("SET", "queued", megabyte), 9),
		"unread replies":   strings.Repeat("GET large\r\n", 64),
		"behind a WAIT":    "WAIT 1 0\r\n" + strings.Repeat(megabyte, 9),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := harness.Start(t, "--max-client-buffers=8MiB")
			n.Must("SET", "large", megabyte)
			modest, greedy := n.Dial(), n.Dial()
			modest.Do("MULTI")
			modest.Do("SET", "modest", megabyte[:200_000])

			_, _ = io.WriteString(greedy, input) // the node may hang up before the end
			n.AwaitOutput("closed the client that held the most memory")
			if rest := greedy.Rest(); name != "unread replies" {
				expectMentions(t, rest, "-ERR closed this connection", "--max-client-buffers")
			}
			if got := modest.Do("EXEC"); got != "*1\r\n+OK\r\n" {
				t.Errorf("the modest client got %q", got)
			}
			n.Expect("0", "EXISTS", "queued")
			n.Expect("OK", "SET", "again", strings.Repeat(megabyte, 3)) // its memory has been given back
		})
	}
}

func TestClientsThatAreEachSmallAreBoundedTogether(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--max-client-buffers=4MiB")
	small := n.Dial()
	for range 12 {
		_, _ = io.WriteString(n.Dial(), "*2\r\n$4\r\nECHO\r\n$2000000\r\n"+strings.Repeat("x", 1_000_000))
	}
	harness.Eventually(t, func() error {
		if clients := strings.Count(small.Do("CLIENT", "LIST"), "id="); clients > 5 || clients < 2 {
			return fmt.Errorf("%d clients are connected", clients)
		}
		return nil
	})
}

func TestANodeSizesItselfByItsMemoryLimit(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--memory-limit=80MiB")
	expectMentions(t, n.Must("CONFIG", "GET", "cache-size"), strconv.Itoa(12<<20))
	for i := range 11 {
		n.Must("SET", i, strings.Repeat("x", 1<<20))
	}
	n.Refuses(admin.OutOfMemory, "SET", "more", strings.Repeat("x", 2<<20))

	refused := harness.NewNode(t, "b", "--memory-limit=512MiB", "--cache-size=1GiB").Launch().Wait()
	if refused.Code != 2 {
		t.Errorf("it exited with %d", refused.Code)
	}
	expectMentions(t, refused.Stderr, "--cache-size is 1024MiB", "limit of 512MiB", "leave the flag out to get 128MiB")
}
