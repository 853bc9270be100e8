package cluster

import (
	"context"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

const confirmTimeout = 4 * time.Second

// FlushOrder says how the next epoch is to begin. The zero FlushOrder is FLUSHALL.
type FlushOrder struct {
	Force bool // go ahead with a quorum alone
	// The rest is as in a raftfsm.Flush.
	Source raftfsm.Source
	About  string
	Purge  bool
}

// Flush begins a new epoch on all members, as one consensus entry. Success means that every member has switched
// or, with force, every member it lists as confirmed. After NOTALLOWED and UNAVAILABLE nothing has happened.
func (c *Cluster) Flush(ctx context.Context, by admin.Caller, order FlushOrder) (admin.Flush, error) {
	result, err := c.flush(ctx, by, order)
	if err == nil && len(result.Unconfirmed) > 0 {
		c.log.Warn("forced a flush; the members that have not confirmed switch when they return",
			"epoch", result.Epoch, "unconfirmed", list(result.Unconfirmed), "user", by.User, "client", by.Client)
	}
	return result, c.logRefusal(order.Source.Action(), by, err)
}

// MayFlush returns the refusal that Flush would give now, or else the members that answer.
func (c *Cluster) MayFlush(ctx context.Context, order FlushOrder) ([]raftfsm.Member, error) {
	if refusal := c.View().ReadOnly; refusal != nil {
		return nil, refusal
	}
	now, reports, err := c.poll(ctx)
	if err != nil {
		return nil, err
	}
	return reports.present(), c.mayFlush(now.State, reports, order)
}

func (c *Cluster) flush(ctx context.Context, by admin.Caller, order FlushOrder) (admin.Flush, error) {
	if refusal := c.View().ReadOnly; refusal != nil {
		return admin.Flush{}, refusal
	}
	now, reports, err := c.poll(ctx)
	if err != nil {
		return admin.Flush{}, err
	}
	// A retry of a flush that happened must not be told that nothing did.
	if receipt, done := now.State.Receipt(by.RequestID); done {
		return c.confirm(ctx, committed{Outcome: raftfsm.Outcome{Epoch: receipt.Epoch}}, reports, order)
	}
	if err := c.mayFlush(now.State, reports, order); err != nil {
		return admin.Flush{}, err
	}

	flush := raftfsm.Flush{
		After: max(now.Epoch, reports.epoch()), Live: reports.stale(now.State), Without: reports.missing(),
		Source: order.Source, About: order.About, Purge: order.Purge,
	}
	attempts := c.peers.proposal(by, raftfsm.Command{Flush: &flush})
	entry, err := askLeader[raftfsm.Command, committed](ctx, c.peers, reports, methodPropose, attempts)
	if err != nil {
		return admin.Flush{}, err
	}
	if entry.Outcome.Rejection == raftfsm.Vetoed {
		return admin.Flush{}, vetoed(entry.Outcome.Vetoes)
	}
	if entry.Outcome.Rejection == raftfsm.Locked {
		return admin.Flush{}, refuse(admin.ReadOnly, "%s: this cluster has just become a DR destination; see `sluice dr status`", order.nothingDone())
	}
	if err := rejected(entry.Outcome); err != nil {
		return admin.Flush{}, err
	}
	return c.confirm(ctx, entry, reports, order)
}

func (c *Cluster) mayFlush(state raftfsm.State, reports roll, order FlushOrder) error {
	if order.Source != (raftfsm.Source{}) || order.Purge {
		if err := c.Require(raftfsm.Level2, "this "+order.Source.Action()); err != nil {
			return err
		}
	}
	vetoes := reports.names(func(r Report) bool { return !r.Member.AllowFlush })
	if len(vetoes) > 0 && order.Source.NeedsConsent() {
		return vetoed(vetoes)
	}
	if !reports.quorum(state.Voters) {
		return refuse(admin.Unavailable, "%s: %s", order.nothingDone(), noQuorum(reports))
	}
	if missing := reports.missing(); len(missing) > 0 && !order.Force {
		return refuse(admin.Unavailable, "%s: cannot reach %s; bring every member back, %s", order.nothingDone(), list(missing), order.wayOut())
	}
	return nil
}

func (o FlushOrder) nothingDone() string {
	if o.Source == (raftfsm.Source{}) {
		return "nothing was flushed"
	}
	return "nothing was changed"
}

// wayOut says how to do without a member.
func (o FlushOrder) wayOut() string {
	if o.Source.Kind == raftfsm.FromRestore {
		return "or remove those that are gone"
	}
	command := map[bool]string{false: "flush", true: "unflush"}[o.Source.Kind == raftfsm.FromKept]
	return "remove those that are gone, or use `sluice node admin " + command + " --force`"
}

// Mirror begins the epoch in which a DR destination holds one of its source's, and
// commits tag with it. Unless every member says that it holds no key, that needs the
// opt-in of all, and for the tag's first epoch the operator's consent as well. While
// that turns on a member that does not answer, it fails with UNAVAILABLE.
func (c *Cluster) Mirror(ctx context.Context, by admin.Caller, tag raftfsm.Tag) (raftfsm.Rejection, error) {
	now, reports, err := c.poll(ctx)
	if err != nil {
		return "", err
	}
	missing := reports.missing()
	holders := reports.names(func(r Report) bool { return r.Keys > 0 })
	vetoes := reports.names(func(r Report) bool { return !r.Member.AllowFlush })
	asked := tag.DR.Mirrors || tag.DR.MayFlush
	switch {
	case len(holders) > 0 && !asked:
		return "", refuse(admin.Failed, "the destination is not empty (there are keys on %s); pass --flush to delete its data, or use an empty cluster", list(holders))
	case len(holders) == 0 && len(missing) > 0 && (!asked || len(vetoes) > 0):
		return "", refuse(admin.Unavailable,
			"cannot tell whether the destination holds keys, which it has no consent to delete: cannot reach %s; bring every member back, or remove those that are gone",
			list(missing))
	}
	return c.Propose(ctx, by, raftfsm.Command{MirrorEpoch: &raftfsm.MirrorEpoch{
		Tag: tag, Flush: raftfsm.Flush{After: max(now.Epoch, reports.epoch()), Live: reports.stale(now.State), Without: missing},
		Empty: len(holders) == 0 && len(missing) == 0,
	}})
}

func vetoed(names []string) *admin.Error {
	return refuse(admin.NotAllowed, "a flush needs --allow-flush on every member, and it is missing on %s", list(names))
}

// confirm tells every member the new epoch, this one included, and waits until
// each has made it durable.
func (c *Cluster) confirm(ctx context.Context, entry committed, reports roll, order FlushOrder) (admin.Flush, error) {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	epoch, news := entry.Outcome.Epoch, era{entry.Outcome.Epoch, entry.Beginning}
	// A member that joined just before the entry has to confirm as well.
	for pace := (backoff{}); c.ledger.now.Load().State.Revision < entry.Revision; {
		if !pace.wait(ctx) {
			c.ledger.adoptEra(c.View().ClusterID, news)
			return admin.Flush{}, refuse(admin.Unconfirmed,
				"the %s is committed as epoch %d, but this node lost touch with the cluster before the members confirmed it", order.Source.Action(), epoch)
		}
		c.peers.survey(ctx)
	}

	members := c.ledger.now.Load().State.Members
	result := admin.Flush{Epoch: epoch, Confirmed: []string{}, Unconfirmed: []string{}}
	for i, switched := range concurrent.Map(members, func(m raftfsm.Member) bool {
		report := reports.of(m.ID)
		passedOver := order.Force && report.Member.ID != "" && !report.Reachable
		return !passedOver && c.awaitSwitch(ctx, m, epoch, news)
	}) {
		if switched {
			result.Confirmed = append(result.Confirmed, members[i].Name)
		} else if c.ledger.now.Load().State.Has(members[i].ID) {
			result.Unconfirmed = append(result.Unconfirmed, members[i].Name)
		}
	}
	if len(result.Unconfirmed) > 0 && !order.Force {
		return admin.Flush{}, refuse(admin.Unconfirmed,
			"the %s is committed as epoch %d, but not confirmed by %s; a member that missed it switches when it returns",
			order.Source.Action(),
			epoch, list(result.Unconfirmed))
	}
	return result, nil
}

func (c *Cluster) awaitSwitch(ctx context.Context, m raftfsm.Member, epoch uint64, news era) bool {
	var pace backoff
	for {
		if reply := c.peers.ping(ctx, m, ping{era: news}); reply != nil {
			return reply.DataEpoch >= epoch
		}
		if !c.ledger.now.Load().State.Has(m.ID) || !pace.wait(ctx) {
			return false
		}
	}
}
