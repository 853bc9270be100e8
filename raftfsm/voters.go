package raftfsm

import (
	"cmp"
	"slices"
)

const maxVoters = 5

// PlanVoters returns the sorted ids of the members that should vote: the
// largest odd number up to five, disks first, with as few changes as possible.
// Only a fit member (reachable and caught up) gains a vote, and a plan whose
// majority is not fit is dropped in favour of the members that vote now.
func PlanVoters(members []Member, voters []string, leader string, fit func(id string) bool) []string {
	var current []string
	var candidates []Member
	for _, m := range members {
		votes := slices.Contains(voters, m.ID)
		if votes {
			current = append(current, m.ID)
		}
		if votes || fit(m.ID) {
			candidates = append(candidates, m)
		}
	}
	want := largestOdd(min(maxVoters, len(members)))
	surplus := len(current) > want
	slices.SortStableFunc(candidates, func(a, b Member) int {
		return cmp.Or(
			// A voter that is down keeps its vote, unless one has to go anyway.
			trueFirst(!surplus || fit(a.ID), !surplus || fit(b.ID)),
			trueFirst(a.Disk, b.Disk),
			trueFirst(slices.Contains(current, a.ID), slices.Contains(current, b.ID)),
			trueFirst(a.ID == leader, b.ID == leader),
			trueFirst(fit(a.ID), fit(b.ID)),
		)
	})
	// An even number is kept while the member that will make it odd catches up.
	size := min(want, max(len(current), largestOdd(len(candidates))))

	var plan []string
	fitVotes := 0
	for _, m := range candidates[:size] {
		plan = append(plan, m.ID)
		if fit(m.ID) {
			fitVotes++
		}
	}
	if fitVotes <= size/2 {
		plan = current
	}
	slices.Sort(plan)
	return plan
}

func largestOdd(n int) int { return max(0, n-(n+1)%2) }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
