package cluster

import (
	"cmp"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

// gate keeps the cluster from using what one of its members could not read.
type gate struct {
	ledger  *ledger
	hold    raftfsm.Level             // see Config.HoldLevel
	shutOut func(raftfsm.Level) error // see Config.ShutOut
}

func newGate(cfg Config, ledger *ledger) *gate {
	g := &gate{ledger: ledger, hold: cfg.HoldLevel, shutOut: cfg.ShutOut}
	if g.shutOut == nil {
		g.shutOut = func(raftfsm.Level) error { return nil }
	}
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
	return refuse(admin.Failed, "%s needs cluster level %d, and the cluster is at level %d; upgrade every member", feature, level, c.Level())
}
