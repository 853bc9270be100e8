package node

import (
	"context"
	"slices"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/replicas"
	"github.com/sluicedb/sluice/raftfsm"
)

const recentResets = 5

// status is the control plane's status with the data plane's lag and the verdict added.
// Any user may see it, so it leaves out the addresses of clients and of readers.
func (n *Node) status(ctx context.Context) admin.Status {
	control, _ := n.cluster.Control()
	var (
		status     admin.Status
		membership health.Membership
		reports    []replicas.Answer[replicas.Report]
		lags       []replicas.Answer[map[string]float64]
		listed     = []admin.Stream{}
	)
	concurrent.All(
		func() { status, membership = n.cluster.Status(ctx) },
		func() { reports = n.replicas.Reports(ctx); lags = n.askLags(ctx, reports) },
		func() {
			if len(control.Streams) > 0 {
				listed = n.streams.List(ctx).Streams
			}
		},
	)
	addLags(&status, lags, n.cluster.View().Self.ID)
	f := facts{n}
	status.Problems = health.Shared{
		Self: f.name(), Answers: f.ask(ctx, status.Members, reports), Membership: membership,
		Replicas: health.Replicas{Members: status.Members, SweepAwaits: n.replicas.SweepAwaits(reports)},
		Versions: f.versions(control), Backups: f.backups(control), DR: f.dr(control), Streams: health.Streams{Open: listed},
	}.Problems()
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
