package node

import (
	"context"

	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/jobs/backup"
	"github.com/sluicedb/sluice/node/internal/jobs/restore"
	"github.com/sluicedb/sluice/raftfsm"
)

func (f facts) backups(ctx context.Context, control raftfsm.State) health.Backups {
	return health.Backups{Jobs: backup.Facts(ctx, f.n.cluster, control), Restore: restore.Unfinished(control)}
}
