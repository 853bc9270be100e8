package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/internal/words"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// Status surveys the members. It fills in everything but their lag, which is
// the data plane's to know.
func (c *Cluster) Status(ctx context.Context) admin.Status {
	reports := c.peers.survey(ctx)
	now := c.ledger.now.Load()
	leader, _ := reports.leader()
	status := admin.Status{
		ClusterID: now.State.ClusterID, Epoch: now.Epoch, Leader: leader.Name, Name: now.Self.Name,
		Settled:  now.active() && reports.settled(now.State),
		ReadOnly: now.readOnly() != nil,
		Members:  []admin.Member{}, Problems: []admin.Problem{},
	}
	if _, problem := now.obstacle(); problem != nil {
		status.Problems = append(status.Problems, *problem)
	}
	if now.active() && leader.ID == "" {
		status.Problems = append(status.Problems, noLeader(reports, now.State))
	}
	if tag, locked := now.State.Lock(); locked && !tag.State.Active() {
		status.Problems = append(status.Problems, admin.Problem{
			What: fmt.Sprintf("DR tag %q has ended as %s, so this cluster follows nothing and is still read-only", tag.Name, tag.State),
			Next: "`sluice dr status` says why; `sluice dr abort` makes it writable, and keeps its data",
		})
	}
	for _, report := range reports {
		m := report.Member
		status.Members = append(status.Members, admin.Member{
			ID: m.ID, Name: m.Name, Addr: m.Addr, Version: m.Version, Voter: now.State.IsVoter(m.ID),
			Reachable: report.Reachable, AllowFlush: m.AllowFlush, AllowFlushDB: m.AllowFlushDB,
			Disk: m.Disk, Fenced: report.Fenced, Keys: report.Keys,
		})
		if problem, ok := memberProblem(report, now, reports.quorum(now.State.Voters)); ok && now.halt == nil {
			status.Problems = append(status.Problems, problem)
		}
	}
	slices.SortStableFunc(status.Members, func(a, b admin.Member) int { return cmp.Compare(a.Name, b.Name) })
	notices := c.notices.list()
	if slices.ContainsFunc(notices, isLeftBehind) { // the rest follows from that, and a second recovery would split the cluster
		status.Problems = nil
	}
	status.Problems = append(status.Problems, notices...)
	return status
}

func noLeader(reports roll, state raftfsm.State) admin.Problem {
	if reports.quorum(state.Voters) {
		return admin.Problem{What: "the cluster has no leader", Next: "wait a few seconds for the election"}
	}
	return admin.Problem{
		What: "the cluster has no leader and no quorum: reads and writes go on, but flushes and membership changes cannot",
		Next: recoverWayOut,
	}
}

func memberProblem(report Report, now *standing, quorum bool) (admin.Problem, bool) {
	m := report.Member
	holder, named := now.State.Named(m.Name)
	record, _ := now.State.Member(m.ID)
	switch {
	case !report.Reachable:
		next := "check that it is running, in this cluster, and can be dialled"
		if quorum {
			next += fmt.Sprintf("; if it is gone for good, run `sluice node admin remove --name %s`", words.Shell(m.Name))
		}
		return admin.Problem{What: fmt.Sprintf("%s at %s is unreachable", m.Name, m.Addr), Next: next}, true
	case report.Fenced && m.ID != now.Self.ID && !m.AllowFlush:
		return admin.Problem{What: m.Name + " is fenced: it holds data from before a flush", Next: fenceWayOut}, true
	case report.Fenced && m.ID != now.Self.ID:
		return admin.Problem{What: m.Name + " is fenced", Next: "see the status of that node"}, true
	case named && holder.ID != m.ID:
		return admin.Problem{
			What: fmt.Sprintf("%s was restarted under the name of another member, %s, and stays on record as %[1]s", record.Name, m.Name),
			Next: "choose another name in its --addr",
		}, true
	}
	return admin.Problem{}, false
}
