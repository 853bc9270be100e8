package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	handoverTimeout = 2 * time.Second
	leaveTimeout    = 8 * time.Second // the handover included; container engines allow a stop ten
	leaveAttempts   = 3
)

// Remove takes the member with that name out of the cluster, running or not.
func (c *Cluster) Remove(ctx context.Context, by admin.Caller, name string) error {
	return c.logRefusal("remove", by, c.removeNamed(ctx, by, name))
}

func (c *Cluster) removeNamed(ctx context.Context, by admin.Caller, name string) error {
	now, reports, err := c.poll(ctx)
	if err != nil {
		return err
	}
	if _, done := now.State.Receipt(by.RequestID); done {
		return nil
	}
	m, ok := now.State.Named(name)
	switch {
	case !ok:
		return refuse(admin.Failed, "no member is named %q; the members are %s", name, list(reports.names(func(Report) bool { return true })))
	case len(now.State.Members) == 1:
		return lastMember(m)
	case !reports.quorum(now.State.Voters):
		return refuse(admin.Unavailable, "%s", noQuorum(reports))
	}
	return c.remove(ctx, by, raftfsm.Remove{ID: m.ID}, reports)
}

func (c *Cluster) remove(ctx context.Context, by admin.Caller, remove raftfsm.Remove, reports roll) error {
	attempts := c.peers.proposal(by, raftfsm.Command{Remove: &remove})
	state, err := askLeader[raftfsm.Command, raftfsm.State](ctx, c.peers, reports, methodRemove, attempts)
	if err != nil {
		return err
	}
	c.ledger.adopt(state)
	c.peers.announce(ctx, reports.present())
	return nil
}

// leave takes a memory-only node out of its cluster, if the cluster can agree
// to that in time. Otherwise it stays on record, like one that crashed.
func (c *Cluster) leave() {
	now := c.ledger.now.Load()
	if now.Self.Disk || !now.active() || len(now.State.Members) == 1 {
		return
	}
	c.ledger.leaving.Store(true) // from now on the leader moves the votes to those that stay
	ctx, cancel := context.WithTimeout(c.network.ctx, leaveTimeout)
	defer cancel()
	handover, cancelHandover := context.WithTimeout(ctx, handoverTimeout)
	c.data.Leaving(handover)
	cancelHandover()

	// One survey can miss a quorum that is there, while members come and go or are slow
	// to answer. A voter that went on that evidence could take the quorum with it.
	var pace backoff
	err := c.askToLeave(ctx)
	for attempt := 1; err != nil && attempt < leaveAttempts && pace.wait(ctx); attempt++ {
		err = c.askToLeave(ctx)
	}
	now = c.ledger.now.Load()
	if !now.active() {
		c.log.Info("left the cluster")
	} else if len(now.State.Members) > 1 {
		c.log.Warn("could not leave the cluster; remove this node, or start another in its place", "name", now.Self.Name, "error", err)
	}
}

func (c *Cluster) askToLeave(ctx context.Context) error {
	reports := c.peers.survey(ctx)
	now := c.ledger.now.Load()
	switch {
	case !now.active() || len(now.State.Members) == 1:
		return nil
	case !reports.quorum(now.State.Voters):
		return refuse(admin.Unavailable, "the cluster has no quorum")
	default:
		return c.remove(ctx, admin.Caller{}, raftfsm.Remove{ID: now.Self.ID, Leaving: true}, reports)
	}
}

// poll surveys the members on behalf of an admin action, which only a member may ask for.
func (c *Cluster) poll(ctx context.Context) (*standing, roll, error) {
	reports := c.peers.survey(ctx)
	now := c.ledger.now.Load()
	if !now.active() {
		return now, nil, now.refusal()
	}
	return now, reports, nil
}

func (c *Cluster) logRefusal(action string, by admin.Caller, err error) error {
	if err != nil {
		outcome := " refused"
		if refusal := new(admin.Error); errors.As(err, &refusal) && refusal.Code == admin.Unconfirmed {
			outcome = " unconfirmed"
		}
		c.log.Warn(action+outcome, "user", by.User, "client", by.Client, "error", err)
	}
	return err
}
