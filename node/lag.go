package node

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/words"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/internal/replicas"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodLag  = "lag"
	lagTimeout = time.Second
	// A member that answers and is this many seconds behind is a problem.
	problemLag = 30
)

// lagRequest carries the members' vectors, by id, which are fresher than the last heartbeat's.
type lagRequest struct {
	Epoch   uint64                 `json:"epoch"`
	Vectors map[string]crdt.Vector `json:"vectors"`
}

// askLags has this node, and each peer that has reported, say how far the others are behind it.
func (n *Node) askLags(ctx context.Context, reports []replicas.Answer[replicas.Report]) []replicas.Answer[map[string]float64] {
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	view := n.cluster.View()
	request, asked := lagRequest{view.Epoch, map[string]crdt.Vector{}}, []raftfsm.Member{view.Self}
	for _, a := range reports {
		if a.Err == nil && a.Reply.Epoch == view.Epoch {
			if request.Vectors[a.Member.ID] = append(crdt.Vector{}, a.Reply.Vector...); a.Member.ID != view.Self.ID {
				asked = append(asked, a.Member)
			}
		}
	}
	return replicas.AskAll(asked, func(m raftfsm.Member) (map[string]float64, error) {
		if m.ID == view.Self.ID { // whatever has become of ctx
			return n.lags(ctx, m, request)
		}
		return cluster.Call[lagRequest, map[string]float64](ctx, n.cluster, m, methodLag, request)
	})
}

func (n *Node) lags(_ context.Context, _ raftfsm.Member, request lagRequest) (map[string]float64, error) {
	view, seconds := n.cluster.View(), map[string]float64{}
	if request.Epoch != view.Epoch {
		request.Vectors = nil
	}
	for _, m := range view.Peers {
		seconds[m.ID] = math.Round(n.links.Lag(m.ID, request.Vectors[m.ID]).Seconds()*1000) / 1000
	}
	return seconds, nil
}

// addLags returns the problems among them.
func addLags(status *admin.Status, lags []replicas.Answer[map[string]float64], self string) (problems []admin.Problem) {
	for i := range status.Members {
		m, worst := &status.Members[i], 0.0
		m.BehindSeconds = map[string]float64{}
		for _, a := range lags {
			seconds, known := a.Reply[m.ID]
			if known {
				m.BehindSeconds[a.Member.Name], worst = seconds, max(worst, seconds)
			}
			if a.Member.ID == self {
				m.LagSeconds = seconds
			}
		}
		if m.Reachable && !m.Fenced && worst >= problemLag {
			problems = append(problems, admin.Problem{
				What: fmt.Sprintf("%s lacks writes that are %s old", m.Name, words.Span(worst)),
				Next: "if it has just come back, wait for it to catch up; otherwise check its log, its disk and its links to the others",
			})
		}
	}
	return problems
}
