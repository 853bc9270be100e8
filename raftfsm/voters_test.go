package raftfsm

import (
	"strings"
	"testing"
	"unicode"
)

func TestPlanVoters(t *testing.T) {
	// Each letter is a member, a capital one with a disk.
	for _, tc := range []struct{ name, members, voters, leader, down, want string }{
		{"two need one voter", "ab", "b", "b", "", "b"},
		{"a disk takes the vote", "aB", "a", "a", "", "B"},
		{"three vote", "abc", "a", "a", "", "abc"},
		{"no even step while one catches up", "abc", "a", "a", "c", "a"},
		{"a fourth does not vote", "abcd", "bcd", "b", "", "bcd"},
		{"five at most, disks first", "abCDEFG", "abC", "a", "", "CDEFG"},
		{"a voter that is down keeps its vote", "abcd", "abc", "a", "c", "abc"},
		{"a disk that is down gains none", "abcD", "abc", "a", "D", "abc"},
		{"the leader keeps the last vote", "ab", "abc", "b", "", "b"},
		{"the last vote goes to one that is up", "Ab", "Abc", "b", "A", "b"},
		{"two wait for a replacement", "abd", "abc", "a", "d", "ab"},
		{"shrinking drops those that are down", "abde", "abcde", "a", "de", "abd"},
		{"nobody can take over", "b", "a", "a", "b", ""},
	} {
		var members []Member
		for _, id := range tc.members {
			members = append(members, Member{ID: string(id), Disk: unicode.IsUpper(id)})
		}
		fit := func(id string) bool { return !strings.Contains(tc.down, id) }
		plan := PlanVoters(members, strings.Split(tc.voters, ""), tc.leader, fit)
		if got := strings.Join(plan, ""); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
		if again := strings.Join(PlanVoters(members, plan, tc.leader, fit), ""); again != tc.want {
			t.Errorf("%s: the plan is not stable: %q follows it", tc.name, again)
		}
	}
}
