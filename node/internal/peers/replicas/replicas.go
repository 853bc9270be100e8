// Package replicas is the questions about data that need every member: has each
// got these writes, do they all hold the same, and what can be swept or evicted? None of them goes through Raft.
// It may import cluster, pubsub, admin, raftfsm, storage, crdt and the packages under internal.
package replicas

import (
	"context"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// Replicas asks those questions of the members, and answers theirs.
type Replicas struct {
	cluster   *cluster.Cluster
	store     *storage.Store
	hurry     func()
	problems  func() []admin.Problem
	decided   Decided
	fill      *Fill // nil unless NewFill was called
	departure departure
	sweeper
	audits audits
}

// Decided returns what a node must have applied to have every decision that was begun before the call. Such a
// write can be in Raft's log and in no member's data, so the members' reports do not show it.
type Decided func(context.Context) (crdt.Frontier, error)

// New registers the calls with a cluster that has yet to start. hurry makes
// replication look for missing frames now, and problems lists what ails this
// node's data.
func New(c *cluster.Cluster, store *storage.Store, hurry func(), problems func() []admin.Problem, decided Decided) *Replicas {
	r := &Replicas{cluster: c, store: store, hurry: hurry, problems: problems, decided: decided}
	r.demand = store.NewSweepDemand()
	cluster.Handle(c, methodReport, r.report)
	cluster.Handle(c, methodAwait, r.await)
	cluster.Handle(c, methodHold, r.hold)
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

// unanswered returns an UNAVAILABLE error that names each member that failed, or nil.
func unanswered[T any](what string, answers cluster.Answers[T]) error {
	if failures := answers.Failures(); failures != "" {
		return &admin.Error{Code: admin.Unavailable, Message: what + ": " + failures + "; see 'sluice node status'"}
	}
	return nil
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
