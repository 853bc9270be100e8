package cluster

import (
	"context"
	"errors"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// Control returns this node's copy of the control state, and a channel that is
// closed when there is a newer one. The copy needs no quorum, and may be behind.
func (c *Cluster) Control() (raftfsm.State, <-chan struct{}) {
	now := c.ledger.now.Load()
	return now.State, now.outdated
}

// Latest returns a state that holds all that was committed before the call. It needs a quorum.
func (c *Cluster) Latest(ctx context.Context) (raftfsm.State, error) {
	if now := c.ledger.now.Load(); !now.active() {
		return raftfsm.State{}, now.refusal()
	}
	state, err := askLeader[struct{}, raftfsm.State](ctx, c.peers, nil, methodState, func(bool) struct{} { return struct{}{} })
	if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Code == admin.Unconfirmed { // a read has no outcome
		err = refuse(admin.Unavailable, "no leader with a quorum answered; see `sluice node status`")
	}
	if err == nil {
		c.ledger.adopt(state)
	}
	return state, err
}

// Propose commits one entry, and returns the FSM's verdict. Control then shows all
// of it but a moved cursor. After UNAVAILABLE nothing has happened.
func (c *Cluster) Propose(ctx context.Context, by admin.Caller, cmd raftfsm.Command) (raftfsm.Rejection, error) {
	if now := c.ledger.now.Load(); !now.active() {
		return "", now.refusal()
	}
	if err := c.Require(raftfsm.Needs(cmd), "this request"); err != nil {
		return "", err
	}
	entry, err := askLeader[raftfsm.Command, committed](ctx, c.peers, nil, methodPropose, c.peers.proposal(by, cmd))
	if err != nil {
		return "", err
	}
	if entry.Outcome.Rejection == raftfsm.Forgotten {
		return "", rejected(entry.Outcome)
	}
	if c.ledger.now.Load().State.Revision < entry.Revision {
		// A caller would go on from the state before its entry, and take members for locked that are not.
		if _, err := c.Latest(ctx); err != nil {
			return "", refuse(admin.Unconfirmed, "the request reached the leader, but this node then lost touch with the cluster; run the command again")
		}
	}
	return entry.Outcome.Rejection, nil
}

// ProposeWithQuorum looks for a quorum first. A leader that has just lost its own
// would log the entry, which could then take effect long after its caller gave up.
func (c *Cluster) ProposeWithQuorum(ctx context.Context, by admin.Caller, cmd raftfsm.Command) (raftfsm.Rejection, error) {
	if _, err := c.Latest(ctx); err != nil {
		return "", err
	}
	return c.Propose(ctx, by, cmd)
}

// Spread tells the members this node's control state, and returns the names of
// those that have not confirmed it. One that has, has saved it and acted on it.
func (c *Cluster) Spread(ctx context.Context) (missing []string) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	state := &c.ledger.now.Load().State
	for i, reply := range concurrent.Map(state.Members, func(m raftfsm.Member) *pong { return c.peers.ping(ctx, m, ping{State: state}) }) {
		if reply == nil || reply.Unsaved || reply.DataEpoch < state.Epoch {
			missing = append(missing, state.Members[i].Name)
		}
	}
	return missing
}

// Leading reports whether this node believes that it is the leader.
func (c *Cluster) Leading() bool {
	_, ok := c.steward.leading()
	return ok
}
