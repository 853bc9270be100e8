package node

import "github.com/sluicedb/sluice/node/internal/health"

func (f facts) storage() health.Storage {
	stats := f.n.store.DB().Stats()
	return health.Storage{Damage: stats.Damage, Refusal: stats.Refusal, Stall: f.n.links.Stall()}
}
