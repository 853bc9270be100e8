package backup

import (
	"context"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
)

// A backup looks for old files expiriesPerKeep times in the span that it keeps, within these bounds.
const (
	expiriesPerKeep = 10
	minExpiryPause  = time.Second
	maxExpiryPause  = time.Hour
	maxExpiryRetry  = time.Minute // after a failure
	// expiryRest keeps a slow expiry to a small share of the destination's time.
	expiryRest = 10
)

// expireOldFiles removes what the backup need not keep, until ctx ends. A failure costs
// only space, so it is shown in status, and holds up nothing.
func (j *job) expireOldFiles(ctx context.Context, store blob.Store, keep time.Duration) {
	for {
		began := time.Now()
		err := j.expire(ctx, store, began.Add(-keep))
		if ctx.Err() != nil {
			return
		}
		j.noteExpiry(err)
		pause := keep / expiriesPerKeep
		if err != nil {
			pause = min(pause, maxExpiryRetry)
		}
		pause = max(pause, minExpiryPause, expiryRest*time.Since(began))
		if !concurrent.Sleep(ctx, min(pause, maxExpiryPause)) {
			return
		}
	}
}

func (j *job) expire(ctx context.Context, store blob.Store, before time.Time) error {
	removal, err := archive.PlanOwnExpiry(ctx, store, j.source, before, time.Now())
	if err != nil {
		return err
	}
	if err := removal.Run(ctx); err != nil {
		return err
	}
	if removal.Files > 0 {
		j.log.Info("removed old files of a backup", "files", removal.Files, "snapshots", removal.Snapshots, "bytes", removal.Bytes)
	}
	return nil
}

// noteExpiry sets or clears the reason why old files stay, and logs only its start and its end.
func (j *job) noteExpiry(err error) {
	was, now := "", ""
	if err != nil {
		now = admin.Reason(err)
	}
	j.update(func(f *facts) { was, f.ExpiryError = f.ExpiryError, now })
	switch {
	case was == "" && now != "":
		j.log.Warn("a backup cannot remove its old files, and goes on", "error", now)
	case was != "" && now == "":
		j.log.Info("a backup can remove its old files again")
	}
}
