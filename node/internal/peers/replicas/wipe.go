package replicas

import (
	"context"
	"errors"
	"time"

	"github.com/sluicedb/sluice/crdt"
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
func (r *Replicas) hold(_ context.Context, _ raftfsm.Member, req holdRequest) (crdt.Frontier, error) {
	db := r.store.DB()
	db.Hold(req.ID, req.Database, holdLease)
	return db.Frontier(), r.refusal()
}

// Wipe empties one database on every member, as one step. It needs cluster level 2, and follows
// a Sync, so that little is left to gather. Once it returns the time of the wipe, each member will apply the wipe,
// and an error means only that some have not confirmed that.
//
// The members hold their writes to the database from before the wipe until they have it. A wipe removes
// only what its writer had seen, so it is safe without that. But a concurrent APPEND or INCR would
// carry old data past it, and each member would have to look at every key to count them.
func (r *Replicas) Wipe(ctx context.Context, database int) (keys int64, wiped crdt.Time, err error) {
	to, need := members(r.cluster.View()), awaitRequest{Frontier: r.store.DB().Frontier()}
	request := holdRequest{ID: max(r.store.DB().NewID(), 1), Database: database}
	defer func() {
		if wiped == 0 { // a request that names no write ends the hold at once
			release := awaitRequest{Frontier: crdt.Frontier{Epoch: need.Epoch}, Release: request.ID}
			cluster.Poll[awaitRequest, none](context.WithoutCancel(ctx), r.cluster, to, reportTimeout, methodAwait, release)
		}
	}()
	held := cluster.Poll[holdRequest, crdt.Frontier](ctx, r.cluster, to, holdLease, methodHold, request)
	if err := unanswered("nothing was deleted, because not every member answered", held); err != nil {
		return 0, 0, err
	}
	for _, a := range held.Answered() {
		need.Join(a.Reply)
	}
	decided, err := r.decided(ctx)
	if err != nil {
		return 0, 0, err
	}
	need.Join(decided)
	if _, err := r.await(ctx, raftfsm.Member{}, need); err != nil {
		return 0, 0, err
	}
	session := r.store.NewSession()
	keys, wiped, err = session.Wipe(database, need.Frontier)
	if errors.Is(err, storage.ErrBehind) { // it has dropped its memory meanwhile
		err = admin.Errorf(admin.Unavailable, "nothing was deleted, because %v; try again", err)
	}
	if commitErr := session.Commit(); err != nil || commitErr != nil {
		return keys, wiped, errors.Join(err, commitErr)
	}
	done := awaitRequest{Frontier: session.Written(), Durable: true, Serving: true, Release: request.ID}
	return keys, wiped, unanswered("not every member has caught up", cluster.PollUntilAnswered[awaitRequest, none](ctx, r.cluster, to, methodAwait, done))
}
