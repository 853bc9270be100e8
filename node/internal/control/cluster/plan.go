package cluster

import (
	"slices"

	"github.com/sluicedb/sluice/raftfsm"
)

// plan returns those of members that should vote.
//
// It plans for the cluster that will be left when all who are leaving have gone. To
// plan for one departure at a time would give the vote and the lead to the next
// member that leaves, which would give them back.
func (r roll) plan(members []raftfsm.Member, voters []string, leader string, fit func(id string) bool) []string {
	plan := raftfsm.PlanVoters(members, voters, leader, fit)

	staying := r.except(members, func(report Report) bool { return report.leaving })
	if better := raftfsm.PlanVoters(staying, voters, leader, fit); r.quorum(better) {
		members, plan = staying, better
	}

	// A voter whose disk has failed gives its vote to a spare member. With none to spare
	// it keeps the vote, as one that is down does: fewer voters would be no safer.
	able := r.except(members, func(report Report) bool { return report.abstains })
	if better := raftfsm.PlanVoters(able, voters, leader, fit); r.quorum(better) && len(better) >= len(plan) {
		plan = better
	}
	return plan
}

func (r roll) except(members []raftfsm.Member, match func(Report) bool) []raftfsm.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m raftfsm.Member) bool { return match(r.of(m.ID)) })
}

// heir picks the voter of plan that a leader should hand over to. It is never one that
// is leaving, so when all are leaving the leader sees the others out and goes last.
func (r roll) heir(plan []string, fit func(id string) bool) (raftfsm.Member, bool) {
	for _, id := range plan {
		if report := r.of(id); fit(id) && !report.leaving {
			return report.Member, true
		}
	}
	return raftfsm.Member{}, false
}
