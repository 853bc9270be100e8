package raftfsm

import "slices"

// ActionDismiss is the action of a dismissed problem in a history.
const ActionDismiss = "dismiss"

// maxDismissed bounds the dismissals that are remembered. The oldest makes room,
// which errs on the safe side: its problem shows again, if it still stands.
const maxDismissed = 256

// Dismiss records that an admin accepts one occurrence of a problem.
type Dismiss struct {
	ID      string `json:"id"`      // of the occurrence
	Problem string `json:"problem"` // in words, for the history
}

func (s *State) dismiss(dismiss Dismiss, by Actor) Rejection {
	if dismiss.ID == "" {
		return Malformed
	}
	if slices.Contains(s.Dismissed, dismiss.ID) {
		return ""
	}
	kept := s.Dismissed[max(0, len(s.Dismissed)-maxDismissed+1):]
	s.Dismissed, s.Revision = slices.Concat(kept, []string{dismiss.ID}), s.Index
	s.record(by, ActionDismiss, dismiss.Problem)
	return ""
}
