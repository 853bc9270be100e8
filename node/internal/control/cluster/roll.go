package cluster

import (
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

// roll is the result of one survey.
type roll []Report

func (r roll) of(id string) Report {
	if i := slices.IndexFunc(r, func(report Report) bool { return report.Member.ID == id }); i >= 0 {
		return r[i]
	}
	return Report{}
}

func (r roll) reachable(id string) bool { return r.of(id).Reachable }

// canVote reports whether a member answered, and its Raft server runs.
func (r roll) canVote(id string) bool {
	report := r.of(id)
	return report.Reachable && !report.abstains
}

func (r roll) names(match func(Report) bool) []string {
	var names []string
	for _, report := range r {
		if match(report) {
			names = append(names, report.Member.Name)
		}
	}
	return names
}

func (r roll) missing() []string {
	return r.names(func(report Report) bool { return !report.Reachable })
}

// present returns the members that answered.
func (r roll) present() (members []raftfsm.Member) {
	for _, report := range r {
		if report.Reachable {
			members = append(members, report.Member)
		}
	}
	return members
}

// skippers names the members whose writes do not wait for one that serves data. It is never nil.
func (r roll) skippers(of Report) []string {
	return append([]string{}, r.names(func(report Report) bool {
		return of.Reachable && !of.Fenced && !report.Fenced && slices.Contains(report.skips, of.Member.ID)
	})...)
}

func (r roll) step() (step health.Step) {
	for _, report := range r {
		if report.Reachable && !report.Fenced {
			step = append(step, admin.Member{Name: report.Member.Name, SkippedBy: r.skippers(report)})
		}
	}
	return step
}

// epoch is the latest that any member's data is in. A flush to an earlier one would delete nothing there.
func (r roll) epoch() (latest uint64) {
	for _, report := range r {
		latest = max(latest, report.Epoch)
	}
	return latest
}

// leader returns a member that answered and says that it leads.
func (r roll) leader() (raftfsm.Member, bool) {
	if i := slices.IndexFunc(r, func(report Report) bool { return report.leading }); i >= 0 {
		return r[i].Member, true
	}
	return raftfsm.Member{}, false
}

func (r roll) quorum(voters []string) bool {
	votes := 0
	for _, id := range voters {
		if r.canVote(id) {
			votes++
		}
	}
	return votes > len(voters)/2
}

// stale returns the members that run with other settings than their records show.
func (r roll) stale(state raftfsm.State) []raftfsm.Member {
	var live []raftfsm.Member
	for _, report := range r {
		if report.Reachable && state.Stale(report.Member) {
			live = append(live, state.Recordable(report.Member))
		}
	}
	return live
}

// lagging reports whether a member that could vote lacks the last change of members or voters.
func (r roll) lagging(state raftfsm.State) bool {
	return slices.ContainsFunc(r, func(report Report) bool { return r.canVote(report.Member.ID) && report.applied < state.Revision })
}

// fit says who can be relied on to vote.
func (r roll) fit(state raftfsm.State) func(id string) bool {
	return func(id string) bool {
		return r.canVote(id) && (state.IsVoter(id) || r.of(id).applied >= state.Revision)
	}
}

// settled reports whether the leader has nothing left to change. A member that is entering cannot vote yet, but soon will.
func (r roll) settled(state raftfsm.State) bool {
	leader, ok := r.leader()
	entering := slices.ContainsFunc(r, func(report Report) bool { return report.entering })
	return ok && !entering && !r.lagging(state) && len(r.stale(state)) == 0 &&
		slices.Equal(state.Voters, r.plan(state.Members, state.Voters, leader.ID, r.canVote))
}

func list(names []string) string { return strings.Join(names, ", ") }
