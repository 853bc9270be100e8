package health

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

var (
	noLeader          = warning("no_leader")
	noQuorum          = critical("no_quorum")
	memberUnreachable = warning("member_unreachable")
	nameTaken         = warning("name_taken")
)

// Membership is what a survey of the members found.
type Membership struct {
	Active  bool // the member that was asked takes part in a cluster
	Halted  bool // it has stopped being a member, so the others do not answer it
	Leader  bool // a member that answered leads
	Quorum  bool // most voters answered, and can vote
	Members []Member
	Step    Step
}

// Member is what the survey found of one member.
type Member struct {
	Name, Addr                    string
	Reachable, Fenced, AllowFlush bool
	// RecordedAs is the name that it stays on record under, if it was restarted under another member's.
	RecordedAs string
}

// problems takes the problems that the members reported of themselves, which say more than a survey can.
func (m Membership) problems(self string, reported []admin.Problem) (problems []admin.Problem) {
	if slices.ContainsFunc(reported, leftBehind.is) {
		// The rest follows from that, and the advice to recover would split the cluster again.
		return nil
	}
	switch {
	case !m.Active || m.Leader:
	case m.Quorum:
		problems = append(problems, noLeader.problem(details{what: "the cluster has no leader", next: "wait a few seconds for the election"}))
	default:
		problems = append(problems, noQuorum.problem(details{
			what:     "the cluster has no leader and no quorum: reads and plain writes go on, but conditional writes, pops, strict databases, flushes and membership changes cannot",
			next:     "start the missing voters, and mend those that cannot vote",
			commands: run("go on from one survivor, if they are gone for good", "sluice node admin recover"),
		}))
	}
	if m.Halted {
		return problems
	}
	for _, member := range m.Members {
		switch {
		case !member.Reachable:
			problems = append(problems, member.unreachable(m.Quorum))
		case member.Fenced && member.Name != self && !unfitByItself(reported, member.Name):
			problems = append(problems, member.fenced())
		case member.RecordedAs != "":
			problems = append(problems, nameTaken.problem(details{
				member: member.RecordedAs,
				what:   fmt.Sprintf("%s was restarted under the name of another member, %s, and stays on record as %[1]s", member.RecordedAs, member.Name),
				next:   "choose another name in its --addr",
			}))
		}
	}
	// A member that is unfit by its own account, as one that fills is, needs no second problem for being late.
	return append(problems, slices.DeleteFunc(m.Step.problems(), func(late admin.Problem) bool { return unfitByItself(reported, late.Member) })...)
}

func unfitByItself(reported []admin.Problem, name string) bool {
	return slices.ContainsFunc(reported, func(p admin.Problem) bool { return p.Unfit && p.Member == name })
}

func (m Member) unreachable(quorum bool) admin.Problem {
	d := details{
		member: m.Name,
		what:   fmt.Sprintf("%s at %s is unreachable", m.Name, m.Addr),
		next:   "check that it is running, in this cluster, and can be dialled",
	}
	if quorum { // a removal needs one
		d.commands = removeCommand(m.Name)
	}
	return memberUnreachable.problem(d)
}

func (m Member) fenced() admin.Problem {
	if m.AllowFlush {
		return fenced.problem(details{member: m.Name, what: m.Name + " is fenced", next: "see the status of that node"})
	}
	return fenced.problem(details{member: m.Name, what: m.Name + " is fenced: it holds data from before a flush", next: allowFlushWayOut})
}

func removeCommand(name string) []admin.Command {
	return run("remove it, if it is gone for good", "sluice node admin remove --name "+words.Shell(name))
}
