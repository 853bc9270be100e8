// Package ordering makes the members behave as one Redis. It runs package decision's state machines and
// replication.Rounds on real goroutines, clocks and connections, and is the engine's Peers.
// It may import cluster, replicas, engine, admin, decision, replication, raftfsm, storage, crdt and the packages under internal.
package ordering

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/peers/pipe"
	"github.com/sluicedb/sluice/node/internal/peers/replicas"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// Config is what an Ordering is made from. Every field is required.
type Config struct {
	Cluster  *cluster.Cluster
	Store    *storage.Store
	Replicas *replicas.Replicas
	Rounds   *replication.Rounds
	Commands *engine.Table
	Node     engine.Node
	Log      *slog.Logger
	// Patience is how long a command waits for there to be a decider.
	Patience time.Duration
	// Hurry makes replication look for missing frames now.
	Hurry func()
	// Refusal returns why the node answers no data commands now, and Stall why it cannot apply its peers' writes.
	Refusal, Stall func() error
}

// Ordering is one node's part in that.
type Ordering struct {
	Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	judge    engine.Judge
	docket   *decision.Docket
	seat     seat
	turns    decision.Turns
	reserver reserver
	counts   counts

	mu       sync.Mutex
	caller   *decision.Caller
	link     *pipe.Pipe // to the decider, unless that is this node or out of reach
	linkTo   string
	termNews concurrent.Signal // for keepLink
}

// Counts is how a node's commands have fared since it started.
type Counts struct {
	Decided, Refused, Unconfirmed int64 // questions to the decider; a pipeline may share one
	LateWaits                     int64 // waits for the site that ran out
}

type counts struct{ decided, refused, unconfirmed, lateWaits atomic.Int64 }

// New registers an Ordering with a cluster that has yet to start.
func New(config Config) *Ordering {
	o := &Ordering{Config: config, docket: decision.NewDocket(decision.Lead), termNews: concurrent.NewSignal()}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	o.caller = decision.NewCaller(max(rand.Uint64(), 1), config.Patience, o.send)
	o.judge = config.Commands.NewJudge(o.ctx, config.Node)
	o.seat.init(o)
	o.reserver.init(o)
	o.Cluster.SetOrdering(observer{o})
	o.Cluster.HandleStream(streamKind, o.seat.serve)
	cluster.Handle(o.Cluster, methodTurn, o.yieldTurn)
	return o
}

// Start begins to apply decisions, and to make them while this node leads.
func (o *Ordering) Start() {
	o.running.Go(o.seat.run)
	o.running.Go(o.keepLink)
}

// Close returns when the goroutines that Start began have gone.
func (o *Ordering) Close() {
	o.cancel()
	o.running.Wait()
}

// Counts returns the figures so far.
func (o *Ordering) Counts() Counts {
	c := &o.counts
	return Counts{c.decided.Load(), c.refused.Load(), c.unconfirmed.Load(), c.lateWaits.Load()}
}

// Peers returns nil if every command can run as on a lone node.
func (o *Ordering) Peers() engine.Peers {
	view := o.Cluster.View()
	if !slices.ContainsFunc(view.Modes[:], func(m raftfsm.Mode) bool { return m != raftfsm.Local }) {
		return nil
	}
	// A node whose last peer has just gone first applies the decisions that were made with it.
	if len(view.Peers) == 0 && o.docket.Empty() {
		return nil
	}
	return o
}

// Modes implements engine.Peers.
func (o *Ordering) Modes() *[crdt.Databases]raftfsm.Mode { return &o.Cluster.View().Modes }

// Cover returns true once this node has applied what a frontier covers, or false after a limit.
func (o *Ordering) Cover(ctx context.Context, need crdt.Frontier, limit time.Duration) bool {
	var timer *time.Timer
	for deadline, pause := time.Now().Add(limit), 5*time.Millisecond; ; {
		db := o.Store.DB()
		need = db.Lift(need)
		missing := db.Missing(need.Vector)
		if db.Epoch() > need.Epoch || db.Epoch() == need.Epoch && missing == nil {
			return true
		}
		if timer == nil {
			timer = time.NewTimer(min(pause, limit))
		}
		select {
		case <-missing:
		case <-db.Replaced():
			if o.Store.DB() == db {
				return false
			}
		case <-ctx.Done():
			return false
		case <-timer.C:
			if !time.Now().Before(deadline) {
				return false
			}
			o.Hurry()
			pause *= 4
			timer.Reset(min(pause, time.Until(deadline)))
		}
	}
}

// observer is the Ordering as the control plane sees it.
type observer struct{ o *Ordering }

func (v observer) Elected() { v.o.seat.wake.Raise() }

func (v observer) Skipped() []string { return v.o.Rounds.Skipped() }

func (v observer) Follow(after raftfsm.Decisions, batch *raftfsm.Batch) {
	o, now := v.o, time.Now()
	o.docket.Follow(after, batch)
	if batch == nil || len(batch.Frame) > 0 {
		o.seat.wake.Raise()
	}
	o.withCaller(func(c *decision.Caller) { c.Follow(now, after, batch) })
	if batch == nil {
		o.termNews.Raise()
	}
}

func (v observer) Jump(to raftfsm.Decisions) {
	v.o.withCaller((*decision.Caller).Skipped)
	v.Follow(to, nil)
}

var errNoMajorityHolds = errors.New("no majority of the voters has applied the decisions that Raft's log would lose")

// Secure lets the log go once a majority of the voters has the frames in its data, safe from a power loss. This
// node's own data would not do: a follower that is sent the snapshot gives up its log for it.
func (v observer) Secure(last raftfsm.Decided, voters []string) error {
	o, need := v.o, decision.Frontier(last)
	if db := o.Store.DB(); last == (raftfsm.Decided{}) || db.Lift(need).Epoch < db.Epoch() {
		return nil
	}
	answers := make(chan error, len(voters))
	for _, id := range voters {
		go func() { answers <- o.secure(id, need) }()
	}
	holders := 0
	for range voters {
		if <-answers == nil {
			holders++
		}
		if holders > len(voters)/2 {
			return nil
		}
	}
	return errNoMajorityHolds
}

// secure has a member, which may be this one, apply some writes and sync its log. Callers let it run
// on after a majority has answered, since to end it would cost the connection.
func (o *Ordering) secure(id string, need crdt.Frontier) error {
	member, found := o.member(id)
	if !found {
		return fmt.Errorf("%s is not a member", id)
	}
	ctx, cancel := context.WithTimeout(o.ctx, o.Patience)
	defer cancel()
	return o.Replicas.Secure(ctx, member, need)
}

// member finds a member, which may be this one.
func (o *Ordering) member(id string) (m raftfsm.Member, found bool) {
	view := o.Cluster.View()
	if i := slices.IndexFunc(view.Peers, func(m raftfsm.Member) bool { return m.ID == id }); i >= 0 {
		return view.Peers[i], true
	}
	return view.Self, view.Self.ID == id
}
