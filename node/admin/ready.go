package admin

import (
	"errors"
	"fmt"
	"slices"
)

// The codes of the problems that a member has while it answers LOADING for want of its cluster's data.
const (
	ProblemFilling   = "filling"
	ProblemFillStuck = "fill_stuck"
)

// Filling reports whether some member that answered is filling from its peers.
func (s Status) Filling() bool {
	return slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Code == ProblemFilling || p.Code == ProblemFillStuck })
}

// Reachable counts the members that answered.
func (s Status) Reachable() (n int) {
	for _, m := range s.Members {
		if m.Reachable {
			n++
		}
	}
	return n
}

// Obstacle returns nil if the node is a member, reaches that many members and has a
// leader, and none of them has yet to fill. If it reaches all of them, the voters must have been chosen too.
func (s Status) Obstacle(members int) error {
	var reason string
	up := s.Reachable()
	switch {
	case s.ClusterID == "":
		reason = s.Name + " has not joined a cluster"
	case !slices.ContainsFunc(s.Members, func(m Member) bool { return m.Name == s.Name }):
		reason = s.Name + " is not a member of cluster " + s.ClusterID
	case up < members:
		reason = fmt.Sprintf("%d of %d members are reachable", up, members)
	case s.Leader == "":
		reason = "there is no leader"
	case up == len(s.Members) && !s.Settled:
		reason = "the leader is still choosing voters"
	case s.Filling():
		reason = "a member has yet to fill"
	default:
		return nil
	}
	for _, problem := range s.Problems {
		reason += "\n" + problem.String()
	}
	return errors.New(reason)
}
