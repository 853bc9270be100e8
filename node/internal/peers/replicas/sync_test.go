package replicas

import (
	"context"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

func TestSyncCountsWritesThatMoveBetweenTwoReports(t *testing.T) {
	a, b := startPair(t)
	// What b hands over reaches a just after a's report, and b has forgotten it by its own.
	arrive := sync.OnceValue(func() error { return write(a) })
	cluster.Handle(a.cluster, methodReport, func(ctx context.Context, from raftfsm.Member, req none) (Report, error) {
		report, _ := a.report(ctx, from, req)
		return report, arrive()
	})
	if b.Sync(briefly(t)) == nil {
		t.Error("the sync succeeded while b lacked a write")
	}
}
