// Package health turns facts about a cluster into its problems. It is the one place
// that decides what is wrong, how bad that is and what to do next; every surface,
// from `sluice node status` to /readyz, only shows what it returns.
//
// It is pure: it reads no clock, does no I/O, and imports none of the packages that
// supply its facts. Each area has one file, which holds its facts, codes and rules.
//
// Facts are of two kinds. Own facts are what a member knows of itself without asking
// anyone. Each member applies its own rules to them and sends the problems, so a member
// can report a code that the one who asks has never heard of. Shared facts are what
// the member that was asked gathers about the whole cluster.
package health

import (
	"cmp"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
)

// Own is what a member knows of itself. Gathering it must be cheap and must not wait for a peer.
type Own struct {
	Name     string
	Standing Standing
	Storage  Storage
	Version  OwnVersion
}

// Problems applies the rules for a member's own facts.
func (o Own) Problems() []admin.Problem {
	return slices.Concat(o.Standing.problems(o.Name), o.Storage.problems(o.Name), o.Version.problems(o.Name))
}

// Shared is what the member that was asked has gathered about its cluster.
type Shared struct {
	Self       string   // its name
	Answers    []Answer // from itself, and from each member that it reaches
	Membership Membership
	Replicas   Replicas
	Decisions  Decisions
	Backups    Backups
	DR         DR
	Streams    Streams
}

// Problems is the verdict on a cluster, with the critical problems first. It is never nil.
func (s Shared) Problems() []admin.Problem {
	var reported []admin.Problem
	for _, answer := range s.Answers {
		reported = append(reported, answer.problems()...)
	}
	all := slices.Concat(reported, s.Membership.problems(s.Self, reported), s.Replicas.problems(), s.Decisions.problems(),
		s.Backups.problems(), s.DR.problems(), s.Streams.problems())

	// Several members may report the same thing, such as a stranger that dials them all.
	verdict := []admin.Problem{}
	for _, problem := range all {
		if !slices.ContainsFunc(verdict, func(p admin.Problem) bool { return p.Code == problem.Code && p.What == problem.What }) {
			verdict = append(verdict, problem)
		}
	}
	slices.SortStableFunc(verdict, func(a, b admin.Problem) int { return cmp.Compare(rank(a), rank(b)) })
	return verdict
}

func rank(p admin.Problem) int {
	if p.Severity == admin.Critical {
		return 0
	}
	return 1
}
