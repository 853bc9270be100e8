package loader

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
)

// FindPoint returns the point of a backup to restore into the cluster that made a plan. A nil time means
// the latest. It gives a running backup the time that it needs to store a moment that has only just passed.
func FindPoint(ctx context.Context, location archive.Location, plan admin.RestorePlan, at *time.Time, partial bool) (*archive.Point, error) {
	const storedWithin, pause = 3 * archive.LeaseRenewal, 200 * time.Millisecond
	lineage := append(slices.Clone(plan.Ancestors), plan.ClusterID)
	slices.Reverse(lineage)
	target := archive.Target{Lineage: lineage, BacksUpHere: slices.Contains(plan.BacksUpTo, location.Store.String())}
	for {
		point, err := location.FindFor(ctx, target, at, partial)
		justPassed := at != nil && time.Since(*at) >= 0 && time.Since(*at) <= storedWithin
		if err == nil || !justPassed || !concurrent.Sleep(ctx, pause) {
			return point, err
		}
	}
}
