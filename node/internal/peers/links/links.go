// Package links runs replication's state machines on real goroutines, clocks and
// connections. Each node dials every peer, and on that connection it is the
// receiver. The package may import cluster, raftfsm, storage, crdt and the packages under internal.
package links

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

const (
	streamKind   = "replicate"
	handoverKind = "handover"

	// MaxHeartbeat keeps a quiet connection well inside silence, whatever --heartbeat-time is.
	MaxHeartbeat = 2 * time.Second
	// A connection on which nothing moves for this long is given up.
	silence = 8 * time.Second
)

// Links is all of a node's replication.
type Links struct {
	cluster   *cluster.Cluster
	replica   *replication.Replica
	connected func(raftfsm.Member)

	ctx        context.Context
	cancel     context.CancelFunc
	running    sync.WaitGroup
	tick       concurrent.Signal
	merges     chan *storage.DB
	receiver   sharedReceiver
	mergeStall atomic.Pointer[error] // why the transfer cannot be applied

	mu       sync.Mutex                          // never held while the Receiver is waited for
	outboxes map[string]chan replication.Message // by peer, while connected
	redial   map[string]concurrent.Signal        // by peer
	asks     map[string]concurrent.Signal        // by peer; each wakes its Sender
}

// New registers replication with a cluster that has yet to start. connected is
// called whenever a peer starts to serve this node.
func New(c *cluster.Cluster, replica *replication.Replica, connected func(raftfsm.Member)) *Links {
	l := &Links{
		cluster: c, replica: replica, connected: connected,
		tick: concurrent.NewSignal(), merges: make(chan *storage.DB, 1),
		outboxes: map[string]chan replication.Message{}, redial: map[string]concurrent.Signal{}, asks: map[string]concurrent.Signal{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.receiver.receiver = replica.NewReceiver(l.send)
	c.HandleStream(streamKind, l.serveMember)
	c.HandleStream(handoverKind, l.takeHandover)
	return l
}

// Start begins to follow the cluster's members.
func (l *Links) Start() {
	l.running.Go(l.followMembers)
	l.running.Go(l.followSite)
	l.running.Go(l.keepTime)
	l.running.Go(l.applyTransfers)
}

// Close ends every connection, and returns when the goroutines that Start began have gone.
func (l *Links) Close() {
	l.cancel()
	l.running.Wait()
}

// Hurry asks every peer for its vector soon, so that what is missing is fetched sooner. It never waits.
func (l *Links) Hurry() {
	l.receiver.hurry.Store(true)
	l.tick.Raise()
}

// Lag is replication.Lags.Of, as of the last tick. It never waits.
func (l *Links) Lag(id string, fresh crdt.Vector) time.Duration {
	lags := l.receiver.lags.Load()
	if lags == nil || lags.DB != l.replica.Store.DB() {
		return 0
	}
	return lags.Of(time.Now(), id, fresh)
}

// Connected is the number of peers that this node is receiving from.
func (l *Links) Connected() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.outboxes)
}

// Stall returns why peers' writes cannot be applied, if they cannot. It never waits.
func (l *Links) Stall() error {
	if stall := cmp.Or(l.mergeStall.Load(), l.receiver.stall.Load()); stall != nil {
		return *stall
	}
	return nil
}

// sleep waits for d or for wake, and returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-wake:
	case <-time.After(d):
	}
	return true
}

// followMembers keeps one puller for each peer while this node may hold data.
func (l *Links) followMembers() {
	pullers := map[string]context.CancelFunc{}
	var handOver context.CancelFunc
	for {
		view := l.cluster.View()
		wanted := map[string]bool{}
		for _, m := range view.Peers {
			wanted[m.ID] = view.Refusal == nil
			if wanted[m.ID] && pullers[m.ID] == nil {
				pullers[m.ID] = l.spawn(func(ctx context.Context) { l.follow(ctx, m) })
			}
		}
		for id, stop := range pullers {
			if !wanted[id] {
				stop()
				delete(pullers, id)
			}
		}
		if view.Removed && handOver == nil {
			handOver = l.spawn(l.handOver)
		} else if !view.Removed && handOver != nil {
			handOver()
			handOver = nil
		}
		select {
		case <-view.Changed:
		case <-l.ctx.Done():
			return
		}
	}
}

// spawn runs job until Close. The result stops it sooner, and waits for it.
func (l *Links) spawn(job func(context.Context)) context.CancelFunc {
	ctx, cancel := context.WithCancel(l.ctx)
	done := make(chan struct{})
	l.running.Go(func() { defer close(done); job(ctx) })
	return func() { cancel(); <-done }
}
