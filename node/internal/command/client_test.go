package command

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/server/resp"
	"github.com/sluicedb/sluice/storage"
)

// dataNode has real storage and no cluster: a call of anything else panics.
type dataNode struct {
	Node
	store    *storage.Store
	notReady error
}

func (n *dataNode) NewSession() *storage.Session { return n.store.NewSession() }
func (n *dataNode) Ready(context.Context) error  { return n.notReady }
func (n *dataNode) Info() Info                   { return Info{Stats: n.store.DB().Stats()} }

type stillConn struct{}

func (stillConn) Addr() netip.AddrPort             { return netip.MustParseAddrPort("127.0.0.1:1") }
func (c stillConn) LocalAddress() netip.AddrPort   { return c.Addr() }
func (stillConn) Backlog() (int, int64)            { return 0, 0 }
func (stillConn) HangUp()                          {}
func (stillConn) Watch() (context.Context, func()) { return context.WithCancel(context.Background()) }

func connect(t testing.TB, files credentials.Files) (*Client, *dataNode) {
	t.Helper()
	return connectWith(t, files, 64<<20)
}

func connectWith(t testing.TB, files credentials.Files, cacheSize int64) (*Client, *dataNode) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	store, storeErr := storage.Open(storage.Options{CacheSize: cacheSize, LogRetention: 64 << 20, Log: log})
	users, usersErr := credentials.Load(files)
	if err := errors.Join(storeErr, usersErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	node := &dataNode{store: store}
	return NewService(node, users, log, 0).Connect(t.Context(), stillConn{}), node
}

func parse(t testing.TB, lines ...string) *resp.Batch {
	t.Helper()
	parser, batch := resp.NewParser(resp.DefaultLimits()), new(resp.Batch)
	for rest := strings.Join(lines, "\n") + "\n"; rest != ""; {
		n := copy(parser.Space(), rest)
		parser.Received(n)
		rest = rest[n:]
	}
	if err := parser.Parse(batch, len(lines)); err != nil || batch.Len() != len(lines) {
		t.Fatalf("%q: %v", lines, err)
	}
	return batch
}

// do runs inline commands as one pipeline.
func do(t testing.TB, c *Client, lines ...string) string {
	t.Helper()
	var replies strings.Builder
	for batch, next := parse(t, lines...), 0; next < batch.Len(); c.out.Reset() {
		next = c.Run(batch, next)
		replies.Write(c.out.Bytes())
	}
	return replies.String()
}

func passwordFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(path, []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The list is of what is open, so that a new command fails here until someone decides.
func TestOnlyListedCommandsAreOpenToDefault(t *testing.T) {
	open := []string{
		"HELLO", "AUTH", "PING", "ECHO", "SELECT", "QUIT", "WAIT", "INFO", "CONFIG GET", "MULTI", "DISCARD", "UNWATCH",
		"CLIENT ID", "CLIENT SETNAME", "CLIENT GETNAME", "CLIENT SETINFO", "CLIENT INFO", "RESET", "TIME",
		"COMMAND", "COMMAND COUNT", "COMMAND INFO", "COMMAND DOCS", "COMMAND LIST", "COMMAND GETKEYS",
		"SYSTEM SYNC", "SYSTEM GETLOG", "SYSTEM STATUS",
	}
	c, _ := connect(t, credentials.Files{AdminPassword: passwordFile(t)})
	for _, cmd := range c.service.table.flat() {
		harmless := cmd.run == nil || cmd.has(reads|writes) || strings.HasSuffix(cmd.name, " HELP") || slices.Contains(open, cmd.name)
		if harmless == cmd.has(adminOnly) {
			t.Errorf("%s: open is %v, but so is adminOnly", cmd.name, harmless)
		} else if !harmless {
			if reply := do(t, c, cmd.name+strings.Repeat(" x", cmd.minArgs)); !strings.HasPrefix(reply, "-NOPERM ") {
				t.Errorf("%s: %q", cmd.name, reply)
			}
		}
	}
}

func TestOnlyLoginIsOpenToStrangers(t *testing.T) {
	c, _ := connect(t, credentials.Files{Password: passwordFile(t)})
	for _, cmd := range c.service.table.flat() {
		if cmd.name == "AUTH" || cmd.name == "QUIT" || cmd.name == "RESET" {
			continue
		}
		if reply := do(t, c, cmd.name+strings.Repeat(" 1", cmd.minArgs)); !strings.HasPrefix(reply, "-NOAUTH ") {
			t.Errorf("%s: %q", cmd.name, reply)
		}
	}
}

func TestDataCommandsNeedAReadyNode(t *testing.T) {
	c, node := connect(t, credentials.Files{})
	node.notReady = &admin.Error{Code: admin.Fenced, Message: "removed"}
	if got, want := do(t, c, "GCOUNT INC k 1", "PING", "GCOUNT GET k"), "-FENCED removed\r\n+PONG\r\n-FENCED removed\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	node.notReady = nil
	if got := do(t, c, "GCOUNT GET k", "INFO keyspace"); got != ":0\r\n$12\r\n# Keyspace\r\n\r\n" {
		t.Errorf("once ready: %q", got)
	}
}

func TestFailedCommitWithdrawsOnlyAcknowledgements(t *testing.T) {
	c, _ := connect(t, credentials.Files{})
	defer c.Commit()
	c.run(parse(t, "PING", "GCOUNT INC k 1", "GCOUNT GET other", "TLOG CLR k", "SELECT 1"), 0)
	cause := errors.New("disk on fire")
	c.withdrawAcks(cause)
	if got, want := string(c.out.Bytes()), fmt.Sprintf("+PONG\r\n-%[1]s\r\n:0\r\n-%[1]s\r\n+OK\r\n", unknownOutcome(cause)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRepliesDoNotWaitForABlockingCommand(t *testing.T) {
	c, _ := connect(t, credentials.Files{})
	if next := c.Run(parse(t, "GCOUNT INC k 1", "WAIT 1 0"), 0); next != 1 {
		t.Errorf("the batch ran up to command %d", next)
	}
}

// syncingNode runs meanwhile in the middle of each SYSTEM SYNC.
type syncingNode struct {
	Node
	meanwhile func()
}

func (n syncingNode) Sync(context.Context) error { n.meanwhile(); return nil }

func TestInfoCountsBlockedClients(t *testing.T) {
	c, node := connect(t, credentials.Files{})
	other := c.service.Connect(t.Context(), stillConn{})
	var during string
	c.node = syncingNode{node, func() { during = do(t, other, "INFO clients") }}
	after := do(t, c, "SYSTEM SYNC", "INFO clients")
	if !strings.Contains(during, "blocked_clients:1\r") || !strings.Contains(after, "blocked_clients:0\r") {
		t.Errorf("got %q during the command and %q after it", during, after)
	}
}

func TestStorageErrorsGetTheirCodes(t *testing.T) {
	cmd := newTable().byName["GCOUNT"].subcommands.byName["INC"]
	for cause, want := range map[error]admin.Code{
		storage.ErrOutOfMemory: admin.OutOfMemory, storage.ErrDiskFull: admin.DiskFull, storage.ErrLoading: admin.Loading,
		storage.ErrTooLarge: admin.Failed, os.ErrPermission: admin.IOError,
	} {
		if got := asReply(cmd, fmt.Errorf("%w: details", cause)); got.Code != want {
			t.Errorf("%v: got %s, want %s", cause, got.Code, want)
		}
	}
}
