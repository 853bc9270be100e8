package replicas

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	sweepEvery = 500 * time.Millisecond
	// A pass works for this long at a time, and then rests for sweepRest times as long.
	sweepSlice = 5 * time.Millisecond
	sweepRest  = 3
	// Status names who holds back a sweep that has been due for this long.
	sweepPatience = 3 * time.Second
)

// sweeper removes expired keys, once no write that would have kept them alive can
// still arrive, and the baselines that deleted counters leave, once no increment can.
type sweeper struct {
	stopSweeps context.CancelFunc
	sweeping   sync.WaitGroup
	dueSince   atomic.Pointer[time.Time] // nil while there is nothing to sweep
}

// Start begins to sweep in the background.
func (r *Replicas) Start() {
	var ctx context.Context
	ctx, r.stopSweeps = context.WithCancel(context.Background())
	r.sweeping.Go(func() {
		for concurrent.Sleep(ctx, sweepEvery) {
			if !r.store.DB().SweepDue() {
				r.dueSince.Store(nil)
				continue
			}
			r.dueSince.CompareAndSwap(nil, new(time.Now()))
			if h, ok := r.horizon(ctx); ok {
				_ = r.sweep(ctx, h) // the next pass tries again, and writes report their own failures
			}
		}
	})
}

// SweepAwaits names the members whose missing reports hold the sweep back. Any
// member can tell, which matters when the one that sweeps is the one that is down.
func (r *Replicas) SweepAwaits(reports []Answer[Report]) (names []string) {
	if since := r.dueSince.Load(); since == nil || time.Since(*since) < sweepPatience || r.cluster.View().ReadOnly != nil {
		return nil
	}
	for _, a := range reports {
		if a.Err != nil {
			names = append(names, a.Member.Name)
		}
	}
	return names
}

// horizon returns false unless every member answers. It
// needs them all anyway, so only the one with the lowest id sweeps.
func (r *Replicas) horizon(ctx context.Context) (h storage.Horizon, ok bool) {
	view := r.cluster.View()
	if view.Refusal != nil || view.ReadOnly != nil || slices.ContainsFunc(view.Peers, func(m raftfsm.Member) bool { return m.ID < view.Self.ID }) {
		return h, false
	}
	reports := r.Reports(ctx)
	all := union(reports)
	h = storage.Horizon{Epoch: all.Epoch, Stable: all.Vector, Known: all.Vector, Time: crdt.TimeOf(time.Now())}
	for _, a := range reports {
		if a.Err != nil || a.Reply.Epoch != h.Epoch || len(reports) != len(view.Peers)+1 || namesStranger(a.Reply, members(view)) {
			return h, false
		}
		h.Stable, h.Time = h.Stable.Meet(a.Reply.Vector), min(h.Time, a.Reply.Clock)
	}
	_, err := r.await(ctx, view.Self, all)
	return h, err == nil
}

func (r *Replicas) sweep(ctx context.Context, h storage.Horizon) (err error) {
	session := r.store.NewSession()
	for cursor, began := uint64(0), time.Now(); ; {
		cursor, err = session.Sweep(cursor, h)
		if err = errors.Join(err, session.Commit(), ctx.Err()); err != nil || cursor == 0 {
			return err
		}
		if worked := time.Since(began); worked > sweepSlice {
			concurrent.Sleep(ctx, min(sweepRest*worked, sweepEvery))
			began = time.Now()
		}
	}
}
