package raftfsm

import (
	"slices"
	"strconv"
	"testing"
)

func TestDismissalsAreRecordedOnceBoundedAndOutliveARecovery(t *testing.T) {
	founder := Member{ID: "1", Name: "a"}
	dismiss := func(s State, id string) (State, Outcome) {
		return s.Apply(s.Index+1, Command{Dismiss: &Dismiss{ID: id, Problem: "problem " + id}})
	}
	state := Founded("cluster", founder, 0)
	if _, outcome := dismiss(state.AtLevel(Level1), "first"); outcome.Rejection != BelowLevel {
		t.Errorf("at level 1: %+v", outcome)
	}
	state, _ = dismiss(state, "first")
	state, _ = dismiss(state, "first")
	if len(state.Dismissed) != 1 || len(state.History) != 1 || state.History[0].Outcome != "problem first" {
		t.Errorf("after dismissing one problem twice: %+v", state)
	}
	for i := range maxDismissed {
		state, _ = dismiss(state, strconv.Itoa(i))
	}
	if len(state.Dismissed) != maxDismissed || slices.Contains(state.Dismissed, "first") {
		t.Errorf("the oldest did not make room: %v", state.Dismissed)
	}
	if recovered := state.Recovered("next", founder, 0, Actor{}); !slices.Equal(recovered.Dismissed, state.Dismissed) {
		t.Errorf("a recovery kept %v", recovered.Dismissed)
	}
}
