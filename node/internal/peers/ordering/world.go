package ordering

import (
	"context"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	gatherTimeout = 10 * time.Second
	// retryPause follows a failure, so that one which comes at once is not repeated without rest.
	retryPause = 20 * time.Millisecond
	hurryEvery = 10 * time.Millisecond
)

// world implements decision.World. Its methods run on the seat's goroutine, and leave what waits to others.
type world struct {
	*seat
	self     string
	securing map[string]bool // the members that have been asked, and have yet to answer
	hurried  time.Time
	reserved chan struct{} // closed once the last Reserve is done
}

func (w *world) Parse(body []byte) (decision.Job, error) { return w.o.judge.Parse(body) }

func (w *world) Answer(to string, a *decision.Answer) {
	if to == w.self {
		w.o.receive(*a)
		return
	}
	w.mu.Lock()
	l := w.callers[to]
	w.mu.Unlock()
	if l != nil {
		l.Send(a.Append)
	}
}

// inBackground runs work, and then gives the event that it returns to the Decider, unless that has been replaced.
func (w *world) inBackground(work func() (ok bool), then func(d *decision.Decider, ok bool)) {
	w.o.running.Go(func() {
		ok := work()
		if !ok {
			concurrent.Sleep(w.o.ctx, retryPause)
		}
		w.post(func(d *decision.Decider) {
			if w.world == w {
				then(d, ok)
			}
		})
	})
}

// within gives some work a time limit.
func (w *world) within(limit time.Duration, work func(context.Context) (ok bool)) func() bool {
	return func() bool {
		ctx, cancel := context.WithTimeout(w.o.ctx, limit)
		defer cancel()
		return work(ctx)
	}
}

func (w *world) propose(commit func(context.Context, cluster.Log) bool) {
	log, running := w.o.Cluster.Log()
	w.inBackground(w.within(decision.LongestCall, func(ctx context.Context) bool { return running && commit(ctx, log) }), (*decision.Decider).Proposed)
}

func (w *world) TakeOver(takeover raftfsm.Takeover) {
	if takeover.Abandon != (raftfsm.Decided{}) {
		w.o.Log.Error("giving up decisions that depend on writes which every member has lost")
	}
	w.propose(func(ctx context.Context, log cluster.Log) bool { return log.TakeOver(ctx, takeover) })
}

func (w *world) Propose(batch *raftfsm.Batch) {
	w.propose(func(ctx context.Context, log cluster.Log) bool { return log.Decide(ctx, batch) })
}

// Secure asks a member one thing at a time.
func (w *world) Secure(id string, need crdt.Frontier) {
	if w.securing[id] {
		return
	}
	w.securing[id] = true
	w.inBackground(func() bool { return w.o.secure(id, need) == nil }, func(d *decision.Decider, ok bool) {
		delete(w.securing, id)
		if ok {
			d.Secured(id, need)
		}
	})
}

func (w *world) Reserve(r storage.Reservation) {
	done := make(chan struct{})
	w.reserved = done
	w.inBackground(func() bool {
		defer close(done)
		w.o.reserver.reserve(w.o.reserver.site(), w.o.reserver.request(r))
		return true
	}, func(d *decision.Decider, _ bool) { d.Reserved(r.ID) })
}

// Unreserve waits for the Reserve that it follows, or a member might grant that afterwards.
func (w *world) Unreserve(id uint64) {
	reserved := w.reserved
	w.o.running.Go(func() {
		<-reserved
		w.o.reserver.unreserve(w.o.reserver.site(), id)
	})
}

func (w *world) Gather() {
	w.inBackground(w.within(gatherTimeout, func(ctx context.Context) bool { return w.o.Replicas.Sync(ctx) == nil }), func(d *decision.Decider, ok bool) {
		d.Gathered(time.Now(), ok)
	})
}

func (w *world) Hurry() {
	if time.Since(w.hurried) > hurryEvery {
		w.hurried = time.Now()
		w.o.Hurry()
	}
}
