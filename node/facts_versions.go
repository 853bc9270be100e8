package node

import (
	"github.com/sluicedb/sluice/node/internal/health"
)

func (f facts) ownVersion() health.OwnVersion {
	return health.OwnVersion{Unreadable: f.n.replica.Unreadable.Causes()}
}
