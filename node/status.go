package node

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/internal/words"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/internal/replicas"
	"github.com/sluicedb/sluice/node/internal/restore"
	"github.com/sluicedb/sluice/node/internal/streams"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodLag  = "lag"
	lagTimeout = time.Second
	// A member that answers and is this many seconds behind is a problem.
	problemLag   = 30
	recentResets = 5
)

// status is the control plane's status with the data plane's lag and problems added.
// Any user may see it, so it leaves out the addresses of clients and of readers.
func (n *Node) status(ctx context.Context) admin.Status {
	control, _ := n.cluster.Control()
	var (
		status  admin.Status
		reports []replicas.Answer[replicas.Report]
		lags    []replicas.Answer[map[string]float64]
		listed  = []admin.Stream{}
	)
	concurrent.All(
		func() { status = n.cluster.Status(ctx) },
		func() { reports = n.replicas.Reports(ctx); lags = n.askLags(ctx, reports) },
		func() {
			if len(control.Streams) > 0 {
				listed = n.streams.List(ctx).Streams
			}
		},
	)
	for _, a := range reports {
		for _, p := range a.Reply.Problems {
			status.Problems = append(status.Problems, admin.Problem{What: a.Member.Name + " " + p.What, Next: p.Next})
		}
	}
	lagging := addLags(&status, lags, n.cluster.View().Self.ID)
	status.Problems = slices.Concat(status.Problems, lagging, n.replicas.SweepProblems(reports), streams.Problems(listed), restore.Problems(control))
	if status.Problems == nil {
		status.Problems = []admin.Problem{}
	}
	for i := range listed {
		listed[i].ReaderAddr = ""
	}
	status.Streams, status.Tags, status.RecentResets = listed, tagStates(control), latestResets(control)
	return status
}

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

func tagStates(control raftfsm.State) []admin.TagState {
	states := []admin.TagState{}
	for _, tag := range control.Tags {
		states = append(states, admin.TagState{Kind: string(tag.Kind), Tag: tag.Name, State: string(tag.State)})
	}
	return states
}

func latestResets(control raftfsm.State) []admin.Event {
	kinds := []string{raftfsm.ActionFlush, raftfsm.ActionFlushDB, raftfsm.ActionResetStreams, raftfsm.ActionOverflow, raftfsm.ActionRecover}
	events := []admin.Event{}
	for _, event := range slices.Backward(control.History) {
		if event.By.Client = ""; slices.Contains(kinds, event.Action) && len(events) < recentResets {
			events = append(events, cluster.Event(event))
		}
	}
	return events
}

// dataProblems lists what ails this node's data, each worded to follow its name.
func (n *Node) dataProblems() (problems []admin.Problem) {
	st := n.store.DB().Stats()
	if st.Damage != nil {
		return []admin.Problem{{What: "has damaged data: " + st.Damage.Error(), Next: "stop it, check its disk, and start it on an empty data directory"}}
	}
	if st.Refusal != nil {
		problems = append(problems, admin.Problem{What: "refuses writes: " + st.Refusal.Error(), Next: "make room on it; writes resume by themselves"})
	}
	if stall := n.links.Stall(); stall != nil {
		problems = append(problems, admin.Problem{What: "cannot apply its peers' writes: " + stall.Error(), Next: "mend that, and it catches up by itself"})
	}
	return problems
}
