package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/peers/replicas"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodProblems  = "health.problems"
	problemsTimeout = 3 * time.Second
)

// facts gathers what package health judges. Each area's facts have a file of their own, facts_AREA.go.
type facts struct{ n *Node }

// ownProblems lists what ails this node. It waits for no peer.
func (f facts) ownProblems() []admin.Problem {
	return health.Own{Name: f.name(), Standing: f.n.cluster.Standing(), Storage: f.storage(), Version: f.ownVersion()}.Problems()
}

func (f facts) name() string { return f.n.cluster.Address().Name }

// untypedProblems is what a member of release 0.1.0 is told with each report on this node's data.
func (f facts) untypedProblems() []admin.Problem { return health.Untyped(f.name(), f.ownProblems()) }

// unfitness returns a problem for which this node should get no clients, if it has one.
func (f facts) unfitness() (admin.Problem, bool) {
	control, _ := f.n.cluster.Control()
	standing, _ := health.Sift(f.ownProblems(), control.Dismissed)
	for _, problem := range standing {
		if problem.Unfit {
			return problem, true
		}
	}
	return f.n.cluster.Step().Unfitness(f.name())
}

// selfReport is what a member tells the one that was asked for a status.
type selfReport struct {
	Problems []admin.Problem `json:"problems"`
	Forgets  []admin.Event   `json:"forgets"`
}

func (f facts) answer(context.Context, raftfsm.Member, struct{}) (selfReport, error) {
	return selfReport{Problems: f.ownProblems(), Forgets: f.n.resets.latestForgets()}, nil
}

// ask has this node, and each peer that the survey reached, say what ails it and when it last forgot.
func (f facts) ask(ctx context.Context, members []admin.Member, reports cluster.Answers[replicas.Report]) ([]health.Answer, []admin.Event) {
	var peers []raftfsm.Member
	untyped := map[string][]admin.Problem{}
	for _, report := range reports[1:] { // the first is this node's
		if slices.ContainsFunc(members, func(m admin.Member) bool { return m.ID == report.Member.ID && m.Reachable }) {
			peers, untyped[report.Member.ID] = append(peers, report.Member), report.Reply.Problems
		}
	}
	answers, forgets := []health.Answer{{Member: f.name(), Problems: f.ownProblems()}}, f.n.resets.latestForgets()
	for _, said := range cluster.Poll[struct{}, selfReport](ctx, f.n.cluster, peers, problemsTimeout, methodProblems, struct{}{}) {
		answer := health.Answer{Member: said.Member.Name, Problems: said.Reply.Problems, Silent: said.Err != nil}
		if _, refused := errors.AsType[*admin.Error](said.Err); refused { // release 0.1.0 lacks the method
			answer = health.Answer{Member: said.Member.Name, Untyped: untyped[said.Member.ID]}
		}
		answers, forgets = append(answers, answer), append(forgets, said.Reply.Forgets...)
	}
	return answers, forgets
}
