package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

const methodPledge = "cluster.pledge"

// gate keeps the cluster from using what one of its members could not read, and raises
// its level once all can. docs/internals/control-plane.md explains why a rollback cannot race with that.
type gate struct {
	steward *steward
	network *network
	log     *slog.Logger
	hold    raftfsm.Level // see Config.HoldLevel

	lastHolds atomic.Pointer[[]admin.LevelHold] // as of the last survey
}

func newGate(hold raftfsm.Level, steward *steward, log *slog.Logger) *gate {
	g := &gate{steward: steward, network: steward.network, log: log, hold: hold}
	rpc.Handle(&g.network.calls, methodPledge, g.pledge)
	return g
}

// limit is the highest level that this node lets a cluster rise to.
func (g *gate) limit() raftfsm.Level { return cmp.Or(g.hold, raftfsm.TopLevel) }

// Level returns the cluster's level, as far as this node has heard. It costs one
// atomic load. Within one cluster it never falls.
func (c *Cluster) Level() raftfsm.Level { return c.ledger.now.Load().State.Level() }

// Require returns nil if the cluster has reached a level. Otherwise it returns the
// error for a user who asked for feature, which names the members to upgrade. It
// never waits.
func (c *Cluster) Require(level raftfsm.Level, feature string) error {
	if c.Level() >= level {
		return nil
	}
	next := "it is about to rise, so try again shortly"
	if holds := c.gate.lastHolds.Load(); holds != nil && len(*holds) > 0 {
		next = "for it to rise, " + admin.HoldSteps(*holds)
	}
	return refuse(admin.Failed, "%s needs cluster level %d, and the cluster is at level %d; %s", feature, level, c.Level(), next)
}

// holds returns the members that keep a cluster from rising above a level. It is never nil.
func (r roll) holds(level raftfsm.Level) []admin.LevelHold {
	holds := []admin.LevelHold{}
	for _, report := range r {
		hold := admin.LevelHold{Member: report.Member.Name}
		switch {
		case level >= raftfsm.TopLevel:
			continue
		case !report.Reachable:
			hold.Reason = admin.HeldByAbsence
		case report.reads <= level:
			hold.Reason = admin.HeldByRelease
		case report.hold != 0 && report.hold <= level:
			hold.Reason = admin.HeldByFlag
		default:
			continue
		}
		holds = append(holds, hold)
	}
	return holds
}

// review takes a survey, and raises the level if this node leads and no member holds it.
func (g *gate) review(ctx context.Context, reports roll) {
	level := g.network.ledger.now.Load().State.Level()
	holds := reports.holds(level)
	g.lastHolds.Store(&holds)
	if _, leading := g.steward.leading(); !leading || level >= raftfsm.TopLevel || len(holds) > 0 {
		return
	}
	if err := g.raise(ctx, level+1); err != nil {
		g.log.Debug("the cluster's level has not risen yet", "error", err)
	}
}

func (g *gate) raise(ctx context.Context, to raftfsm.Level) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	raft, err := g.steward.begin(ctx)
	if err != nil {
		return err
	}
	defer g.steward.turn.release()
	state := raft.State()
	err = errors.Join(concurrent.Map(state.Members, func(m raftfsm.Member) error {
		_, err := call[raftfsm.Level, struct{}](ctx, g.network, m, methodPledge, to)
		return err
	})...)
	if err != nil {
		return err
	}
	by := actor(admin.Caller{}, g.network.ledger.now.Load().Self)
	outcome, err := raft.Propose(ctx, raftfsm.Command{By: by, Raise: &raftfsm.Raise{To: to, Pledged: memberIDs(state)}})
	if err := cmp.Or(err, rejected(outcome)); err != nil {
		return err
	}
	g.log.Info("the cluster's level has risen, and earlier releases can no longer be part of it", "level", to)
	g.steward.peers.announce(ctx, state.Members)
	return nil
}

// pledge promises that this member will never again run a release below a level.
func (g *gate) pledge(_ context.Context, _ transport.Identity, level raftfsm.Level) (struct{}, error) {
	if level > g.limit() {
		return struct{}{}, refuse(admin.Failed, "it holds the level at %d", g.limit())
	}
	err := g.network.ledger.data.RaiseLevel(level)
	if err != nil {
		g.network.notices.raise("format", health.ControlFailing{Task: health.RaiseFormat, Cause: err.Error()})
	}
	return struct{}{}, err
}

// reads returns the highest level that a node's release can read.
func reads(node transport.Identity) raftfsm.Level { return max(node.Reads, raftfsm.Level1) }

// lowestLevelFor returns the lowest level at which a cluster can take in this node's keys.
func lowestLevelFor(data Data) raftfsm.Level {
	if data.Keys() == 0 {
		return raftfsm.Level1
	}
	return data.Level()
}
