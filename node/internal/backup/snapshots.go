package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluicedb/sluice/internal/archive"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	gatherTimeout  = 5 * time.Second
	dueCheckEvery  = 250 * time.Millisecond
	baseCheckEvery = time.Minute
)

// gather waits a while for what the other members have. What does not come is
// left to the marks, which name the members that it is missing from.
func (j *job) gather(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	_, _ = j.Replicas.Refill(ctx)
}

// snapshots stores those after the first, as they fall due. It returns only with an error.
func (j *job) snapshots(ctx context.Context, store blob.Store) error {
	defer j.update(func(f *facts) { f.stalls[snapshotting] = "" })
	for checked := (time.Time{}); ; {
		if time.Since(checked) > baseCheckEvery {
			// An error in listing is left for the next check; one in writing shows by itself.
			if err := j.checkBase(ctx, store); errors.Is(err, errGap) {
				return err
			}
			checked = time.Now()
		}
		if j.snapshotDue() {
			j.persist(ctx, snapshotting, func() error { return j.snapshot(ctx, store) })
		}
		if !concurrent.Sleep(ctx, dueCheckEvery) {
			return ctx.Err()
		}
	}
}

func (j *job) snapshotDue() bool {
	last, job := j.read().snapshot, j.tag.Backup
	if !job.Continuous || time.Now().UnixMilli()-last.UnixMs < job.SnapshotEveryMs {
		return false
	}
	db := j.Store.DB()
	return sum(storage.Cursor{Epoch: db.Epoch(), Vector: db.Vector()}) != last.Sum
}

func sum(c storage.Cursor) uint64 { return xxh3.Hash(c.Append(nil)) }

// snapshot stores one. A flush or a forget fails it.
func (j *job) snapshot(ctx context.Context, store blob.Store) error {
	j.update(func(f *facts) { f.Snapshotting = true })
	defer j.update(func(f *facts) { f.Snapshotting, f.SnapshotBytes = false, 0 })
	var missing []string
	for _, a := range j.Replicas.Reports(ctx) {
		if a.Err != nil {
			missing = append(missing, a.Member.Name)
		}
	}
	j.gather(ctx)
	x, err := j.Store.DB().Export(nil)
	if err != nil {
		return fmt.Errorf("cannot take a snapshot yet: %w", err)
	}
	defer x.Close()
	j.note(snapshotting, nil)
	at, first := storage.Cursor{Epoch: x.Epoch, Vector: x.Vector}, !j.read().based()
	if first {
		j.update(func(f *facts) { f.cursor = at })
	}
	err = archive.WriteSnapshot(ctx, store, j.source, &archive.Export{Export: x, Missing: missing}, func(keyBytes, _ int64) {
		j.update(func(f *facts) { f.SnapshotBytes = keyBytes })
		if first { // nothing else reads the stream yet
			j.Streams.Touch(j.tag.Run)
		}
	})
	if err != nil {
		return fmt.Errorf("the snapshot starts again: %w", err)
	}
	j.update(func(f *facts) { f.snapshot = raftfsm.BackupSnapshot{UnixMs: time.Now().UnixMilli(), Sum: sum(at)} })
	j.log.Info("stored a snapshot for a backup")
	return nil
}

// checkBase notices a destination that was emptied, or swapped for another disk, under the backup.
func (j *job) checkBase(ctx context.Context, store blob.Store) error {
	found, err := archive.HasBase(ctx, store, j.source.ClusterID)
	if err == nil && !found {
		return fmt.Errorf("%w: its snapshots are gone from %s", errGap, store)
	}
	return err
}
