package health

import (
	"strings"

	"github.com/sluicedb/sluice/node/admin"
)

var olderMemberProblem = critical("older_member_problem")

// Answer is what one member said of itself.
type Answer struct {
	Member   string
	Problems []admin.Problem
	// Untyped holds the problems of a member of release 0.1.0, which have only words.
	Untyped []admin.Problem
	// Silent means that the member answers pings, but did not answer this question in time.
	Silent bool
}

func (a Answer) problems() []admin.Problem {
	if a.Silent {
		return []admin.Problem{memberUnreachable.problem(details{
			member: a.Member,
			what:   a.Member + " answers pings, but did not say in time how it is",
			next:   "if this lasts, check its load, its disk and its log",
		})}
	}
	problems := a.Problems
	for _, p := range a.Untyped {
		problems = append(problems, olderMemberProblem.problem(details{member: a.Member, what: a.Member + " " + p.What, next: p.Next}))
	}
	return problems
}

// Untyped words a member's own problems for a member of release 0.1.0, which shows
// only the words, and puts the sender's name before them.
func Untyped(name string, problems []admin.Problem) []admin.Problem {
	var untyped []admin.Problem
	for _, p := range problems {
		what, named := strings.CutPrefix(p.What, name+" ")
		if !named {
			what = "reports that " + what
		}
		untyped = append(untyped, admin.Problem{What: what, Next: p.Advice()})
	}
	return untyped
}
