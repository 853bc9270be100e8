// Package sluicetest runs Sluice inside a Go test: a node or a whole cluster, on
// free loopback ports, stopped when the test ends. Use any Redis client on it.
//
//	func TestCart(t *testing.T) {
//		db := sluicetest.Start(t, 1)
//		client := redis.NewClient(&redis.Options{Addr: db.Addr(0)})
//		...
//	}
//
// Nodes are numbered from 0. A method that is given a number out of range panics.
package sluicetest

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/sluicedb/sluice/node"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/lab"
)

// Cluster is one or more nodes in this process. It is safe for concurrent use.
type Cluster struct{ lab *lab.Lab }

// An Option changes how the nodes are run. By default they are memory-only and allow every reset.
type Option func(*settings)

type settings struct{ lab.Options }

// WithDir keeps each node's data in a folder under dir, such as t.TempDir().
func WithDir(dir string) Option { return func(s *settings) { s.Dir = dir } }

// WithSites deals the nodes to so many sites in turn. A write then waits only for the nodes of its own.
func WithSites(n int) Option { return func(s *settings) { s.Sites = n } }

// WithFlushRetention keeps each flushed epoch for so long, for Unflush. Without it none is kept.
func WithFlushRetention(d time.Duration) Option { return func(s *settings) { s.Retention = d } }

// WithLogs sends the nodes' logs to w, which must be safe for concurrent use, as t.Output() is.
func WithLogs(w io.Writer) Option { return func(s *settings) { s.Logs, s.LogLevel = w, "info" } }

// WithConfig has change adjust the settings of each node. It must leave the addresses and seeds alone.
func WithConfig(change func(index int, config *node.Config)) Option {
	return func(s *settings) { s.Adjust = change }
}

// Start runs a cluster until the test ends. It fails the test if the cluster does not start or stop.
func Start(tb testing.TB, nodes int, options ...Option) *Cluster {
	tb.Helper()
	c, err := New(nodes, options...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := c.Close(); err != nil {
			tb.Error(err)
		}
	})
	return c
}

// New is Start for where there is no test, as in TestMain. Close the result.
func New(nodes int, options ...Option) (*Cluster, error) {
	if nodes < 1 || nodes > lab.MaxNodes {
		return nil, fmt.Errorf("sluicetest: a cluster has 1 to %d nodes, not %d", lab.MaxNodes, nodes)
	}
	s := settings{lab.Options{Nodes: nodes, LogLevel: "error", Logs: io.Discard}}
	for _, option := range options {
		option(&s)
	}
	l, err := lab.Open(context.Background(), s.Options)
	if err != nil {
		return nil, fmt.Errorf("sluicetest: %w", err)
	}
	return &Cluster{l}, nil
}

// Addr returns the host:port of a node's client port. It stays the same across restarts.
func (c *Cluster) Addr(i int) string { return c.lab.Nodes()[i].Addr }

// URL returns the same as a redis:// URL.
func (c *Cluster) URL(i int) string { return c.lab.Nodes()[i].URL }

// Flush empties every node, as FLUSHALL does. It fails while a member is out of reach.
func (c *Cluster) Flush() error { return c.lab.Flush(context.Background()) }

// Unflush brings back what the last flush deleted, and keeps the writes made since. It needs WithFlushRetention.
func (c *Cluster) Unflush() error { return c.lab.Unflush(context.Background()) }

// SaveFixture keeps the data as it is now under a name, in place of any fixture that had the name.
func (c *Cluster) SaveFixture(name string) error {
	return c.lab.SaveFixture(context.Background(), name)
}

// LoadFixture resets every node to a fixture. Like Flush, it fails while a member is out of reach.
func (c *Cluster) LoadFixture(name string) error {
	return c.lab.LoadFixture(context.Background(), name)
}

// Sync returns once every member has all that any had at the call. It fails in a
// partition, and after a minute if a node with a disk is stopped.
func (c *Cluster) Sync() error { return c.lab.Sync(context.Background()) }

// Mode is what the commands of one database wait for.
type Mode string

// The modes. Every database begins as Ordered.
const (
	Ordered Mode = admin.ModeOrdered // a write shows on its whole site once it is answered, and a lock or a pop has one winner
	Strict  Mode = admin.ModeStrict  // every command is linearizable
	Local   Mode = admin.ModeLocal   // nothing waits for another node
)

// SetMode changes the mode of a database on every node.
func (c *Cluster) SetMode(db int, mode Mode) error {
	return c.lab.SetMode(context.Background(), db, string(mode))
}

// Modes returns the mode of each database, or nil if no node is running.
func (c *Cluster) Modes() (modes []Mode) {
	for _, mode := range c.lab.Modes() {
		modes = append(modes, Mode(mode))
	}
	return modes
}

// Site returns the name of a node's site, which is empty without WithSites.
func (c *Cluster) Site(i int) string { return c.lab.Nodes()[i].Site }

// Decider returns the node that decides what must have one winner, or -1 during an election.
// One that has just been cut off goes on believing so for up to a second.
func (c *Cluster) Decider() int {
	return slices.IndexFunc(c.lab.Nodes(), func(n lab.Node) bool { return n.Decider })
}

// Partition cuts these nodes off from the rest. They still reach each other, and clients
// reach every node. Another call makes another side.
func (c *Cluster) Partition(nodes ...int) { c.lab.Partition(nodes...) }

// Heal ends all partitions. If no node is stopped, it waits until they all see each other and have a leader.
func (c *Cluster) Heal() error { return c.lab.Heal(context.Background()) }

// StopNode stops a node cleanly. A memory-only node hands its writes to a peer, and leaves the cluster.
// A partition can keep it from both, so then at most one may stop, of at least three. WithDir lifts that limit.
func (c *Cluster) StopNode(i int) error { return c.lab.Stop(i) }

// StartNode starts a stopped node again. Call Sync to wait until it has caught up.
func (c *Cluster) StartNode(i int) error { return c.lab.Start(context.Background(), i) }

// Close stops every node.
func (c *Cluster) Close() error { return c.lab.Close() }
