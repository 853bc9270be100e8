package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/redis"
	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/storage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// peerless is a node on which WAIT blocks until it is cut short.
type peerless struct {
	client.Node
	store   *storage.Store
	waiting chan struct{}
}

func (n peerless) NewSession() *storage.Session { return n.store.NewSession() }
func (peerless) Ready(context.Context) error    { return nil }

func (peerless) ReadyNow() bool      { return true }
func (peerless) Facts() engine.Facts { return engine.Facts{} }

func (peerless) Peers() engine.Peers { return nil }

func (n peerless) wait(c *engine.Context, args [][]byte) error {
	ms, _ := crdt.ParseInt(args[1])
	ctx, stop := c.Await(ms)
	defer stop()
	n.waiting <- struct{}{}
	<-ctx.Done()
	c.Out.Int(0)
	return nil
}

func (n peerless) commands() *engine.Table {
	own := engine.Group{Route: engine.ToMembers, Rows: []engine.Row{{Name: "WAIT", Form: "numreplicas ms", Run: n.wait}}}
	return engine.NewTable(slices.Concat(redis.Groups(), client.Groups(), redis.PlainGroups(), redis.JylisGroups(), []engine.Group{own})...)
}

func serve(t *testing.T) (*Server, peerless) {
	t.Helper()
	return serveStore(t, storage.Options{CacheSize: 64 << 20})
}

func serveStore(t *testing.T, options storage.Options) (*Server, peerless) {
	t.Helper()
	s, node := listen(t, options)
	s.Serve(node)
	return s, node
}

func listen(t *testing.T, options storage.Options) (*Server, peerless) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	options.LogRetention, options.Log = 64<<20, log
	store, storeErr := storage.Open(options)
	users, usersErr := credentials.Load(credentials.Files{})
	node := peerless{store: store, waiting: make(chan struct{}, 1)}
	s, listenErr := Listen(Config{Bind: "127.0.0.1", Credentials: users, MaxClients: 10, MaxRefusals: 1,
		MaxClientOutput: 1 << 20, MaxClientBuffers: 1 << 30, Commands: node.commands(), Log: log})
	if err := errors.Join(storeErr, usersErr, listenErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = s.Close(), store.Close() })
	return s, node
}

func send(t *testing.T, s *Server, input string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.listener.Addr().String())
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, err = io.WriteString(conn, input)
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestCloseEndsEveryKindOfConnection(t *testing.T) {
	s, node := serve(t)
	idle, blocked := send(t, s, ""), send(t, s, "WAIT 1 0\r\n")
	backedUp := send(t, s, "*2\r\n$4\r\nECHO\r\n$33554432\r\n"+strings.Repeat("x", 32<<20)+"\r\nPING\r\n")
	<-node.waiting
	if _, err := backedUp.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	for _, conn := range []net.Conn{idle, blocked, backedUp} {
		var timeout net.Error
		if _, err := io.Copy(io.Discard, conn); errors.As(err, &timeout) && timeout.Timeout() {
			t.Error("a connection is still open")
		}
	}
}
