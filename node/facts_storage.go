package node

import "github.com/sluicedb/sluice/node/internal/health"

func (f facts) storage() health.Storage {
	stats := f.n.store.DB().Stats()
	facts := health.Storage{Damage: stats.Damage, Refusal: stats.Refusal, Stall: f.n.links.Stall()}
	if f.n.cluster.View().Refusal == nil { // a node that is in no cluster has another problem
		facts.Fill = health.Fill(f.n.fill.Status())
	}
	return facts
}
