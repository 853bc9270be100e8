package health

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
)

var (
	memberSkipped      = warning("member_skipped")
	behindPeers        = unfit("behind_peers")
	decisionsAbandoned = critical("decisions_abandoned")
)

// Step says which members keep in step with the writes of their site. It lists only those that answered and serve data.
type Step []admin.Member

func (s Step) problems() (problems []admin.Problem) {
	for _, m := range s {
		if len(m.SkippedBy) == 0 {
			continue
		}
		kind := memberSkipped
		if slices.ContainsFunc(m.SkippedBy, s.inStep) {
			kind = behindPeers
		}
		problems = append(problems, kind.problem(details{
			member: m.Name,
			what:   fmt.Sprintf("%s was late with the writes of %s, which no longer wait for it, so a read there can miss them", m.Name, list(m.SkippedBy)),
			next:   "it is waited for again once it has caught up; if this lasts, check its load, its disk and its links, and give distant nodes another --site",
		}))
	}
	return problems
}

// inStep reports whether nobody skips a member. Only such a member can make another unfit. It is
// fit itself, so load that makes all of them late takes none out of service.
func (s Step) inStep(name string) bool {
	return slices.ContainsFunc(s, func(m admin.Member) bool { return m.Name == name && len(m.SkippedBy) == 0 })
}

// Unfitness returns the problem for which a member should get no clients, if it has one.
func (s Step) Unfitness(name string) (admin.Problem, bool) {
	for _, problem := range s.problems() {
		if problem.Member == name && problem.Unfit {
			return problem, true
		}
	}
	return admin.Problem{}, false
}

// Decisions is what the control state says of decided commands.
type Decisions struct {
	AbandonedAt uint64 // the entry that last gave some up, or zero
}

func (d Decisions) problems() []admin.Problem {
	if d.AbandonedAt == 0 {
		return nil
	}
	return []admin.Problem{decisionsAbandoned.problem(details{
		what:       "some conditional writes or pops were committed, but depended on writes that every member has since lost, so they were given up",
		next:       "check whether a lock or a job of that time needs mending",
		commands:   run("see when", "sluice node admin history"),
		occurrence: fmt.Sprint(d.AbandonedAt),
	})}
}
