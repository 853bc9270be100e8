package node

import (
	"context"
	"math"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/peers/replicas"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodLag  = "lag"
	lagTimeout = time.Second
)

// lagRequest carries the members' vectors, by id, which are fresher than the last heartbeat's.
type lagRequest struct {
	Epoch   uint64                 `json:"epoch"`
	Vectors map[string]crdt.Vector `json:"vectors"`
}

// askLags has this node, and each peer that has reported, say how far the others are behind it.
func (n *Node) askLags(ctx context.Context, reports cluster.Answers[replicas.Report]) cluster.Answers[map[string]float64] {
	view := n.cluster.View()
	request := lagRequest{view.Epoch, map[string]crdt.Vector{}}
	var peers []raftfsm.Member
	for _, a := range reports.Answered() {
		if a.Reply.Epoch != view.Epoch {
			continue
		}
		request.Vectors[a.Member.ID] = append(crdt.Vector{}, a.Reply.Vector...)
		if a.Member.ID != view.Self.ID {
			peers = append(peers, a.Member)
		}
	}
	own := cluster.Answer[map[string]float64]{Member: view.Self}
	own.Reply, own.Err = n.lags(ctx, view.Self, request) // a direct call, which works although ctx has ended
	return append(cluster.Poll[lagRequest, map[string]float64](ctx, n.cluster, peers, lagTimeout, methodLag, request), own)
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

// addLags fills in how far behind each member is.
func addLags(status *admin.Status, lags cluster.Answers[map[string]float64], self string) {
	for i := range status.Members {
		m := &status.Members[i]
		m.BehindSeconds = map[string]float64{}
		for _, a := range lags {
			seconds, known := a.Reply[m.ID]
			if known {
				m.BehindSeconds[a.Member.Name] = seconds
			}
			if a.Member.ID == self {
				m.LagSeconds = seconds
			}
		}
	}
}
