package client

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
	"github.com/sluicedb/sluice/node/internal/engine"
)

// Service is what all clients of one node share.
type Service struct {
	table       *engine.Table
	starting    Info // what the settings alone tell, for clients that have no node yet
	credentials *credentials.Store
	log         *slog.Logger
	port        int
	runID       string
	started     time.Time

	connections atomic.Int64 // ever; the latest is also the newest client's id
	blocked     atomic.Int64
	rejected    atomic.Int64
	meter       meter
	baseline    atomic.Pointer[counters] // what CONFIG RESETSTAT last found
	slowlog     slowlog
	spikes      spikes
	monitors    monitors

	clientsMu sync.Mutex
	clients   map[int64]*Client
}

// Conn is what a command may ask of its client's connection. Any goroutine may call all but Watch and Gone.
type Conn interface {
	Addr() netip.AddrPort
	LocalAddress() netip.AddrPort
	// Backlog returns the replies that the socket has yet to take.
	Backlog() (chunks int, bytes int64)
	HangUp()
	// Push sends what is no reply, and never waits. CutOff is HangUp for a client that does not read that.
	Push(messages []byte)
	CutOff()
	// Watch returns a context that ends if the client goes. The end of its input counts after a grace. Call stop before replying.
	Watch(grace time.Duration) (ctx context.Context, stop func())
	// Gone looks whether the input has ended.
	Gone() bool
}

// NewService returns the shared state of the clients on a port. starting is what INFO says until they have a node.
func NewService(table *engine.Table, starting Info, users *credentials.Store, log *slog.Logger, port int) *Service {
	var runID [20]byte
	_, _ = rand.Read(runID[:]) // it never fails
	starting.Loading = true
	s := &Service{
		table: table, starting: starting, credentials: users, log: log, port: port, runID: hex.EncodeToString(runID[:]),
		started: time.Now(), meter: meter{samples: []sample{{}}}, clients: map[int64]*Client{},
	}
	s.baseline.Store(new(counters))
	s.slowlog.slowerThan.Store(defaultSlowerThan)
	s.slowlog.maxLength.Store(defaultSlowLength)
	return s
}

// Connect returns the state of a new connection. Its commands are cut short
// when ctx ends. Close it.
func (s *Service) Connect(ctx context.Context, conn Conn) *Client {
	c := &Client{service: s, conn: conn, id: s.connections.Add(1), born: s.table.Uptime()}
	c.runner = s.table.NewRunner(ctx, c)
	c.ctx = c.runner.Context()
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
