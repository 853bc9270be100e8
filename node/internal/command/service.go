package command

import (
	"context"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/internal/credentials"
)

// Service is what all clients of one node share.
type Service struct {
	node        Node
	credentials *credentials.Store
	log         *slog.Logger
	table       *table
	port        int
	started     time.Time

	connections  atomic.Int64 // ever; the latest is also the newest client's id
	connected    atomic.Int64
	blocked      atomic.Int64
	rejected     atomic.Int64
	commands     atomic.Int64
	hits, misses atomic.Int64
}

// Conn is what a command may ask of its client's connection.
type Conn interface {
	Addr() netip.AddrPort
	// Watch returns a context that ends if the client goes. Call stop before replying.
	Watch() (ctx context.Context, stop func())
}

// NewService returns the commands of node, whose client port is port.
func NewService(node Node, users *credentials.Store, log *slog.Logger, port int) *Service {
	return &Service{node: node, credentials: users, log: log, table: newTable(), port: port, started: time.Now()}
}

// Connect returns the state of a new connection. Its commands are cut short
// when ctx ends. Close it.
func (s *Service) Connect(ctx context.Context, conn Conn) *Client {
	s.connected.Add(1)
	c := &Client{service: s, node: s.node, ctx: ctx, conn: conn, session: s.node.NewSession(), id: s.connections.Add(1)}
	c.user, c.authenticated = s.credentials.Anonymous()
	return c
}

// CountRejection records a connection that was turned away.
func (s *Service) CountRejection() { s.rejected.Add(1) }
