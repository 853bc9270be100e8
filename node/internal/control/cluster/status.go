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
		Members:  []admin.Member{}, Modes: []string{}, LevelHolds: reports.holds(now.State.Level()),
	}
	if now.joined() {
		status.Level = int(now.State.Level())
		for _, mode := range now.State.Modes() {
			status.Modes = append(status.Modes, string(mode))
		}
	}
	if led && now.State.Level() >= raftfsm.Level2 {
		status.Decider = leader.Name
	}
	facts := health.Membership{Active: now.active(), Halted: now.halt != nil, Leader: led, Quorum: reports.quorum(now.State.Voters), Step: reports.step()}
	for _, report := range reports {
		m := report.Member
		status.Members = append(status.Members, admin.Member{
			ID: m.ID, Name: m.Name, Addr: m.Addr, Version: m.Version, Voter: now.State.IsVoter(m.ID),
			Reachable: report.Reachable, AllowFlush: m.AllowFlush, AllowFlushDB: m.AllowFlushDB, Policy: m.Policy,
			Disk: m.Disk, Fenced: report.Fenced, Keys: report.Keys, Site: report.site, SkippedBy: reports.skippers(report),
		})
		if !report.Reachable {
			status.Members[len(status.Members)-1].Site = c.Sites().Of(m.ID)
		}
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

// Step says which members keep in step with their site, as of the last survey. It asks nobody.
func (c *Cluster) Step() health.Step {
	if reports := c.peers.last.Load(); reports != nil {
		return reports.step()
	}
	return nil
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
