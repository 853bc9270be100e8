package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/raftfsm"
)

// reconcile acts on a survey that began at revision, if this node leads. It
// returns true if there may be more to do.
func (s *steward) reconcile(ctx context.Context, revision uint64, reports roll) bool {
	raft, ok := s.leading()
	if !ok {
		return false
	}
	state := s.network.ledger.now.Load().State
	if _, servers := raft.Servers(); reports.settled(state) && slices.Equal(servers, memberIDs(state)) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if !s.turn.take(ctx) {
		return true
	}
	defer s.turn.release()
	if until := s.holdUntil.Load(); until != nil && time.Now().Before(*until) {
		return true
	}
	// Otherwise the reports may be older than the records they would overwrite.
	state = raft.State()
	if state.Revision == revision {
		if err := s.tidy(ctx, raft, state, reports); err != nil {
			s.log.Debug("a change of voters or records did not finish", "error", err)
		}
	}
	return true
}

func (s *steward) tidy(ctx context.Context, raft *consensus.Node, state raftfsm.State, reports roll) error {
	if stale := reports.stale(state); len(stale) > 0 {
		_, err := raft.Propose(ctx, raftfsm.Command{Update: &raftfsm.Update{Members: stale}})
		return err
	}
	if err := enrol(ctx, raft); err != nil {
		return err
	}
	fit := reports.fit(state)
	voters, _ := raft.Servers()
	plan := reports.plan(state.Members, voters, s.network.ledger.now.Load().Self.ID, fit)
	return s.shiftVotes(ctx, raft, plan, reports, false)
}

// enrol makes Raft's servers the members, no more and no fewer.
func enrol(ctx context.Context, raft *consensus.Node) error {
	members := memberIDs(raft.State())
	_, servers := raft.Servers()
	for _, id := range members {
		if !slices.Contains(servers, id) {
			if err := raft.Add(ctx, id); err != nil {
				return err
			}
		}
	}
	for _, id := range servers {
		if !slices.Contains(members, id) {
			if err := raft.Drop(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// shiftVotes makes plan the voters, in an order that keeps a quorum at every
// step. A leader that the plan leaves out hands over and returns ErrNotLeader;
// its successor finishes the job.
func (s *steward) shiftVotes(ctx context.Context, raft *consensus.Node, plan []string, reports roll, removing bool) error {
	fit := reports.fit(raft.State())
	stays := slices.Contains(plan, s.network.ledger.now.Load().Self.ID)
	heir, found := reports.heir(plan, fit)
	if !stays && !found {
		return consensus.ErrNotLeader
	}
	voters, _ := raft.Servers()
	for _, id := range plan {
		if !slices.Contains(voters, id) {
			if err := raft.Promote(ctx, id); err != nil {
				return err
			}
		}
	}
	if !stays {
		return s.handOver(ctx, raft, heir, removing)
	}
	for _, fitness := range []bool{false, true} {
		for _, id := range voters {
			if !slices.Contains(plan, id) && fit(id) == fitness {
				if err := raft.Demote(ctx, id); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *steward) handOver(ctx context.Context, raft *consensus.Node, heir raftfsm.Member, removing bool) error {
	if removing {
		if _, err := call[struct{}, struct{}](ctx, s.network, heir, methodHold, struct{}{}); err != nil {
			return err
		}
	}
	if err := raft.HandOver(ctx, heir.ID); err != nil {
		return err
	}
	return consensus.ErrNotLeader
}

func memberIDs(state raftfsm.State) []string {
	var ids []string
	for _, m := range state.Members {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids
}
