// Package replicas is the questions about data that need every member: has each
// got these writes, do they all hold the same, and what can be swept? None of them goes through Raft.
// It may import cluster, admin, raftfsm, storage, crdt and the packages under internal.
package replicas

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const retryPause = 50 * time.Millisecond

// Replicas asks those questions of the members, and answers theirs.
type Replicas struct {
	cluster   *cluster.Cluster
	store     *storage.Store
	hurry     func()
	problems  func() []admin.Problem
	fill      *Fill // nil unless NewFill was called
	departure departure
	sweeper
	audits audits
}

// New registers the calls with a cluster that has yet to start. hurry makes
// replication look for missing frames now, and problems lists what ails this
// node's data.
func New(c *cluster.Cluster, store *storage.Store, hurry func(), problems func() []admin.Problem) *Replicas {
	r := &Replicas{cluster: c, store: store, hurry: hurry, problems: problems}
	r.demand = store.NewSweepDemand()
	cluster.Handle(c, methodReport, r.report)
	cluster.Handle(c, methodAwait, r.await)
	cluster.Handle(c, methodFreeze, r.freeze)
	cluster.Handle(c, methodDigest, r.digest)
	cluster.Handle(c, methodRelease, r.release)
	return r
}

// Close ends the sweep, and any verification under way.
func (r *Replicas) Close() {
	if r.stopSweeps != nil {
		r.stopSweeps()
	}
	r.audits.closeAll()
}

func members(view *cluster.View) []raftfsm.Member {
	return append([]raftfsm.Member{view.Self}, view.Peers...)
}

// Answer is one member's reply, or why there is none.
type Answer[T any] struct {
	Member raftfsm.Member
	Reply  T
	Err    error
}

// AskAll asks each member at once.
func AskAll[T any](to []raftfsm.Member, ask func(raftfsm.Member) (T, error)) []Answer[T] {
	return concurrent.Map(to, func(m raftfsm.Member) Answer[T] {
		reply, err := ask(m)
		return Answer[T]{m, reply, err}
	})
}

// insist repeats a call that is safe to repeat until it succeeds or ctx ends. It
// keeps a member's own reason over the timeout that follows it.
func insist[Req, Resp any](ctx context.Context, r *Replicas, to raftfsm.Member, method string, req Req) (resp Resp, cause error) {
	for {
		resp, err := cluster.Call[Req, Resp](ctx, r.cluster, to, method, req)
		if err == nil {
			return resp, nil
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if !concurrent.Sleep(ctx, retryPause) {
			return resp, cause
		}
	}
}

// unanswered returns an UNAVAILABLE error that names each member that failed, or nil.
func unanswered[T any](what string, answers []Answer[T]) error {
	var failed []string
	for _, a := range answers {
		var refusal *admin.Error
		switch {
		case a.Err == nil:
		case errors.As(a.Err, &refusal):
			failed = append(failed, fmt.Sprintf("%s (%s)", a.Member.Name, refusal.Message))
		case errors.Is(a.Err, context.DeadlineExceeded):
			failed = append(failed, a.Member.Name+" (timed out)")
		default:
			failed = append(failed, a.Member.Name+" (unreachable)")
		}
	}
	if failed == nil {
		return nil
	}
	return &admin.Error{Code: admin.Unavailable, Message: what + ": " + strings.Join(failed, ", ") + "; see 'sluice node status'"}
}

// refusal returns why this node's data may not be used, if it may not.
func (r *Replicas) refusal() error {
	if refusal := r.cluster.View().Refusal; refusal != nil {
		return refusal
	}
	if cause := r.store.Unfit(); cause != nil {
		return unfitRefusal(cause)
	}
	return nil
}
