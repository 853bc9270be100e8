package node

import (
	"context"
	"slices"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/internal/replicas"
	"github.com/sluicedb/sluice/node/internal/restore"
	"github.com/sluicedb/sluice/node/internal/streams"
	"github.com/sluicedb/sluice/raftfsm"
)

const recentResets = 5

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
