package raftfsm

import (
	"cmp"
	"fmt"
	"slices"
)

// Apply returns the state after the entry committed at index. An entry at or
// below s.Index is a replay, and changes nothing.
func (s State) Apply(index uint64, cmd Command) (State, Outcome) {
	if index <= s.Index {
		return s, Outcome{Epoch: s.Epoch}
	}
	s.Index = index
	if receipt, ok := s.Receipt(cmd.Request); ok {
		return s, Outcome{Epoch: receipt.Epoch}
	}
	if cmd.RetryOf != 0 && cmd.RetryOf < s.Horizon {
		return s, Outcome{Rejection: Forgotten}
	}
	outcome := s.run(cmd)
	if outcome.Rejection == "" {
		outcome.Epoch = s.Epoch
		if cmd.MoveStream == nil { // it is safe to repeat, and would push out the receipts that matter
			s.remember(cmd.Request)
		}
	}
	return s, outcome
}

func (s *State) run(cmd Command) Outcome {
	founded := s.ClusterID != ""
	switch {
	case !founded && cmd.Found != nil:
		index := s.Index
		*s = *cmd.Found
		s.Index, s.Revision = index, index
	case !founded:
		return Outcome{Rejection: Malformed}
	case !s.Allows(cmd):
		return Outcome{Rejection: BelowLevel}
	case cmd.Raise != nil:
		return Outcome{Rejection: s.raise(*cmd.Raise, cmd.By)}
	case cmd.Join != nil:
		return s.join(*cmd.Join, cmd.By)
	case cmd.Update != nil:
		s.update(cmd.Update.Members)
	case cmd.Remove != nil:
		return s.remove(*cmd.Remove, cmd.By)
	case cmd.Flush != nil:
		return s.flush(*cmd.Flush, cmd.By)
	case cmd.Purge != nil:
		s.purge(*cmd.Purge, cmd.By)
	case cmd.SetFixture != nil:
		return Outcome{Rejection: s.setFixture(*cmd.SetFixture, cmd.By)}
	case cmd.MirrorEpoch != nil:
		return s.mirrorEpoch(*cmd.MirrorEpoch, cmd.By)
	case cmd.Dismiss != nil:
		return Outcome{Rejection: s.dismiss(*cmd.Dismiss, cmd.By)}
	case cmd.SetMode != nil:
		return Outcome{Rejection: s.setMode(*cmd.SetMode, cmd.By)}
	case cmd.SetEvents != nil:
		s.Events, s.Revision = cmd.SetEvents.Events, s.Index
		return Outcome{}
	case cmd.Takeover != nil:
		return Outcome{Rejection: s.takeOver(*cmd.Takeover, cmd.By)}
	case cmd.Note != nil:
		s.record(cmd.By, cmd.Note.Action, cmd.Note.Outcome)
		s.History[len(s.History)-1].Wipe = cmd.Note.Wipe
	default:
		return Outcome{Rejection: s.runOnStreams(cmd)}
	}
	return Outcome{}
}

func (s *State) runOnStreams(cmd Command) Rejection {
	switch {
	case cmd.OpenStream != nil:
		return s.openStream(*cmd.OpenStream, cmd.By)
	case cmd.ClaimStream != nil:
		return s.claimStream(*cmd.ClaimStream, cmd.By)
	case cmd.MoveStream != nil:
		return s.moveStream(*cmd.MoveStream, cmd.By)
	case cmd.ReleaseStream != nil:
		return s.releaseStream(*cmd.ReleaseStream, cmd.By)
	case cmd.OverflowStream != nil:
		return s.overflowStream(*cmd.OverflowStream, cmd.By)
	case cmd.ResetStreams != nil:
		return s.resetStreams(*cmd.ResetStreams, cmd.By)
	case cmd.StartTag != nil:
		return s.startTag(*cmd.StartTag, cmd.By)
	case cmd.UpdateTag != nil:
		return s.updateTag(*cmd.UpdateTag, cmd.By)
	case cmd.DropTag != nil:
		return s.dropTag(*cmd.DropTag)
	case cmd.Grant != nil:
		return s.grant(*cmd.Grant)
	case cmd.SwitchOver != nil:
		return s.switchOver(*cmd.SwitchOver, cmd.By)
	}
	return Malformed
}

func (s *State) join(join Join, by Actor) Outcome {
	joiner := join.Member
	if s.Has(joiner.ID) {
		return Outcome{}
	}
	if holder, ok := s.Named(joiner.Name); ok && !slices.Contains(join.Replaces, holder.ID) {
		return Outcome{Rejection: NameTaken}
	}
	members := []Member{joiner}
	for _, m := range s.Members {
		if slices.Contains(join.Replaces, m.ID) {
			s.record(by, ActionReplace, fmt.Sprintf("%s at %s replaced %s at %s", joiner.Name, joiner.Addr, m.Name, m.Addr))
			continue
		}
		members = append(members, m)
	}
	s.setMembers(members)
	return Outcome{}
}

func (s *State) update(live []Member) {
	for _, m := range live {
		if s.Stale(m) {
			record, _ := s.Member(m.ID)
			s.setMembers(append(s.Others(m.ID), s.refreshed(record, m)))
		}
	}
}

func (s *State) remove(remove Remove, by Actor) Outcome {
	m, ok := s.Member(remove.ID)
	if !ok {
		return Outcome{Rejection: NoMember}
	}
	if len(s.Members) == 1 {
		return Outcome{Rejection: LastMember}
	}
	s.setMembers(s.Others(m.ID))
	if remove.Leaving {
		s.record(by, ActionLeave, m.Name+" left on a clean stop")
	} else {
		s.record(by, ActionRemove, fmt.Sprintf("removed %s at %s", m.Name, m.Addr))
	}
	return Outcome{}
}

// setMembers takes ownership of members.
func (s *State) setMembers(members []Member) {
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	s.Members, s.Revision = members, s.Index
}
