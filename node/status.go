package node

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/jobs/epochs"
	"github.com/sluicedb/sluice/node/internal/peers/replicas"
	"github.com/sluicedb/sluice/raftfsm"
)

const recentResets = 5

// status is the control plane's status with the data plane's lag and the verdict added.
// Any user may see it, so it leaves out the addresses of clients and of readers.
func (n *Node) status(ctx context.Context) admin.Status {
	began := time.Now()
	control, _ := n.cluster.Control()
	var (
		status     admin.Status
		membership health.Membership
		backups    health.Backups
		following  health.DR
		reports    cluster.Answers[replicas.Report]
		lags       cluster.Answers[map[string]float64]
		listed     = []admin.Stream{}
		held       epochs.Inventory
	)
	f := facts{n}
	concurrent.All(
		func() { backups = f.backups(ctx, control) },
		func() { held = n.epochs.Inventory(ctx) },
		func() { following = n.dr.Facts(ctx, control) },
		func() { status, membership = n.cluster.Status(ctx) },
		func() { reports = n.replicas.Reports(ctx); lags = n.askLags(ctx, reports) },
		func() {
			if len(control.Streams) > 0 {
				listed = n.streams.List(ctx).Streams
			}
		},
	)
	addLags(&status, lags, n.cluster.View().Self.ID)
	answers, forgets := f.ask(ctx, status.Members, reports)
	problems := health.Shared{
		Self: f.name(), Answers: answers, Membership: membership,
		Replicas:  health.Replicas{Members: status.Members, SweepAwaits: n.replicas.SweepAwaits(reports)},
		Decisions: health.Decisions{AbandonedAt: control.Decisions.AbandonedAt},
		Backups:   backups, DR: following, Streams: health.Streams{Open: listed, Ended: control.Endings},
	}.Problems()
	status.Problems, status.Dismissed = health.Sift(problems, control.Dismissed)
	if ctx.Err() == nil { // a survey that was cut short finds members unreachable that are not
		n.monitor.note(status.Problems, began)
	}
	for i := range listed {
		listed[i].ReaderAddr = ""
	}
	status.Streams, status.Tags, status.RecentResets = listed, tagStates(control, backups, following), latestResets(control, forgets)
	status.KeptEpochs, status.Fixtures, status.FlushRetentionSeconds = held.Kept, held.Fixtures, held.Retention.Seconds()
	return status
}

func tagStates(control raftfsm.State, backups health.Backups, following health.DR) []admin.TagState {
	live := map[string]admin.TagState{following.Tag.Run: following.State()} // by run
	for _, job := range backups.Jobs {
		live[job.Tag.Run] = job.State()
	}
	states := []admin.TagState{}
	for _, tag := range control.Tags {
		state, known := live[tag.Run]
		if !known {
			state = admin.TagState{Kind: string(tag.Kind), Tag: tag.Name, State: string(tag.State), Error: tag.Error}
		}
		states = append(states, state)
	}
	return states
}

// latestResets merges the history's resets with the members' forgets, newest first.
func latestResets(control raftfsm.State, forgets []admin.Event) []admin.Event {
	kinds := []string{raftfsm.ActionFlushDB, raftfsm.ActionPurge, raftfsm.ActionResetStreams, raftfsm.ActionOverflow, raftfsm.ActionRecover, raftfsm.ActionFlush}
	events := []admin.Event{}
	for _, event := range slices.Backward(control.History) {
		if (event.Began != 0 || slices.Contains(kinds, event.Action)) && len(events) < recentResets {
			event.By.Client = ""
			events = append(events, cluster.Event(event))
		}
	}
	// The history's own order stands, even where the members' clocks disagree with it.
	for _, forget := range forgets {
		before := slices.IndexFunc(events, func(event admin.Event) bool { return !event.Time.After(forget.Time) })
		if before < 0 {
			before = len(events)
		}
		events = slices.Insert(events, before, forget)
	}
	return events[:min(len(events), recentResets)]
}
