package replicas

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodUses = "data.uses"

	// Each member tells the others this often which keys its clients have used, and looks for an excess.
	evictEvery  = 100 * time.Millisecond
	usesTimeout = time.Second
	// A member leaves an excess alone for this long for each member with a lower id, which may be evicting it already.
	evictTurn      = 300 * time.Millisecond
	collectTimeout = time.Second
	// maxEvictedNews bounds the bytes of the notifications that wait to be published. Later ones are dropped.
	maxEvictedNews = 16 << 20
)

// Evictor is the cluster's side of eviction. It says whether the members agree to it, lets each know which keys
// the others' clients use, evicts the excess that no writer has, and publishes the notifications.
type Evictor struct {
	cluster *cluster.Cluster
	store   *storage.Store
	hub     *pubsub.Hub
	syncAll func(context.Context) error
	stop    func()

	mu      sync.Mutex
	news    pubsub.Batch
	hasNews concurrent.Signal
}

// NewEvictor registers the calls with a cluster that has yet to start. Keyspace notifications go to a Hub.
func (r *Replicas) NewEvictor(hub *pubsub.Hub) *Evictor {
	e := &Evictor{cluster: r.cluster, store: r.store, hub: hub, syncAll: r.Sync, stop: func() {}, hasNews: concurrent.NewSignal()}
	r.store.AllowEvictions(storage.Evictions{Databases: e.databases, Evicted: e.noteEvicted})
	cluster.Handle(r.cluster, methodUses, func(_ context.Context, _ raftfsm.Member, uses []byte) (none, error) {
		return none{}, r.store.DB().AddUses(uses)
	})
	return e
}

// Start begins the background work, if this node has a policy that evicts.
func (e *Evictor) Start() {
	if e.cluster.View().Self.Policy == "" {
		return
	}
	e.stop = concurrent.Start(func(ctx context.Context) {
		concurrent.All(func() { e.shareUses(ctx) }, func() { e.evictExcess(ctx) }, func() { e.announce(ctx) })
	})
}

// Close ends that work.
func (e *Evictor) Close() { e.stop() }

// databases returns those from which keys may be evicted. An eviction deletes a key on every member, so every
// member must have asked for it. A strict database promises that only the decider changes it.
func (e *Evictor) databases() (allowed uint16) {
	view := e.cluster.View()
	differs := slices.ContainsFunc(view.Peers, func(m raftfsm.Member) bool { return m.Policy != view.Self.Policy })
	if differs || view.Refusal != nil || view.ReadOnly != nil {
		return 0
	}
	for db, mode := range &view.Modes {
		if mode != raftfsm.Strict {
			allowed |= 1 << db
		}
	}
	return allowed
}

// shareUses waits for no peer, so that one which is away delays no other. What a peer misses is not sent again.
func (e *Evictor) shareUses(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	for more := true; more; more = concurrent.Sleep(ctx, evictEvery) {
		to := slices.DeleteFunc(slices.Clone(e.cluster.View().Peers), func(m raftfsm.Member) bool { return m.Policy == "" })
		if uses := e.store.DB().TakeUses(len(to) > 0); len(uses) > 0 {
			sending.Go(func() { cluster.Poll[[]byte, none](ctx, e.cluster, to, usesTimeout, methodUses, uses) })
		}
	}
}

func (e *Evictor) evictExcess(ctx context.Context) {
	for within := time.Now(); concurrent.Sleep(ctx, evictEvery); {
		if !e.store.DB().HasExcess() {
			within = time.Now()
			continue
		}
		if time.Since(within) < e.turn() {
			continue
		}
		e.collectEvictions(ctx)
		session := e.store.NewSession()
		for more := true; more; {
			began := time.Now()
			left, err := session.EvictExcess()
			// After a failure the next round tries again, and writes report their own.
			more = errors.Join(err, session.Commit()) == nil && left && concurrent.Sleep(ctx, min(time.Since(began), evictEvery))
		}
	}
}

// collectEvictions gets the deletes that the peers have made for the same excess, as both sides do after a partition.
// A peer evicts as it takes in this node's writes, so that takes two rounds. It goes without them if a member is away.
func (e *Evictor) collectEvictions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	if e.syncAll(ctx) == nil {
		_ = e.syncAll(ctx)
	}
}

// turn is how long an excess must have lasted before this node evicts it.
func (e *Evictor) turn() (wait time.Duration) {
	view := e.cluster.View()
	for _, m := range view.Peers {
		if m.ID < view.Self.ID {
			wait += evictTurn
		}
	}
	return wait
}

func (e *Evictor) noteEvicted(id crdt.KeyID, expiredAt int64) {
	events, event := pubsub.Events(e.cluster.View().Events), pubsub.Eviction
	if expiredAt != 0 {
		event = pubsub.Expiry
	}
	if events&event.Class == 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.news) < maxEvictedNews {
		e.news = events.Notify(e.news, event, id.Space.DB(), id.Name, uint64(expiredAt))
		e.hasNews.Raise()
	}
}

func (e *Evictor) announce(ctx context.Context) {
	for {
		select {
		case <-e.hasNews:
		case <-ctx.Done():
			return
		}
		e.mu.Lock()
		news := e.news
		e.news = nil
		e.mu.Unlock()
		if db := e.store.DB(); len(news) > 0 && db.Commit() == nil {
			e.hub.Publish(news, db.Frontier)
		}
	}
}
