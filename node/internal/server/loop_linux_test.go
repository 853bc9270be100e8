package server

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/storage"
)

// visitor is a client that can get itself moved to its server's one loop.
type visitor struct {
	net.Conn
	t       *testing.T
	server  *Server
	replies *bufio.Reader
}

func visit(t *testing.T, s *Server) visitor {
	conn := send(t, s, "")
	return visitor{conn, t, s, bufio.NewReader(conn)}
}

func serveWithLoops(t *testing.T, count int, options storage.Options) *Server {
	s, _ := serveStore(t, options)
	s.loops.mu.Lock()
	defer s.loops.mu.Unlock()
	s.loops.all = make([]*loop, count)
	return s
}

func guests(s *Server) int {
	l := s.loops.next()
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.guests)
}

// ask sends the pieces one by one, and returns all their replies.
func (v visitor) ask(pieces ...string) string {
	v.t.Helper()
	const last = "the-end\r\n"
	pieces[len(pieces)-1] += "ECHO " + last
	for _, piece := range pieces {
		if _, err := io.WriteString(v, piece); err != nil {
			v.t.Fatal(err)
		}
	}
	var all strings.Builder
	for line := ""; line != last; all.WriteString(line) {
		var err error
		line, err = v.replies.ReadString('\n')
		if err != nil {
			v.t.Fatal(err)
		}
	}
	return all.String()
}

// board returns when the connection has been on the loop long enough to come back soon after it leaves.
func (v visitor) board() {
	v.t.Helper()
	for stayed := 0; stayed <= firstStay; stayed++ {
		if _, err := io.WriteString(v, "GET none\r\n"); err != nil {
			v.t.Fatal(err)
		}
		if reply, err := v.replies.ReadString('\n'); err != nil || reply != "$-1\r\n" {
			v.t.Fatalf("got %q, %v", reply, err)
		}
		if guests(v.server) == 0 {
			stayed = 0
		}
	}
}

func set(key, value string) string {
	return fmt.Sprintf("*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n", len(key), key, len(value), value)
}

func randomPipeline(r *rand.Rand) string {
	quick := []string{"GET $", "GET $", "INCR n$", "SET $ #", "DEL $", "HSET h$ # #", "HGETALL h$", "SADD s$ #", "SMEMBERS s$", "ZADD z # $", "ZRANGE z 0 5",
		"MGET $ n$ $", "APPEND $ #", "INCR $", "GET", "GCOUNT INC $ #", "GCOUNT GET $", "COPY $ c$ REPLACE", "EXISTS c$", "PING"}
	slow := []string{"MULTI\r\nINCR n$\r\nGET $\r\nEXEC", "nosuch #", "DBSIZE", "SELECT 0", "WATCH $\r\nSET $ #\r\nMULTI\r\nDEL $\r\nEXEC"}
	var text strings.Builder
	for range 1 + r.IntN([]int{3, 30, 2 * maxBatch}[r.IntN(3)]) {
		key, line := fmt.Sprint("k", r.IntN(2000)), quick[r.IntN(len(quick))]
		switch r.IntN(100) {
		case 0:
			line = slow[r.IntN(len(slow))]
		case 1, 2:
			text.WriteString(set(key, strings.Repeat("v", r.IntN(40_000))))
		}
		text.WriteString(strings.NewReplacer("$", key, "#", fmt.Sprint(r.IntN(50))).Replace(line) + "\r\n")
	}
	return text.String()
}

func TestALoopRepliesAsAGoroutineDoes(t *testing.T) {
	for name, options := range map[string]storage.Options{
		"in memory":          {CacheSize: 64 << 20},
		"with cold keys":     {CacheSize: 1 << 20, Dir: t.TempDir()},
		"syncing each write": {CacheSize: 64 << 20, Dir: t.TempDir(), FsyncAlways: true},
	} {
		t.Run(name, func(t *testing.T) {
			fast, plain := visit(t, serveWithLoops(t, 1, options)), visit(t, serveWithLoops(t, 0, storage.Options{CacheSize: 64 << 20}))
			r := rand.New(rand.NewPCG(1, 2))
			for round := range 200 {
				text := randomPipeline(r)
				cut := r.IntN(len(text))
				fast.board()
				if got, want := fast.ask(text[:cut], text[cut:]), plain.ask(text); got != want {
					t.Fatalf("round %d: got\n%.2000q\nwant\n%.2000q", round, got, want)
				}
			}
		})
	}
}

func TestAClientThatDoesNotReadHoldsUpNoOtherOnItsLoop(t *testing.T) {
	s := serveWithLoops(t, 1, storage.Options{CacheSize: 64 << 20})
	deaf, value := visit(t, s), strings.Repeat("v", 3000)
	deaf.ask(set("k", value))
	deaf.board()
	const reads = 4000 // more than the sockets hold
	for range reads / 10 {
		if _, err := io.WriteString(deaf, strings.Repeat("GET k\r\n", 10)); err != nil {
			t.Fatal(err)
		}
	}
	visit(t, s).board()
	if got := deaf.ask(""); got != strings.Repeat("$3000\r\n"+value+"\r\n", reads)+"$7\r\nthe-end\r\n" {
		t.Errorf("the replies are not whole: %d bytes", len(got))
	}
}

func TestAConnectionOnALoopEndsInEveryWay(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(visitor)
		last string
	}{
		"QUIT":             {func(v visitor) { _, _ = io.WriteString(v, "INCR n\r\nQUIT\r\n") }, ":1\r\n+OK\r\n"},
		"a protocol error": {func(v visitor) { _, _ = io.WriteString(v, "INCR n\r\n*x\r\n") }, ":1\r\n-ERR Protocol error: invalid multibulk length\r\n"},
		"the end of input": {func(v visitor) { _, _ = io.WriteString(v, "INCR n\r\n"); _ = v.Conn.(*net.TCPConn).CloseWrite() }, ":1\r\n"},
		"CLIENT KILL":      {func(v visitor) { visit(v.t, v.server).ask("CLIENT KILL TYPE normal\r\n") }, ""},
		"a stop":           {func(v visitor) { _ = v.server.Close() }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			v := visit(t, serveWithLoops(t, 1, storage.Options{CacheSize: 64 << 20}))
			v.board()
			c.end(v)
			if got, err := io.ReadAll(v.replies); err != nil || string(got) != c.last {
				t.Errorf("got %q, %v; want %q", got, err, c.last)
			}
			_ = v.Close()
		})
	}
}
