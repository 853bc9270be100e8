package backup

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

// Facts says how each backup of state stands. It asks their owners briefly, and needs no quorum.
func Facts(ctx context.Context, c *cluster.Cluster, state raftfsm.State) []health.Backup {
	backups := slices.DeleteFunc(slices.Clone(state.Tags), func(tag raftfsm.Tag) bool { return tag.Kind != raftfsm.Backup })
	return concurrent.Map(backups, func(tag raftfsm.Tag) health.Backup {
		report, holdup := examine(ctx, c, state, tag)
		facts := health.Backup{Tag: tag, Report: report, Holdup: holdup}
		if report.Ended != nil {
			facts.SinceEnd = time.Since(*report.Ended)
		}
		return facts
	})
}
