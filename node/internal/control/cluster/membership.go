package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

const catchUpTimeout = time.Second

// application asks to join.
type application struct {
	Member raftfsm.Member `json:"member"`
	Epoch  uint64         `json:"epoch"` // of the joiner's data
	Keys   int64          `json:"keys"`
}

// admit makes a joiner a member without a vote, and returns a state that has it.
func (s *steward) admit(ctx context.Context, _ transport.Identity, request application) (raftfsm.State, error) {
	joiner := request.Member
	if _, ok := s.leading(); !ok {
		return raftfsm.State{}, errNotLeader
	}
	turnAway := func(why, next string) error {
		s.network.notices.raise(joiner.Addr, health.JoinRefused{Name: joiner.Name, Addr: joiner.Addr, Why: why, Next: next})
		return refuse(admin.Failed, "%s; %s", why, next)
	}
	process, err := s.network.probe(ctx, joiner.Addr)
	if err != nil || process.Member.ID != joiner.ID {
		return raftfsm.State{}, turnAway("the leader cannot reach it at "+joiner.Addr, "give it an --addr that the other nodes can dial")
	}
	raft, err := s.begin(ctx)
	if err != nil {
		return raftfsm.State{}, err
	}
	defer s.turn.release()

	state := raft.State()
	if reads(process) < state.Level() {
		return raftfsm.State{}, turnAway(fmt.Sprintf("the cluster is at level %d, which release %s cannot read", state.Level(), joiner.Version), "upgrade it")
	}
	if request.Keys > 0 && request.Epoch > state.Epoch {
		return raftfsm.State{}, turnAway(fmt.Sprintf("it holds keys of epoch %d, later than the cluster's epoch %d", request.Epoch, state.Epoch),
			"start it with an empty --disk-dir")
	}
	join := raftfsm.Join{Member: state.Recordable(joiner)}
	for _, m := range state.Others(joiner.ID) {
		switch {
		case m.Name != joiner.Name && m.Addr != joiner.Addr:
		case m.ID != s.network.ledger.now.Load().Self.ID && !s.network.answers(ctx, s.network.book.addr(m), m.ID):
			if !namesAgree(m.Name, joiner.Name) && !s.hasSeeds(ctx, joiner) {
				return raftfsm.State{}, turnAway(fmt.Sprintf("it has the address of %s, but not its name, and no seeds", m.Name),
					"stop it or, if it should take that member's place, give it --seed-addrs")
			}
			join.Replaces = append(join.Replaces, m.ID)
		case m.Name == joiner.Name:
			return raftfsm.State{}, turnAway(fmt.Sprintf("the name %s belongs to the running member at %s", m.Name, m.Addr), "choose another name in --addr")
		}
	}
	if ctx.Err() != nil { // a probe that was cut short proves nobody dead
		return raftfsm.State{}, errNotLeader
	}
	by := actor(admin.Caller{Client: joiner.Addr}, s.network.ledger.now.Load().Self)
	s.network.notices.resolve(joiner.Addr)
	return s.change(ctx, raft, raftfsm.Command{By: by, Join: &join})
}

// hasSeeds reports whether a joiner was told to join. One without seeds comes only because
// a member dialled its address, and release 0.1 does not check whom that member expected.
func (s *steward) hasSeeds(ctx context.Context, joiner raftfsm.Member) bool {
	reply, err := s.network.discover(ctx, joiner.Addr)
	return err == nil && len(reply.Seeds) > 0
}

// remove takes a member out, after its vote and any leadership have moved on.
func (s *steward) remove(ctx context.Context, _ transport.Identity, cmd raftfsm.Command) (raftfsm.State, error) {
	if cmd.Remove == nil {
		return raftfsm.State{}, rejected(raftfsm.Outcome{Rejection: raftfsm.Malformed})
	}
	raft, err := s.begin(ctx)
	if err != nil {
		return raftfsm.State{}, err
	}
	defer s.turn.release()
	defer s.holdUntil.Store(nil)

	state := raft.State()
	m, ok := state.Member(cmd.Remove.ID)
	if !ok {
		return state, nil
	}
	if len(state.Members) == 1 {
		return raftfsm.State{}, lastMember(m)
	}
	reports := s.caughtUp(ctx, state)
	fit := reports.fit(state)
	voters, _ := raft.Servers()
	self := s.network.ledger.now.Load().Self.ID
	plan := reports.plan(state.Others(m.ID), voters, self, fit)
	if !reports.quorum(plan) {
		return raftfsm.State{}, refuse(admin.Unavailable,
			"without %s the cluster would have no quorum; first start or remove the members that are down, behind or unable to vote: %s",
			m.Name, list(reports.names(func(r Report) bool { return !fit(r.Member.ID) })))
	}
	if _, found := reports.heir(plan, fit); found && m.ID == self {
		// Otherwise a successor that is being removed as well could hand the lead back.
		s.peers.retiring.Store(new(time.Now().Add(holdTime)))
	}
	if err := s.shiftVotes(ctx, raft, plan, reports, true); err != nil {
		return raftfsm.State{}, refuse(codeNotDone, "%v", err)
	}
	return s.change(ctx, raft, cmd)
}

// caughtUp gives the members that answer a moment to apply state.
func (s *steward) caughtUp(ctx context.Context, state raftfsm.State) roll {
	deadline := time.Now().Add(catchUpTimeout)
	var pace backoff
	for {
		reports := s.peers.survey(ctx)
		behind := slices.ContainsFunc(reports, func(r Report) bool { return reports.canVote(r.Member.ID) && !reports.fit(state)(r.Member.ID) })
		if !behind || time.Now().After(deadline) || !pace.wait(ctx) {
			return reports
		}
	}
}

// change commits a join or a removal.
func (s *steward) change(ctx context.Context, raft *consensus.Node, cmd raftfsm.Command) (raftfsm.State, error) {
	outcome, err := raft.Propose(ctx, cmd)
	if err != nil {
		return raftfsm.State{}, verdict(err)
	}
	if err := rejected(outcome); err != nil {
		return raftfsm.State{}, err
	}
	if err := enrol(ctx, raft); err != nil {
		s.log.Debug("Raft's configuration is left for the next round", "error", err)
	}
	return raft.State(), nil
}

func lastMember(m raftfsm.Member) *admin.Error {
	return refuse(admin.Failed, "%s is the last member, and a cluster cannot be empty; stop the node instead", m.Name)
}
