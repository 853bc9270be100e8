package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

// Status surveys the members. It fills in everything but their lag, which is
// the data plane's to know, and the problems, for which it returns the facts.
func (c *Cluster) Status(ctx context.Context) (admin.Status, health.Membership) {
	reports := c.peers.survey(ctx)
	now := c.ledger.now.Load()
	leader, led := reports.leader()
	status := admin.Status{
		ClusterID: now.State.ClusterID, Epoch: now.Epoch, Leader: leader.Name, Name: now.Self.Name,
		Settled:  now.active() && reports.settled(now.State),
		ReadOnly: now.readOnly() != nil,
		Members:  []admin.Member{}, LevelHolds: reports.holds(now.State.Level()),
	}
	if now.joined() {
		status.Level = int(now.State.Level())
	}
	facts := health.Membership{Active: now.active(), Halted: now.halt != nil, Leader: led, Quorum: reports.quorum(now.State.Voters)}
	for _, report := range reports {
		m := report.Member
		status.Members = append(status.Members, admin.Member{
			ID: m.ID, Name: m.Name, Addr: m.Addr, Version: m.Version, Voter: now.State.IsVoter(m.ID),
			Reachable: report.Reachable, AllowFlush: m.AllowFlush, AllowFlushDB: m.AllowFlushDB,
			Disk: m.Disk, Fenced: report.Fenced, Keys: report.Keys,
		})
		facts.Members = append(facts.Members, memberFacts(report, now.State))
	}
	slices.SortStableFunc(status.Members, func(a, b admin.Member) int { return cmp.Compare(a.Name, b.Name) })
	return status, facts
}

func memberFacts(report Report, state raftfsm.State) health.Member {
	m := report.Member
	facts := health.Member{Name: m.Name, Addr: m.Addr, Reachable: report.Reachable, Fenced: report.Fenced, AllowFlush: m.AllowFlush}
	if holder, named := state.Named(m.Name); named && holder.ID != m.ID {
		record, _ := state.Member(m.ID)
		facts.RecordedAs = record.Name
	}
	return facts
}

// Standing returns what this node's control plane knows of itself. It asks nobody.
func (c *Cluster) Standing() health.Standing {
	_, obstacle := c.ledger.now.Load().obstacle()
	notices := c.notices.list()
	if folder := c.life.folder; folder.stuck() {
		notices = append(notices, folder.failing(health.TakePartInRaft, errStuck))
	}
	return health.Standing{Obstacle: obstacle, Notices: notices}
}
