package replicas

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodHold = "data.hold"

	// holdLease is how long writes wait for a wipe whose node has died or been cut off.
	holdLease = 2 * time.Second
)

type holdRequest struct {
	ID       uint64 `json:"id"`
	Database int    `json:"database"`
}

// hold has the clients' writes to a database wait, and then reports.
func (r *Replicas) hold(_ context.Context, _ raftfsm.Member, req holdRequest) (storage.Held, error) {
	db := r.store.DB()
	held, lapse := db.Hold(req.ID, req.Database)
	time.AfterFunc(holdLease, lapse)
	return held, r.refusal()
}

// holdAll returns all that had been written at an instant when every member held its writes. It asks
// them again once it has their reports, because one may have restarted, or its hold may have lapsed.
func (r *Replicas) holdAll(ctx context.Context, to []raftfsm.Member, request holdRequest) (crdt.Frontier, error) {
	holdEach := func(ctx context.Context) cluster.Answers[storage.Held] {
		return cluster.Poll[holdRequest, storage.Held](ctx, r.cluster, to, holdLease, methodHold, request)
	}
	renew := func(ctx context.Context) {
		for concurrent.Sleep(ctx, holdLease/4) {
			holdEach(ctx)
		}
	}
	sameTenure := func(a, b cluster.Answer[storage.Held]) bool { return a.Reply.Tenure == b.Reply.Tenure }
	var cut crdt.Frontier
	var before cluster.Answers[storage.Held]
	for {
		held := holdEach(ctx)
		if err := unanswered("nothing was deleted, because not every member answered", held); err != nil {
			return cut, err
		}
		if slices.EqualFunc(before, held, sameTenure) {
			return cut, nil
		}
		stopRenewing := concurrent.Start(renew) // the decider may be busy with a long script
		decided, err := r.decided(ctx)
		stopRenewing()
		if err != nil {
			return cut, err
		}
		before, cut = held, decided.Clone()
		for _, a := range held {
			cut.Join(a.Reply.Frontier)
		}
	}
}

// Wipe empties one database on every member, as one step. It needs cluster level 2, and follows
// a Sync, so that little is left to gather. Once it returns the time of the wipe, each member will apply the wipe,
// and an error means only that some have not confirmed that.
//
// The members hold their writes to the database from before the wipe until they have it. A wipe removes
// only what they had by then, so it is safe if a hold lapses. But a concurrent APPEND would
// carry old data past it, and each member would have to look at every key to count them.
func (r *Replicas) Wipe(ctx context.Context, database int) (keys int64, wiped crdt.Time, err error) {
	to, request := members(r.cluster.View()), holdRequest{ID: max(r.store.DB().NewID(), 1), Database: database}
	defer func() {
		if wiped == 0 { // a request that names no write ends the hold at once
			release := awaitRequest{Frontier: crdt.Frontier{Epoch: r.store.DB().Epoch()}, Release: request.ID}
			cluster.Poll[awaitRequest, none](context.WithoutCancel(ctx), r.cluster, to, reportTimeout, methodAwait, release)
		}
	}()
	session := r.store.NewSession()
	// It is behind if a flush has come between, or if it has dropped its memory.
	for err = storage.ErrBehind; errors.Is(err, storage.ErrBehind) && ctx.Err() == nil; {
		var cut crdt.Frontier
		if cut, err = r.holdAll(ctx, to, request); err != nil {
			return 0, 0, err
		}
		if _, err := r.await(ctx, raftfsm.Member{}, awaitRequest{Frontier: cut}); err != nil {
			return 0, 0, err
		}
		keys, wiped, err = session.Wipe(database, cut)
		err = errors.Join(err, session.Commit())
	}
	if errors.Is(err, storage.ErrBehind) {
		err = admin.Errorf(admin.Unavailable, "nothing was deleted, because %v; try again", storage.ErrBehind)
	}
	if err != nil {
		return keys, wiped, err
	}
	done := awaitRequest{Frontier: session.Written(), Durable: true, Serving: true, Release: request.ID}
	return keys, wiped, unanswered("not every member has caught up", cluster.PollUntilAnswered[awaitRequest, none](ctx, r.cluster, to, methodAwait, done))
}
