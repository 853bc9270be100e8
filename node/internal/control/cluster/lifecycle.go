package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

// lifecycle moves the node into and out of clusters, and runs a Raft server for
// exactly as long as the node is a member of one.
type lifecycle struct {
	network *network
	steward *steward
	gate    *gate
	seeds   *seeds
	folder  *folder
	log     *slog.Logger
	wake    concurrent.Signal

	electionTime time.Duration
	observer     consensus.Observer

	rejoin atomic.Bool                        // --rejoin was given, and may still be needed
	offer  atomic.Pointer[transport.Identity] // a node whose cluster this one should move to

	mu     sync.Mutex // one transition at a time
	closed bool
}

func (l *lifecycle) now() *standing { return l.network.ledger.now.Load() }

// start resumes the recorded cluster, or founds one if no seed could object.
func (l *lifecycle) start() error {
	now, dir := l.now(), l.network.ledger.dir
	switch {
	case now.removed() || now.leftBehind():
		return l.step(l.network.ctx)
	case !now.joined() && now.Target == "" && len(l.seeds.others()) == 0:
		return l.found()
	case !now.joined():
		return nil
	}
	store, err := consensus.Open(now.raftPath(dir))
	if err != nil {
		return unreadable(dir, err)
	}
	now.sweep(dir)
	l.network.ledger.settle()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.startRaft(store)
}

func (l *lifecycle) found() error {
	data := l.network.ledger.data
	state := raftfsm.Founded(NewID(), l.now().Self, data.Epoch()).AtLevel(max(l.gate.limit(), lowestLevelFor(data)))
	if err := l.enter(state, true); err != nil {
		return err
	}
	l.log.Info("founded a cluster", "cluster", state.ClusterID)
	return nil
}

// enter makes the node a member of the cluster of state, which it founds or has
// been admitted to.
func (l *lifecycle) enter(state raftfsm.State, founding bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errors.New("the node is stopping")
	}
	ledger := l.network.ledger
	if err := ledger.data.RaiseLevel(state.Level()); err != nil {
		return err
	}
	rec, store, err := prepare(ledger.dir, l.now().Self, state, founding)
	if err != nil {
		return err
	}
	ledger.entering.Store(true)
	defer ledger.entering.Store(false)
	// From here on the old server's entries are another cluster's, and ignored.
	if ok, err := ledger.replace(rec, false); err != nil || !ok {
		if err == nil {
			err = errors.New("this node holds keys of a later epoch than the cluster's")
		}
		return errors.Join(err, store.Close())
	}
	l.rejoin.Store(false)
	l.offer.Store(nil)
	err = l.stopRaft()
	rec.sweep(ledger.dir)
	return errors.Join(err, l.startRaft(store))
}

// prepare makes the Raft store for a cluster, and the record that names it.
func prepare(dir string, self raftfsm.Member, state raftfsm.State, founding bool) (record, *consensus.Store, error) {
	rec := record{Self: self, State: state, Epoch: state.Epoch, Beginning: state.Beginning}
	store, err := consensus.Create(rec.raftPath(dir))
	if err != nil || !founding {
		return rec, store, err
	}
	rec.State, err = store.Found(state)
	if err != nil {
		return rec, nil, errors.Join(err, store.Close())
	}
	return rec, store, nil
}

// step acts on a removal, a recovery, a halt, the offer of another cluster, or a Raft server that failed.
func (l *lifecycle) step(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, offer := l.now(), l.offer.Swap(nil)
	switch {
	case !now.joined():
		return nil
	case now.halt != nil:
		return l.stopRaft()
	case now.leftBehind() && l.rejoin.Load():
		return l.depart(now.Target, slices.Concat(now.Contacts, l.addresses(now)), nil)
	case now.removed() && l.rejoin.Load():
		return l.depart(now.State.ClusterID, l.addresses(now), nil)
	case now.removed() || now.leftBehind():
		return l.stopRaft()
	case offer != nil:
		// Nobody may be admitted between the look and the leap.
		if l.steward.turn.take(ctx) {
			defer l.steward.turn.release()
			if l.yields() {
				return l.depart(offer.Cluster, []string{offer.Member.Addr}, &offer.Epoch)
			}
		}
	}
	l.folder.tend(l.startRaft)
	return nil
}

// depart leaves the cluster for target, under a new id: Raft must never see an
// old id with an empty log. The data is kept, unless emptyIn names an epoch;
// then the node goes only if it holds no keys.
func (l *lifecycle) depart(target string, contacts []string, emptyIn *uint64) error {
	ledger, before := l.network.ledger, l.now()
	rec := record{Self: before.Self, Target: target, Contacts: contacts}
	rec.Self.ID = NewID()
	if emptyIn != nil {
		rec.Epoch = *emptyIn
	}
	if ok, err := ledger.replace(rec, emptyIn != nil); err != nil || !ok {
		return err
	}
	l.log.Info("left the cluster to join anew", "left", before.State.ClusterID, "joining", target)
	defer rec.sweep(ledger.dir)
	return l.stopRaft()
}

func (l *lifecycle) addresses(now *standing) []string {
	var addrs []string
	for _, m := range now.State.Others(now.Self.ID) {
		addrs = append(addrs, l.network.book.addr(m))
	}
	return addrs
}

// confirm spends --rejoin on a node that turns out to be a member of a working
// cluster, so that a later removal sticks.
func (l *lifecycle) confirm() {
	if l.now().active() {
		l.rejoin.Store(false)
	}
}

func (l *lifecycle) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return l.stopRaft()
}

func (l *lifecycle) startRaft(store *consensus.Store) error {
	if err := l.folder.hold(); err != nil {
		return errors.Join(err, store.Close())
	}
	ledger := l.network.ledger
	raft, err := consensus.Start(consensus.Config{
		ID: l.now().Self.ID, Log: l.log, Dial: l.dialRaft, Applied: ledger.adopt,
		ElectionTimeout: l.electionTime, Observer: l.observer,
		Halted: func(err error) {
			ledger.halt(health.CannotApply{Entry: err.Error()})
		},
	}, store)
	if err == nil {
		l.network.raft.Store(raft)
	}
	return err
}

// stopRaft ends the node's use of its Raft file.
func (l *lifecycle) stopRaft() error {
	l.folder.release()
	if raft := l.network.raft.Swap(nil); raft != nil {
		return raft.Close()
	}
	return nil
}

func (l *lifecycle) dialRaft(ctx context.Context, id string) (net.Conn, error) {
	m, ok := l.now().State.Member(id)
	if !ok {
		return nil, fmt.Errorf("%s is not a member", id)
	}
	return l.network.dial(ctx, m, kindRaft)
}
