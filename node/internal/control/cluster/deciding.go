package cluster

import (
	"context"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/raftfsm"
)

// Ordering is the part of the data plane that makes the members behave as one Redis.
type Ordering interface {
	consensus.Observer
	// Skipped lists the ids of the members that this node's writes do not wait for, because they were late. It must not wait.
	Skipped() []string
}

// SetOrdering comes before Start.
func (c *Cluster) SetOrdering(o Ordering) { c.life.observer, c.peers.skipped = o, o.Skipped }

// Log is this node's Raft server, as a decider uses it. Unlike Propose, it never asks another member.
type Log struct {
	c      *Cluster
	server *consensus.Node
}

// Log returns false while the node runs no Raft server.
func (c *Cluster) Log() (Log, bool) {
	server := c.raft.Load()
	return Log{c, server}, server != nil && server.Failure() == nil
}

// State is the state after the last entry that the server has applied. The caller does not change it.
func (l Log) State() *raftfsm.State { return l.server.SharedState() }

// Leader is the id of the member that the server takes for the leader, or empty.
func (l Log) Leader() string { return l.server.Leader() }

// Leading reports whether the server believes that it leads.
func (l Log) Leading() bool { return l.server.Leading() }

// TakeOver commits a Takeover, and reports whether it is known to have been accepted.
func (l Log) TakeOver(ctx context.Context, takeover raftfsm.Takeover) bool {
	outcome, err := l.server.Propose(ctx, raftfsm.Command{By: actor(admin.Caller{}, l.c.View().Self), Takeover: &takeover})
	return err == nil && outcome.Rejection == ""
}

// Decide is TakeOver for a Batch.
func (l Log) Decide(ctx context.Context, batch *raftfsm.Batch) bool {
	outcome, err := l.server.Decide(ctx, batch)
	return err == nil && outcome.Rejection == ""
}

// StepAside hands the leadership to another voter that serves data, if there is one, and returns its name.
func (l Log) StepAside(ctx context.Context) (heir string) {
	reports, state := l.c.peers.survey(ctx), l.State()
	for _, r := range reports {
		able := r.Member.ID != l.c.View().Self.ID && state.IsVoter(r.Member.ID) && reports.canVote(r.Member.ID) && !r.Fenced && !r.leaving
		if able && l.server.HandOver(ctx, r.Member.ID) == nil {
			return r.Member.Name
		}
	}
	return ""
}

// Scrub returns once Raft's file holds none of the decisions up to an index.
func (l Log) Scrub(ctx context.Context, through uint64) error { return l.server.Scrub(ctx, through) }
