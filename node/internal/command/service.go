package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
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
	commands    []*spec // the table, flat
	port        int
	started     time.Time
	runID       string

	connections atomic.Int64 // ever; the latest is also the newest client's id
	blocked     atomic.Int64
	rejected    atomic.Int64
	stats       stats

	clientsMu sync.Mutex
	clients   map[int64]*Client
}

// Conn is what a command may ask of its client's connection. Any goroutine may call all but Watch.
type Conn interface {
	Addr() netip.AddrPort
	LocalAddress() netip.AddrPort
	// Backlog returns the replies that the socket has yet to take.
	Backlog() (chunks int, bytes int64)
	HangUp()
	// Watch returns a context that ends if the client goes. Call stop before replying.
	Watch() (ctx context.Context, stop func())
}

// NewService returns the commands of node, whose client port is port.
func NewService(node Node, users *credentials.Store, log *slog.Logger, port int) *Service {
	var runID [20]byte
	_, _ = rand.Read(runID[:]) // it never fails
	t := newTable()
	refuseWhileStarting(t.flat())
	return &Service{
		node: node, credentials: users, log: log, table: t, commands: t.flat(), port: port, started: time.Now(), runID: hex.EncodeToString(runID[:]),
		stats: stats{errors: map[string]int64{}, samples: []sample{{}}}, clients: map[int64]*Client{},
	}
}

// Connect returns the state of a new connection. Its commands are cut short
// when ctx ends. Close it.
func (s *Service) Connect(ctx context.Context, conn Conn) *Client {
	c := &Client{service: s, node: s.node, ctx: ctx, conn: conn, session: s.node.NewSession(), id: s.connections.Add(1), born: s.uptime()}
	c.user, c.authenticated = s.credentials.Anonymous()
	c.publish(nil, false)
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	s.clients[c.id] = c
	return c
}

// connected returns the clients, oldest first.
func (s *Service) connected() []*Client {
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	return slices.SortedFunc(maps.Values(s.clients), func(a, b *Client) int { return cmp.Compare(a.id, b.id) })
}

func (s *Service) client(id int64) *Client {
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	return s.clients[id]
}

func (s *Service) forget(c *Client) {
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	delete(s.clients, c.id)
}

// CountRejection records a connection that was turned away.
func (s *Service) CountRejection() { s.rejected.Add(1) }
