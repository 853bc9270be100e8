package epochs

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodStage = "epochs.stage"
	methodDrop  = "epochs.drop"
	// longest bounds each of the two steps whose time can grow with the data.
	longest = 10 * time.Minute
)

// staged is what one member has made ready.
type staged struct {
	storage.Readiness
	Vector crdt.Vector `json:"vector"` // of its image
}

// stage does the slow part of a switch, and changes nothing that a client can see.
func (e *Epochs) stage(ctx context.Context, _ raftfsm.Member, beginning raftfsm.Beginning) (staged, error) {
	if cause := e.Store.Unfit(); cause != nil && beginning.Source.Merges {
		return staged{}, cause
	}
	image, _ := e.image(beginning.Source.Image())
	readiness, err := e.Store.Prepare(ctx, StartOf(beginning))
	return staged{readiness, image.Vector}, err
}

type dropRequest struct {
	Image     string `json:"image"`
	StageOnly bool   `json:"stage_only,omitempty"`
}

func (e *Epochs) drop(_ context.Context, _ raftfsm.Member, req dropRequest) (struct{}, error) {
	e.Store.Unstage(req.Image)
	e.Store.DropImages(func(image storage.Image) bool { return image.Name == req.Image && !req.StageOnly })
	return struct{}{}, nil
}

// takeBack frees what a failed attempt has left on the members. One that misses this does so by itself, later.
func (e *Epochs) takeBack(ctx context.Context, members []raftfsm.Member, req dropRequest) {
	cluster.Poll[dropRequest, struct{}](context.WithoutCancel(ctx), e.Cluster, members, askTimeout, methodDrop, req)
}

// Begin starts an epoch from order.Source. Success means that each member which it lists as confirmed has
// switched, and holds all that any member had of the source. After any error but UNCONFIRMED nothing has changed.
func (e *Epochs) Begin(ctx context.Context, by admin.Caller, order cluster.FlushOrder) (admin.Flush, error) {
	if e.retried(by) {
		result, err := e.Cluster.Flush(ctx, by, order)
		if err != nil {
			return result, err
		}
		return result, e.deliver(ctx, result, e.Replicas.Known(ctx).Vector)
	}

	members, err := e.Cluster.MayFlush(ctx, order)
	if err != nil {
		return admin.Flush{}, err
	}
	var result admin.Flush
	need, whole, err := e.stageOn(ctx, members, order)
	if err == nil {
		result, err = e.Cluster.Flush(ctx, by, order)
	}
	if admin.Refused(err) {
		e.takeBack(ctx, members, dropRequest{Image: order.Source.Image(), StageOnly: true})
	}
	if err != nil || whole && e.asStaged(result, members, need) {
		return result, err
	}
	if err := e.deliver(ctx, result, need); err != nil {
		return result, err
	}
	e.share(ctx, members, order.Source, crdt.Frontier{Epoch: result.Epoch, Vector: need})
	return result, nil
}

// stageOn returns all that the members have of the source, and whether each of them has all of that.
func (e *Epochs) stageOn(ctx context.Context, members []raftfsm.Member, order cluster.FlushOrder) (need crdt.Vector, whole bool, err error) {
	next := e.Cluster.Beginning().Next(e.Cluster.View().Epoch, order.Source)
	answers := cluster.Poll[raftfsm.Beginning, staged](ctx, e.Cluster, members, longest, methodStage, next)
	if failures := answers.Failures(); failures != "" {
		return nil, false, admin.Errorf(admin.Unavailable, "nothing was changed, because not every member could make %s ready: %s", order.About, failures)
	}
	if !slices.ContainsFunc(answers, func(a cluster.Answer[staged]) bool { return a.Reply.HasImage }) {
		return nil, false, admin.Errorf(admin.Failed, "nothing was changed, because no member that answers still holds %s; see `sluice node status`", order.About)
	}
	for _, a := range answers {
		if a.Reply.HasImage {
			need.Join(a.Reply.Vector)
		}
	}
	return need, !slices.ContainsFunc(answers, func(a cluster.Answer[staged]) bool { return !a.Reply.HasImage || !a.Reply.Vector.Covers(need) }), nil
}

// asStaged reports whether the switch was the one that the members had made ready, with nothing in between.
func (e *Epochs) asStaged(result admin.Flush, members []raftfsm.Member, need crdt.Vector) bool {
	return len(result.Confirmed) == len(members) && e.Store.DB().Frontier().Covers(crdt.Frontier{Epoch: result.Epoch, Vector: need})
}

func (e *Epochs) deliver(ctx context.Context, result admin.Flush, need crdt.Vector) error {
	if len(result.Confirmed) == 0 { // force does without some members, but not without all
		return admin.Errorf(admin.Unconfirmed, "epoch %d is committed, but no member has switched to it yet; each does so when it can, and `sluice node status` says why it has not",
			result.Epoch)
	}
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	state, _ := e.Cluster.Control()
	confirmed := slices.DeleteFunc(slices.Clone(state.Members), func(m raftfsm.Member) bool { return !slices.Contains(result.Confirmed, m.Name) })
	if failures := e.Replicas.Deliver(ctx, confirmed, crdt.Frontier{Epoch: result.Epoch, Vector: need}); failures != "" {
		return admin.Errorf(admin.Unconfirmed, "the cluster has switched to epoch %d, but not every member has all its data yet: %s; see `sluice node status`",
			result.Epoch, failures)
	}
	return nil
}
