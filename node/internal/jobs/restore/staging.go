package restore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/archive/batch"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/raftfsm"
)

// orderTimeout is room for a member to write out what it holds in memory.
const orderTimeout = 90 * time.Second

// staging is a staged restore, on the member that its command talks to.
type staging struct {
	id      string
	request admin.RestoreRequest
	members []raftfsm.Member // that answered when it began
	orders  atomic.Uint64
}

// flushOrder is the entry that a staged restore ends with. One that deletes nothing can do without the members that are away.
func (s *staging) flushOrder() cluster.FlushOrder {
	order := cluster.FlushOrder{Source: sourceOf(s.id), Force: !s.request.Flush}
	order.Source.Merges = !s.request.Flush
	return order
}

func readVector(encoded []byte) (crdt.Vector, error) {
	r := codec.NewReader(encoded)
	vector := crdt.ReadVector(&r)
	if r.End() != nil {
		return nil, admin.Errorf(admin.Failed, "the request has no sound vector; use `sluice restore`")
	}
	return vector, nil
}

func (r *restorer) stage(ctx context.Context, by admin.Caller, req admin.RestoreRequest) (admin.RestoreAttempt, error) {
	s := &staging{id: rand.Text(), request: req}
	vector, err := readVector(req.Vector)
	if err == nil {
		_, _, err = r.plan(ctx, req)
	}
	if err = cmp.Or(err, checkText(req.Moment.ClusterID)); err == nil {
		s.members, err = r.Cluster.MayFlush(ctx, s.flushOrder())
	}
	if err != nil {
		return admin.RestoreAttempt{}, err
	}
	r.staging.Store(s)
	r.Log.Info("began a restore", "flags", req.Command, "user", by.User, "client", by.Client)
	_, err = r.tell(ctx, s.id, order{Task: beginImage, Vector: vector, Clock: crdt.Time(req.Clock)})
	return admin.RestoreAttempt{ID: s.id}, err
}

// tell gives every member the next order. If one fails, all drop what they have built.
func (r *restorer) tell(ctx context.Context, attempt string, o order) (cluster.Answers[built], error) {
	s := r.staging.Load()
	if s == nil || s.id != attempt {
		return nil, admin.Errorf(admin.Failed, "this node has restarted since the restore began, or another restore has taken over")
	}
	o.Attempt, o.Number = attempt, s.orders.Add(1)
	self := r.Cluster.View().Self.ID
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	var answers cluster.Answers[built] = concurrent.Map(s.members, func(m raftfsm.Member) (a cluster.Answer[built]) {
		a.Member = m
		if m.ID != self {
			a.Reply, a.Err = cluster.Call[order, built](ctx, r.Cluster, m, methodBuild, o)
			return a
		}
		reply, err := r.site.obey(ctx, m, o) // which spares the data a trip through JSON
		a.Reply, a.Err = reply, cluster.AsRefusal(err)
		return a
	})
	if failures := answers.Failures(); failures != "" {
		r.giveUp(ctx, s)
		return nil, admin.Errorf(admin.Failed, "not every member could build the restored data: %s", failures)
	}
	return answers, nil
}

func (r *restorer) giveUp(ctx context.Context, s *staging) {
	if r.staging.CompareAndSwap(s, nil) {
		drop := order{Attempt: s.id, Number: s.orders.Add(1), Task: dropImage}
		cluster.Poll[order, built](context.WithoutCancel(ctx), r.Cluster, s.members, askTimeout, methodBuild, drop)
	}
}

func (r *restorer) unstage(ctx context.Context, _ admin.Caller, req admin.RestoreAttempt) (struct{}, error) {
	if s := r.staging.Load(); s != nil && s.id == req.ID {
		r.giveUp(ctx, s)
	}
	return struct{}{}, nil
}

// forward returns the operation that passes a fragment on.
func (r *restorer) forward(t task) engine.Operation {
	return func(ctx context.Context, _ admin.Caller, body []byte) ([]byte, error) {
		f, err := batch.ReadFragment(body)
		if err != nil {
			return nil, badBatch(err)
		}
		_, err = r.tell(ctx, f.Attempt, order{Task: t, Fragment: f})
		return []byte("{}"), err
	}
}

// step reports the progress of the slowest member.
func (r *restorer) step(ctx context.Context, _ admin.Caller, req admin.RestoreAttempt) (admin.RestoreProgress, error) {
	answers, err := r.tell(ctx, req.ID, order{Task: stepImage})
	all := admin.RestoreProgress{Keys: math.MaxInt64, Done: true}
	for _, a := range answers {
		all = admin.RestoreProgress{Keys: min(all.Keys, a.Reply.Keys), Done: all.Done && a.Reply.Done}
	}
	return all, err
}

// switchOver checks that every member has built the same whole data, and begins an epoch from that.
// After any error but UNCONFIRMED nothing has changed.
func (r *restorer) switchOver(ctx context.Context, by admin.Caller, req admin.RestoreAttempt) (admin.Restored, error) {
	s := r.staging.Load()
	sent, err := readVector(req.Vector)
	var answers cluster.Answers[built]
	if err == nil {
		answers, err = r.tell(ctx, req.ID, order{Task: endImage})
	}
	if err != nil {
		return admin.Restored{}, err
	}
	keys := answers[0].Reply.Keys
	if err := r.mayBegin(ctx, s, answers, sent); err != nil {
		r.giveUp(ctx, s)
		return admin.Restored{}, err
	}
	if !r.staging.CompareAndSwap(s, nil) { // from here on, nothing takes the images back unless the entry is refused
		return admin.Restored{}, errSuperseded
	}

	ctx, order := context.WithoutCancel(ctx), s.flushOrder() // a reset runs to its end, client or not
	order.About = fmt.Sprintf("a backup: restored %s as of %s with %s", words.Count(keys, "key"),
		s.request.Moment.Time.UTC().Format(time.RFC3339Nano), s.request.Command)
	result, err := r.epochs.Begin(ctx, by, order)
	if admin.Refused(err) && r.staging.CompareAndSwap(nil, s) {
		r.giveUp(ctx, s)
	}
	if err == nil && !s.request.Flush && !s.request.Merge {
		err = r.replaceLibraries(ctx, answers)
	}
	if err != nil {
		return admin.Restored{}, err
	}
	r.endUnfinished(ctx, by)
	return admin.Restored{Keys: keys, Epoch: result.Epoch, Unreachable: result.Unconfirmed}, nil
}

func (r *restorer) mayBegin(ctx context.Context, s *staging, answers cluster.Answers[built], sent crdt.Vector) error {
	for _, a := range answers {
		if a.Reply.Keys != answers[0].Reply.Keys || !slices.Equal(a.Reply.Vector, sent) {
			return admin.Errorf(admin.Failed, "%s has not built all that it was sent; see its log", a.Member.Name)
		}
	}
	// In a merge, the live data would count as having deleted what it lacks of the writes that it knows.
	if !s.request.Flush && len(r.Replicas.Known(ctx).Vector.Meet(sent)) > 0 {
		return admin.Errorf(admin.Failed, "the cluster has got some of this backup's writes meanwhile, by an unflush or another restore; run the command again")
	}
	return nil
}

// replaceLibraries follows a restore into an empty cluster. That can still have functions, which in the
// merge would win over the backup's of the same names, since they are later.
func (r *restorer) replaceLibraries(ctx context.Context, answers cluster.Answers[built]) error {
	for _, a := range answers {
		if len(a.Reply.Libraries) == 0 {
			continue
		}
		session := r.Store.NewSession()
		err := new(attempt).writePiece(session, batch.Piece{Key: crdt.Libraries, Items: a.Reply.Libraries}, func() error { return nil })
		if err := errors.Join(err, session.Commit()); err != nil {
			return admin.Errorf(admin.Unconfirmed, "the keys are restored, but the functions may not be: %v", err)
		}
		r.Replicas.Converge(ctx)
	}
	return nil
}

// endUnfinished ends the tag of an interrupted restore whose keys have just been replaced.
func (r *restorer) endUnfinished(ctx context.Context, by admin.Caller) {
	state, _ := r.Cluster.Control()
	if tag, ok := state.Tag(raftfsm.Restore, tagName); ok && tag.State.Active() {
		_ = r.update(ctx, by, tag.Restore.Attempt, func(tag *raftfsm.Tag) { tag.State = raftfsm.Aborted }) // it no longer counts in any case
	}
}
