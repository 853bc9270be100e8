package replicas

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	sweepEvery = 500 * time.Millisecond
	// A pass reads whole keyspaces, so it is followed by this many times its length in rest.
	sweepRest = 9
)

// sweeper removes the baselines that deleted counters leave, once no increment
// that raced with the delete can still arrive.
type sweeper struct {
	stopSweeps context.CancelFunc
	sweeping   sync.WaitGroup
}

// Start begins to sweep in the background.
func (r *Replicas) Start() {
	var ctx context.Context
	ctx, r.stopSweeps = context.WithCancel(context.Background())
	r.sweeping.Go(func() {
		for rest := sweepEvery; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(rest):
			}
			rest = sweepEvery
			if h, ok := r.horizon(ctx); ok {
				began := time.Now()
				_ = r.sweep(ctx, h) // the next pass tries again, and writes report their own failures
				rest += sweepRest * time.Since(began)
			}
		}
	})
}

// horizon returns false unless a sweep is due here and every member answers. It
// needs them all anyway, so only the one with the lowest id sweeps.
func (r *Replicas) horizon(ctx context.Context) (h storage.Horizon, ok bool) {
	view := r.cluster.View()
	if view.Refusal != nil || view.ReadOnly != nil || slices.ContainsFunc(view.Peers, func(m raftfsm.Member) bool { return m.ID < view.Self.ID }) ||
		len(r.store.DB().Unswept()) == 0 {
		return h, false
	}
	reports := r.Reports(ctx)
	all := union(reports)
	h = storage.Horizon{Epoch: all.Epoch, Stable: all.Vector, Known: all.Vector}
	for _, a := range reports {
		if a.Err != nil || a.Reply.Epoch != h.Epoch || len(reports) != len(view.Peers)+1 || namesStranger(a.Reply, members(view)) {
			return h, false
		}
		h.Stable = h.Stable.Meet(a.Reply.Vector)
	}
	_, err := r.await(ctx, view.Self, all)
	return h, err == nil
}

func (r *Replicas) sweep(ctx context.Context, h storage.Horizon) (err error) {
	session := r.store.NewSession()
	for _, space := range r.store.DB().Unswept() {
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			cursor, err = session.Sweep(space, cursor, h)
			if err = errors.Join(err, session.Commit(), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}
