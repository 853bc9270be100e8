package health

import (
	"fmt"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

var (
	memberLagging  = warning("member_lagging")
	sweepHeldBack  = warning("sweep_held_back")
	policiesDiffer = warning("policies_differ")
)

// A member that answers and is this many seconds behind is a problem.
const problemLag = 30

// Replicas says how the members' copies of the data stand to each other.
type Replicas struct {
	Members []admin.Member // with their lags filled in
	// SweepAwaits names the members that an overdue sweep of expired keys waits for.
	SweepAwaits []string
}

func (r Replicas) problems() (problems []admin.Problem) {
	for _, m := range r.Members {
		worst := 0.0
		for _, seconds := range m.BehindSeconds {
			worst = max(worst, seconds)
		}
		if m.Reachable && !m.Fenced && worst >= problemLag {
			problems = append(problems, memberLagging.problem(details{
				member: m.Name,
				what:   fmt.Sprintf("%s lacks writes that are %s old", m.Name, words.Span(worst)),
				next:   "if it has just come back, wait for it to catch up; otherwise check its log, its disk and its links to the others",
			}))
		}
	}
	if admin.PoliciesDiffer(r.Members) {
		problems = append(problems, policiesDiffer.problem(details{
			what: "a full member refuses writes, because the eviction policy in force is " + words.Eviction(r.Members),
			next: "restart the members that differ, so that all have the same --maxmemory-policy",
		}))
	}
	for _, name := range r.SweepAwaits {
		problems = append(problems, sweepHeldBack.problem(details{
			member:   name,
			what:     name + " holds back the sweep, so expired keys and deleted counters keep their space",
			next:     "bring it back",
			commands: removeCommand(name),
		}))
	}
	return problems
}
