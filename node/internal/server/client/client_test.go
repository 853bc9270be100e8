package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/redis"
	"github.com/sluicedb/sluice/node/internal/server/resp"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// dataNode has real storage and no cluster: a call of anything else panics.
type dataNode struct {
	Node
	store    *storage.Store
	notReady error
	waiting  func() // runs in the middle of each WAIT
}

func (n *dataNode) NewSession() *storage.Session { return n.store.NewSession() }
func (n *dataNode) Ready(context.Context) error  { return n.notReady }
func (n *dataNode) Facts() engine.Facts          { return engine.Facts{Level: raftfsm.Level2} }
func (n *dataNode) Info() Info                   { return Info{Stats: n.store.DB().Stats()} }

type stillConn struct{}

func (stillConn) Addr() netip.AddrPort           { return netip.MustParseAddrPort("127.0.0.1:1") }
func (c stillConn) LocalAddress() netip.AddrPort { return c.Addr() }
func (stillConn) Backlog() (int, int64)          { return 0, 0 }
func (stillConn) HangUp()                        {}
func (stillConn) Push([]byte)                    {}
func (stillConn) CutOff()                        {}
func (stillConn) Gone() bool                     { return false }
func (stillConn) Watch(time.Duration) (context.Context, func()) {
	return context.WithCancel(context.Background())
}

func connect(t testing.TB) (*Client, *dataNode) {
	t.Helper()
	return connectWith(t, 64<<20)
}

func connectWith(t testing.TB, cacheSize int64) (*Client, *dataNode) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	store, storeErr := storage.Open(storage.Options{CacheSize: cacheSize, LogRetention: 64 << 20, Log: log})
	users, usersErr := credentials.Load(credentials.Files{})
	if err := errors.Join(storeErr, usersErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	node := &dataNode{store: store}
	wait := engine.Row{Name: "WAIT", Form: "numreplicas ms", Route: engine.ToMembers, Run: func(c *engine.Context, _ [][]byte) error {
		node.waiting()
		return c.OK(nil)
	}}
	table := engine.NewTable(slices.Concat(redis.Groups(), Groups(), redis.PlainGroups(), redis.JylisGroups(), []engine.Group{{Rows: []engine.Row{wait}}})...)
	c := NewService(table, Info{}, users, log, 0).Connect(t.Context(), stillConn{})
	c.Attach(node)
	return c, node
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
		next, _ = c.Run(batch, next, false)
		replies.Write(c.out.Bytes())
	}
	return replies.String()
}

func TestDataCommandsNeedAReadyNode(t *testing.T) {
	c, node := connect(t)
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
	c, _ := connect(t)
	defer c.Commit()
	c.run(parse(t, "PING", "GCOUNT INC k 1", "GCOUNT GET other", "TLOG CLR k", "SELECT 1"), 0, false)
	cause := errors.New("disk on fire")
	c.withdrawAcks(cause)
	if got, want := string(c.out.Bytes()), fmt.Sprintf("+PONG\r\n-%[1]s\r\n:0\r\n-%[1]s\r\n+OK\r\n", engine.UnknownOutcome(cause)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRepliesDoNotWaitForABlockingCommand(t *testing.T) {
	c, _ := connect(t)
	if next, _ := c.Run(parse(t, "GCOUNT INC k 1", "WAIT 1 0"), 0, false); next != 1 {
		t.Errorf("the batch ran up to command %d", next)
	}
}

func TestInfoCountsBlockedClients(t *testing.T) {
	c, node := connect(t)
	other := c.service.Connect(t.Context(), stillConn{})
	var during string
	node.waiting = func() { during = do(t, other, "INFO clients") }
	after := do(t, c, "WAIT 1 0", "INFO clients")
	if !strings.Contains(during, "blocked_clients:1\r") || !strings.Contains(after, "blocked_clients:0\r") {
		t.Errorf("got %q during the command and %q after it", during, after)
	}
}

func (*dataNode) Peers() engine.Peers { return nil }
