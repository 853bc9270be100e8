package node

import "github.com/sluicedb/sluice/node/internal/health"

func (f facts) storage() health.Storage {
	store := f.n.store
	stats := store.DB().Stats()
	facts := health.Storage{
		Dir: f.n.config.DiskDir, Failure: stats.Failure, Refusal: stats.Refusal, RowsStall: stats.Stall, PeersStall: f.n.links.Stall(),
		Damage: stats.Damage, Repair: health.Repair(f.n.repair.Status()),
	}
	if loss := store.Loss(); loss != nil {
		facts.LossKeptIn = loss.Dir
	}
	if f.n.cluster.View().Refusal == nil { // a node that is in no cluster has another problem
		facts.Fill = health.Fill(f.n.fill.Status())
	}
	return facts
}
