package loader

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
)

const (
	// A running backup has stored a moment within this time.
	storedWithin = 3 * archive.LeaseRenewal
	lookEvery    = 200 * time.Millisecond
)

// FindPoint returns the point of a backup to restore into the cluster that made a plan. A nil time means
// the latest. It gives a running backup the time that it needs to store a moment that has only just passed.
func FindPoint(ctx context.Context, location archive.Location, plan admin.RestorePlan, at *time.Time, partial bool) (*archive.Point, error) {

	lineage := append(slices.Clone(plan.Ancestors), plan.ClusterID)
	slices.Reverse(lineage)
	target := archive.Target{Lineage: lineage, BacksUpHere: slices.Contains(plan.BacksUpTo, location.Store.String())}
	for {
		point, err := location.FindFor(ctx, target, at, partial)
		justPassed := at != nil && time.Since(*at) >= 0 && time.Since(*at) <= storedWithin
		if err == nil || !justPassed || !concurrent.Sleep(ctx, lookEvery) {
			return point, err
		}
	}
}

// FindFlush returns a flush or a FLUSHDB, with the last moment before it. With no epoch it is the last that
// deleted keys of a database, or with none of any. The cluster's history says which that was, if the backup is its
// own: a backup that lags or has stopped would name an earlier one.
func FindFlush(ctx context.Context, location archive.Location, past admin.PastFlushes, epoch *uint64, database *int) (admin.PastFlush, error) {
	for deadline := time.Now().Add(storedWithin); ; {
		stored, err := location.Describe(ctx)
		if err != nil {
			return admin.PastFlush{}, err
		} else if stored.Files == 0 {
			return admin.PastFlush{}, location.ErrEmpty()
		}
		isOwn := func(cluster string) bool { return slices.Contains(past.Lineage, cluster) }
		own := slices.ContainsFunc(stored.Ranges, func(r admin.Range) bool { return isOwn(r.ClusterID) })
		for _, flush := range slices.Backward(past.Flushes) {
			switch {
			case !own || epoch != nil:
			case flush.DB == nil:
				epoch = &flush.Epoch
			case database == nil || *database == *flush.DB:
				return flush, nil
			}
		}

		for _, flush := range slices.Backward(stored.Flushes) {
			switch wanted := epoch == nil && !flush.KeptData || epoch != nil && *epoch+1 == flush.Epoch; {
			case !wanted || own && !isOwn(flush.ClusterID):
			case flush.Before == nil:
				return admin.PastFlush{}, fmt.Errorf("the backup at %s cannot restore the moment before the flush of epoch %d; `sluice backup describe` shows what it can",
					location.Store, flush.Epoch-1)
			default:
				return admin.PastFlush{Epoch: flush.Epoch - 1, Before: *flush.Before}, nil
			}
		}
		if epoch == nil {
			return admin.PastFlush{}, fmt.Errorf("the backup at %s has recorded no flush; name a moment with --time, or leave both out for all that it holds", location.Store)
		}
		if !own || time.Now().After(deadline) || !concurrent.Sleep(ctx, lookEvery) {
			return admin.PastFlush{}, fmt.Errorf("the backup at %s has not recorded a flush of epoch %d, or its files have expired; `sluice backup describe` lists those that it has, "+
				"and without --before-flush you get all that it holds", location.Store, *epoch)
		}
	}
}
