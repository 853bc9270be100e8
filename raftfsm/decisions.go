package raftfsm

import "fmt"

// ActionAbandon is the action of giving up decisions that can never be applied, in a history.
const ActionAbandon = "abandon-decisions"

// Deposed refuses a Batch that was decided in an earlier term, or before a flush.
const Deposed Rejection = "deposed"

// Decisions says who decides the commands that must have one winner, and how far that has come.
// It holds no key: the writes themselves are in the log's entries, and then in the data.
type Decisions struct {
	Term    uint64  `json:"term"`    // the index of the last Takeover
	Decider string  `json:"decider"` // the id of the member that made it
	Last    Decided `json:"last,omitzero"`
	// AbandonedAt is the index of the last Takeover that gave decisions up, or zero.
	AbandonedAt uint64 `json:"abandoned_at,omitempty"`
}

// Decided names the last mutation of a Batch. A replica that has applied it has applied
// every earlier Batch too, since each one's frame depends on the one before.
type Decided struct {
	Epoch  uint64 `json:"epoch"`
	Origin uint64 `json:"origin"`
	Seq    uint64 `json:"seq"`
}

// Takeover begins a term. From then on no Batch of an earlier one is accepted, so whatever
// the last decider had in hand has taken effect by now, or never will.
type Takeover struct {
	Decider string `json:"decider"`
	// Abandon is zero, or the last decision, if that depends on writes that every member has lost.
	Abandon Decided `json:"abandon,omitzero"`
}

func (s *State) takeOver(takeover Takeover, by Actor) Rejection {
	decider, ok := s.Member(takeover.Decider)
	if !ok {
		return NoMember
	}
	d := &s.Decisions
	d.Term, d.Decider = s.Index, decider.ID
	if takeover.Abandon != (Decided{}) && takeover.Abandon == d.Last {
		d.Last, d.AbandonedAt, s.Revision = Decided{}, s.Index, s.Index
		s.record(by, ActionAbandon, fmt.Sprintf("%s gave up decisions that depend on writes which no member has", decider.Name))
	}
	return ""
}

// Decide is Apply for a Batch.
func (s State) Decide(index uint64, b *Batch) (State, Outcome) {
	if index <= s.Index {
		return s, Outcome{Rejection: Deposed}
	}
	s.Index = index
	_, locked := s.Lock()
	switch {
	case b.Term != s.Decisions.Term:
		return s, Outcome{Rejection: Deposed}
	case b.Last.Epoch < s.Epoch:
		return s, Outcome{Rejection: Deposed}
	case len(b.Frame) > 0 && locked:
		return s, Outcome{Rejection: Locked}
	case len(b.Frame) > 0:
		s.Decisions.Last = b.Last
	}
	return s, Outcome{Epoch: s.Epoch}
}
