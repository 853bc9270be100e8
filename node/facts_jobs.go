package node

import (
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/restore"
	"github.com/sluicedb/sluice/raftfsm"
)

func (f facts) backups(control raftfsm.State) health.Backups {
	return health.Backups{Restore: restore.Unfinished(control)}
}

func (f facts) dr(control raftfsm.State) health.DR { return health.DR{Tags: control.Tags} }
