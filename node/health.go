package node

import (
	"context"
	"errors"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/replicas"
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

func (f facts) answer(context.Context, raftfsm.Member, struct{}) ([]admin.Problem, error) {
	return f.ownProblems(), nil
}

// ask has this node, and each peer that the survey reached, say what ails it.
func (f facts) ask(ctx context.Context, members []admin.Member, reports []replicas.Answer[replicas.Report]) []health.Answer {
	ctx, cancel := context.WithTimeout(ctx, problemsTimeout)
	defer cancel()
	reached := map[string]bool{}
	for _, m := range members {
		reached[m.ID] = m.Reachable
	}
	var peers []replicas.Answer[replicas.Report]
	for _, report := range reports[1:] { // the first is this node's
		if reached[report.Member.ID] {
			peers = append(peers, report)
		}
	}
	own := health.Answer{Member: f.name(), Problems: f.ownProblems()}
	return append([]health.Answer{own}, concurrent.Map(peers, func(report replicas.Answer[replicas.Report]) health.Answer {
		problems, err := cluster.Call[struct{}, []admin.Problem](ctx, f.n.cluster, report.Member, methodProblems, struct{}{})
		if _, refused := errors.AsType[*admin.Error](err); refused { // release 0.1.0 lacks the method
			return health.Answer{Member: report.Member.Name, Untyped: report.Reply.Problems}
		}
		return health.Answer{Member: report.Member.Name, Problems: problems, Silent: err != nil}
	})...)
}
