// Package bus carries between the members what is not data: who has subscribed to what, who waits
// for which key, and published messages. Nothing here is stored or sent twice.
//
// Each pair of members shares one connection. A node's subscriptions and waiters are its notes, of which a
// peer has a copy for as long as that connection lasts. So a member that has gone takes its notes with it.
// The package may import cluster, pipe, pubsub, waiting, raftfsm, crdt and the packages under internal.
package bus

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/peers/pipe"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/node/internal/waiting"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	streamKind  = "bus"
	dialTimeout = 3 * time.Second
	lastRedial  = 250 * time.Millisecond
)

// Config is what a Bus is made from. Every field is required.
type Config struct {
	Cluster *cluster.Cluster
	Hub     *pubsub.Hub
	Lines   *waiting.Lines
	Log     *slog.Logger
	// Patience is how long a client waits for a peer.
	Patience time.Duration
	// Applied returns the writes that this node has. Cover waits, up to a limit, until it has some more.
	Applied func() crdt.Frontier
	Cover   func(ctx context.Context, need crdt.Frontier, limit time.Duration) bool
}

// Bus is one node's end of it. It is the Peers of that node's Hub and Lines.
type Bus struct {
	Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	congested atomic.Bool
	dropped   atomic.Int64

	mu      sync.Mutex
	notes   map[note]uint64 // this node's
	version uint64          // rises with each change of a subscription
	heard   chan struct{}   // closed when a peer next confirms one
	peers   map[string]*peer
}

// peer is another member. Its fields are under Bus.mu.
type peer struct {
	id        string
	ctx       context.Context // ends when it is no longer a member
	cancel    context.CancelFunc
	pipe      *pipe.Pipe // nil while there is no connection
	confirmed uint64     // the version of the notes that it has
	late      bool       // it has missed a wait, and has not confirmed anything since
	stalled   bool       // it has kept a publisher waiting in vain, and has not caught up since
	serving   sync.Mutex // held for the life of one connection, so that the notes of two cannot mix
}

// New registers a Bus with a cluster that has yet to start.
func New(config Config) *Bus {
	b := &Bus{Config: config, notes: map[note]uint64{}, heard: make(chan struct{}), peers: map[string]*peer{}}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.Hub.Connect(b)
	b.Lines.Connect(b)
	b.Cluster.HandleStream(streamKind, func(from raftfsm.Member, conn net.Conn) {
		if p := b.peer(from.ID); p != nil {
			b.serve(p, conn)
		}
	})
	return b
}

// Start begins to keep a connection to each peer.
func (b *Bus) Start() {
	b.running.Go(func() {
		for b.ctx.Err() == nil {
			view := b.Cluster.View()
			_, newer := b.Cluster.Control()
			b.follow(view)
			select {
			case <-view.Changed:
			case <-newer: // the level may have risen
			case <-b.ctx.Done():
			}
		}
	})
}

// Close returns when the goroutines that Start began have gone.
func (b *Bus) Close() {
	b.cancel()
	b.running.Wait()
}

// Dropped returns how many messages this node has not passed on, or not delivered, since it started.
func (b *Bus) Dropped() int64 { return b.dropped.Load() }

func (b *Bus) peer(id string) *peer {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.peers[id]
}

func (b *Bus) follow(view *cluster.View) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, p := range b.peers {
		if !slices.ContainsFunc(view.Peers, func(m raftfsm.Member) bool { return m.ID == id }) {
			p.cancel()
			delete(b.peers, id)
		}
	}
	for _, m := range view.Peers {
		if b.peers[m.ID] == nil && b.Cluster.Level() >= raftfsm.Level2 {
			p := &peer{id: m.ID}
			p.ctx, p.cancel = context.WithCancel(b.ctx)
			b.peers[m.ID] = p
			b.running.Go(func() { b.keepDialling(p, m) })
		}
	}
}

// keepDialling leaves that to the peer if its id is the lower. A node that rejoins gets another, so it looks each time.
func (b *Bus) keepDialling(p *peer, m raftfsm.Member) {
	for pause := time.Duration(0); concurrent.Sleep(p.ctx, pause); pause = min(max(2*pause, 5*time.Millisecond), lastRedial) {
		if b.Cluster.View().Self.ID > m.ID {
			continue
		}
		dialling, stop := context.WithTimeout(p.ctx, dialTimeout)
		conn, err := b.Cluster.DialStream(dialling, m, streamKind)
		stop()
		if err == nil {
			b.serve(p, conn)
		}
	}
}

// serve returns when a connection has ended. It takes the place of any earlier one.
func (b *Bus) serve(p *peer, conn net.Conn) {
	b.mu.Lock()
	if p.pipe != nil {
		p.pipe.Close()
	}
	b.mu.Unlock()
	p.serving.Lock()
	defer p.serving.Unlock()

	in := newInbox(b, p, pipe.New(conn))
	b.attach(p, in.pipe)
	in.run()
	b.mu.Lock()
	defer b.mu.Unlock()
	p.pipe = nil
}

func (b *Bus) attach(p *peer, to *pipe.Pipe) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p.pipe, p.confirmed, p.stalled = to, 0, false
	for n, count := range b.notes {
		to.Send(n.withCount(count))
	}
	to.Send(numbered(sendsAsk, b.version))
}
