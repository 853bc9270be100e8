package replicas

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	sweepEvery = 500 * time.Millisecond
	// A pass works for this long at a time, and then rests for sweepRest times as long.
	sweepSlice = 5 * time.Millisecond
	sweepRest  = 3
	// A pass that takes longer than this is behind.
	sweepLag = time.Second
	// It then holds writers back for at most this long at a time.
	maxWriterHold = 50 * time.Millisecond
	// A node that is short of room waits only this long for a member's report.
	pressedReportTimeout = 250 * time.Millisecond
	// Status names who holds back a sweep that has been due for this long.
	sweepPatience = 3 * time.Second
	warnEvery     = 10 * time.Minute
)

// sweeper removes expired keys, once no write that would have kept them alive can
// still arrive, and the baselines that deleted counters leave, once no increment can.
//
// Expired keys must never be the cause of a refused write. So a node that is short of room
// waits for no absent member, and a sweep that writers outrun makes them wait for it. The baselines that guard
// an absent member's increments go last, once the node has no room at all.
type sweeper struct {
	demand     *storage.SweepDemand
	stopSweeps func()
	hub        *pubsub.Hub
	log        *slog.Logger
	warned     time.Time                 // by mustFreeAll; only its goroutine uses this
	dueSince   atomic.Pointer[time.Time] // nil while there is nothing to sweep
	behind     atomic.Bool               // the other members should sweep too
	ceiling    int64                     // the perishable keys when it fell behind, or zero; only its goroutine uses this
}

// Start begins to sweep in the background. The keyspace notifications of expired keys go to a Hub.
func (r *Replicas) Start(hub *pubsub.Hub, log *slog.Logger) {
	r.hub, r.log = hub, log
	r.stopSweeps = concurrent.Start(r.keepSweeping)
}

func (r *Replicas) keepSweeping(ctx context.Context) {
	for pause := sweepEvery; ctx.Err() == nil; r.demand.Swept() {
		select {
		case <-time.After(pause):
		case <-r.demand.Wanted:
			concurrent.Sleep(ctx, time.Millisecond) // keys expire by the millisecond, so a sooner pass would find no more
		case <-ctx.Done():
		}
		pause = sweepEvery
		if !r.behind.Load() {
			r.ceiling = 0
		}
		if !r.store.DB().SweepDue() {
			r.dueSince.Store(nil)
			r.behind.Store(false)
			continue
		}
		r.dueSince.CompareAndSwap(nil, new(time.Now()))
		began := time.Now()
		h, ok := r.horizon(ctx)
		if ok {
			_ = r.sweep(ctx, h) // the next pass tries again, and writes report their own failures
		}
		r.behind.Store(ok && time.Since(began) > sweepLag)
		if r.behind.Load() {
			pause = 0
		}
	}
}

// SweepAwaits names the members whose missing reports hold the sweep back. Any
// member can tell, which matters when the one that sweeps is the one that is down.
func (r *Replicas) SweepAwaits(reports cluster.Answers[Report]) (names []string) {
	if since := r.dueSince.Load(); since == nil || time.Since(*since) < sweepPatience || r.cluster.View().ReadOnly != nil {
		return nil
	}
	return reports.Absent()
}

// horizon returns false if this node should not sweep now. As a rule only the member with
// the lowest id does, and only when every member answers.
func (r *Replicas) horizon(ctx context.Context) (h storage.Horizon, ok bool) {
	view, pressed := r.cluster.View(), r.store.DB().ShortOfRoom()
	if view.Refusal != nil || view.ReadOnly != nil {
		return h, false
	}
	asking := ctx
	if pressed {
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeout(ctx, pressedReportTimeout)
		defer cancel()
	}
	reports := r.Reports(asking)
	outranked := slices.ContainsFunc(view.Peers, func(m raftfsm.Member) bool { return m.ID < view.Self.ID })
	helpWanted := slices.ContainsFunc(reports, func(a cluster.Answer[Report]) bool { return a.Reply.SweepBehind })
	if reports[0].Err != nil || outranked && !helpWanted && !pressed {
		return h, false
	}
	all := union(reports)
	h = storage.Horizon{Epoch: all.Epoch, Settled: crdt.Settled{Stable: all.Vector.Clone(), Time: crdt.TimeOf(time.Now())}}
	complete := len(reports) == len(view.Peers)+1
	writers, deciders := []crdt.Origin{}, []crdt.Origin{}
	for _, a := range reports {
		heard := a.Err == nil && a.Reply.Epoch == h.Epoch
		complete = complete && heard && !namesStranger(a.Reply, members(view))
		if heard {
			h.Stable, h.Time = h.Stable.Meet(a.Reply.Vector), min(h.Time, a.Reply.Clock)
			writers, deciders = append(writers, a.Reply.Writers...), append(deciders, a.Reply.Decider)
		}
	}
	if !complete && !pressed {
		return h, false
	}
	decided, err := r.decided(asking) // one of them may have prolonged a key
	if err != nil && !pressed {
		return h, false
	}
	if err == nil { // otherwise some of their steps may be only in Raft's log
		writers = append(writers, deciders...)
	}
	if (!complete || err != nil) && !r.mustFreeAll() {
		h.Writers = writers
	}
	all.Join(decided)
	h.Known = all.Vector
	_, err = r.await(ctx, view.Self, all)
	return h, err == nil && all.Epoch == h.Epoch
}

// mustFreeAll reports whether a sweep that lacks a member's report cannot afford to keep baselines for it.
func (r *Replicas) mustFreeAll() bool {
	full := r.store.DB().OutOfRoom()
	if full && time.Since(r.warned) > warnEvery {
		r.warned = time.Now()
		r.log.Warn("the node is out of room while a member is away, so it forgets what that member's deleted counters had reached; " +
			"some increments of those counters that only that member has may be deleted with them")
	}
	return full
}

// sweep makes one pass, from a random place on, so that members that sweep at once seldom meet.
func (r *Replicas) sweep(ctx context.Context, h storage.Horizon) error {
	pass := sweepPass{r: r, session: r.store.NewSession(), horizon: h, began: time.Now()}
	if events := pubsub.Events(r.cluster.View().Events); events != 0 {
		pass.session.OnSwept = func(id crdt.KeyID, swept crdt.Swept, was crdt.Standing) {
			notify := func(event pubsub.Event, deadline int64) {
				pass.expired = events.Notify(pass.expired, event, id.Space.DB(), id.Name, uint64(deadline))
			}
			if swept == crdt.SweptKey {
				notify(pubsub.Expiry, was.Deadline)
				return
			}
			notify(pubsub.FieldExpiry, was.Lapse)
			if swept == crdt.SweptLastFields {
				notify(pubsub.Deletion, was.Deadline)
			}
		}
	}
	defer r.demand.Hold(false)
	start := r.store.DB().SweepStart()
	if err := pass.run(ctx, start, math.MaxUint64); err != nil {
		return err
	}
	return pass.run(ctx, 0, start)
}

// sweepPass goes once through the keys that are due, and decides how fast.
type sweepPass struct {
	r       *Replicas
	session *storage.Session
	horizon storage.Horizon
	began   time.Time
	expired pubsub.Batch // notifications, until the next commit
}

func (p *sweepPass) run(ctx context.Context, cursor, end uint64) error {
	for done := cursor >= end; !done; {
		outrun, began := p.outrun(), time.Now()
		p.r.demand.Hold(outrun)
		var err error
		for err == nil && !done && (time.Since(began) < sweepSlice || outrun && time.Since(began) < maxWriterHold && p.outrun()) {
			cursor, err = p.session.Sweep(cursor, p.horizon)
			err = errors.Join(err, p.session.Commit(), ctx.Err())
			p.announce()
			done = cursor == 0 || cursor >= end
		}
		// The hold outlasts the rest, which on a busy machine is long enough for writers to win back their lead.
		p.r.demand.Hold(outrun && p.outrun())
		p.r.demand.Swept()
		if err != nil {
			return err
		}
		if !done {
			concurrent.Sleep(ctx, p.rest(time.Since(began)))
		}
	}
	return nil
}

func (p *sweepPass) announce() {
	if len(p.expired) > 0 {
		p.r.hub.Publish(p.expired, p.session.Written)
		p.expired = p.expired[:0]
	}
}

// outrun reports whether the sweep is behind, and writers have added more than it has removed since.
func (p *sweepPass) outrun() bool {
	if p.r.ceiling == 0 && time.Since(p.began) < sweepLag {
		return false
	}
	p.r.behind.Store(true)
	perishable := p.r.store.DB().Perishable()
	p.r.ceiling = cmp.Or(p.r.ceiling, perishable)
	return perishable > p.r.ceiling
}

func (p *sweepPass) rest(worked time.Duration) time.Duration {
	if p.r.behind.Load() || p.r.store.DB().ShortOfRoom() {
		return time.Millisecond
	}
	return min(sweepRest*worked, sweepEvery)
}
