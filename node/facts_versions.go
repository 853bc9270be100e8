package node

import (
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

func (f facts) ownVersion() health.OwnVersion {
	return health.OwnVersion{Unreadable: f.n.replica.Unreadable.Causes()}
}

func (f facts) versions(raftfsm.State) health.Versions { return health.Versions{} }
