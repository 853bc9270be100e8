package server

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/storage"
)

func TestAClientIsToldThatTheNodeIsLoadingAndKeepsItsConnection(t *testing.T) {
	s, node := listen(t, storage.Options{CacheSize: 1 << 20})
	conn := send(t, s, "")
	replies := bufio.NewReader(conn)
	expect := func(command, want string) {
		t.Helper()
		_, _ = io.WriteString(conn, command+"\r\n") // a failure shows in the reply
		if got, err := replies.ReadString('\n'); !strings.HasPrefix(got, want) {
			t.Fatalf("%s got %q, %v; want %q", command, got, err, want)
		}
	}
	for _, command := range []string{"GET k", "SET k v", "PING", "WAIT 1 0", "WATCH k"} {
		expect(command, "-LOADING this node is reading its data")
	}
	expect("SELECT 3", "+OK")
	expect("MULTI", "+OK")
	expect("INCR n", "-LOADING")

	s.Serve(node)
	expect("INCR n", "+QUEUED")
	expect("EXEC", "-EXECABORT")
	expect("INCR n", ":1")
	expect("SELECT 0", "+OK")
	expect("EXISTS n", ":0")
}

func TestEveryCommandIsSafeWhileTheNodeIsLoading(t *testing.T) {
	s, _ := listen(t, storage.Options{CacheSize: 1 << 20})
	conn := send(t, s, "HELLO 3\r\nCLIENT LIST\r\nCLIENT INFO\r\nCOMMAND COUNT\r\nCONFIG GET *\r\nMULTI\r\nINFO\r\nEXEC\r\nUNWATCH\r\nRESET\r\nINFO\r\nQUIT\r\n")
	if all, err := io.ReadAll(conn); err != nil || !strings.Contains(string(all), "loading:1") {
		t.Errorf("got %q, %v", all, err)
	}
}
