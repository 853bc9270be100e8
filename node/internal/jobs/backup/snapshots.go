package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	gatherTimeout = 5 * time.Second
	dueCheckEvery = 250 * time.Millisecond
	auditEvery    = 30 * time.Second
	// auditRest makes audits rarer at a destination so large that listing it is slow.
	auditRest = 100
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
	for nextAudit := time.Now(); ; {
		if began := time.Now(); !began.Before(nextAudit) {
			// An error in listing is left for the next audit; one in writing shows by itself.
			if err := j.audit(ctx, store, false); errors.Is(err, errGap) {
				return err
			}
			nextAudit = time.Now().Add(max(auditEvery, auditRest*time.Since(began)))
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
	return sum(db.Frontier()) != last.Sum
}

func sum(c crdt.Frontier) uint64 { return xxh3.Hash(c.Append(nil)) }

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
	at, first := crdt.Frontier{Epoch: x.Epoch, Vector: x.Vector}, !j.read().based()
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

// audit notices files that were deleted under the backup, or a destination that was swapped for another disk.
// If whole is set, it reads every byte too.
func (j *job) audit(ctx context.Context, store blob.Store, whole bool) error {
	stillReading := func(string, int64, int64, bool) { j.Streams.Touch(j.tag.Run) }
	location := archive.Location{Store: store, Cluster: j.source.ClusterID, Progress: stillReading}
	err := location.Audit(ctx, j.read().cursor, whole)
	if errors.Is(err, archive.ErrLost) {
		return fmt.Errorf("%w: %w", errGap, err)
	}
	return err
}
