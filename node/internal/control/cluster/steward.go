package cluster

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodPropose = "cluster.propose"
	methodAdmit   = "cluster.admit"
	methodRemove  = "cluster.remove"
	methodHold    = "cluster.hold"
	methodState   = "cluster.state"

	holdTime = 3 * time.Second
)

// steward does the leader's work: it commits what members ask for, and keeps
// Raft's configuration in step with the member records.
type steward struct {
	peers   *peers
	network *network
	log     *slog.Logger
	turn    turn // one change of membership at a time

	// holdUntil keeps a new leader from handing the lead back to the member
	// that gave it up in order to be removed.
	holdUntil atomic.Pointer[time.Time]
}

// turn is a lock whose wait can be cancelled.
type turn chan struct{}

func (t turn) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turn) release() { <-t }

// committed is the leader's answer to a proposal.
type committed struct {
	Outcome   raftfsm.Outcome   `json:"outcome"`
	Revision  uint64            `json:"revision"`
	Beginning raftfsm.Beginning `json:"beginning,omitzero"` // the latest, which may be of a later entry
}

func newSteward(peers *peers, log *slog.Logger) *steward {
	s := &steward{peers: peers, network: peers.network, log: log, turn: make(turn, 1)}
	calls := &s.network.calls
	rpc.HandleShared(calls, methodPropose, s.propose)
	rpc.Handle(calls, methodAdmit, s.admit)
	rpc.Handle(calls, methodRemove, s.remove)
	rpc.Handle(calls, methodHold, s.hold)
	rpc.Handle(calls, methodState, s.state)
	return s
}

func (s *steward) leading() (*consensus.Node, bool) {
	raft := s.network.raft.Load()
	return raft, raft != nil && raft.Leading()
}

// begin takes the turn as a leader whose state holds all that is committed.
// Unless it fails, the caller releases the turn.
func (s *steward) begin(ctx context.Context) (*consensus.Node, error) {
	if !s.turn.take(ctx) {
		return nil, errNotLeader
	}
	raft, ok := s.leading()
	if !ok || raft.Barrier(ctx) != nil {
		s.turn.release()
		return nil, errNotLeader
	}
	return raft, nil
}

func (s *steward) propose(ctx context.Context, from transport.Identity, cmd raftfsm.Command) (committed, error) {
	raft, ok := s.leading()
	// A removed caller finds that out from the survey before its next attempt.
	if !ok || !s.network.ledger.now.Load().State.Has(from.Member.ID) {
		return committed{}, errNotLeader
	}
	var result consensus.Result
	var err error
	if cmd.Flush != nil && len(raft.SharedState().Members) > 1 {
		// The caller has every member confirm a flush, this one too. So the others need not wait until this one has switched.
		result, err = raft.ProposeEarly(ctx, cmd)
	} else {
		result.Outcome, err = raft.Propose(ctx, cmd)
		result.State = raft.SharedState()
	}
	if err != nil {
		return committed{}, verdict(err)
	}
	return committed{Outcome: result.Outcome, Revision: result.State.Revision, Beginning: result.State.Beginning}, nil
}

func (s *steward) state(ctx context.Context, _ transport.Identity, _ struct{}) (raftfsm.State, error) {
	raft, ok := s.leading()
	if !ok || raft.Barrier(ctx) != nil {
		return raftfsm.State{}, errNotLeader
	}
	return raft.State(), nil
}

func (s *steward) hold(context.Context, transport.Identity, struct{}) (struct{}, error) {
	s.holdUntil.Store(new(time.Now().Add(holdTime)))
	return struct{}{}, nil
}
