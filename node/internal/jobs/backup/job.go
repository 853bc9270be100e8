package backup

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/jobs/feed"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 5 * time.Second
)

// errGap ends a pass, so that the next starts from a new snapshot.
var errGap = errors.New("the log files cannot be carried on")

// errNewData ends a pass too, but is no fault: an epoch has begun with data that no log describes.
var errNewData = errors.New("the next epoch needs a snapshot")

// job is this node's work on one tag. Several goroutines share it, so that none waits for
// another: one stores frames, one snapshots, one talks to Raft, and one may remove old files.
type job struct {
	*service
	tag    raftfsm.Tag // as it was when the work began
	source archive.Source
	lease  *leaseKeeper
	log    *slog.Logger
	news   concurrent.Signal // there is something to record at once

	mu    sync.Mutex
	facts facts
}

func (s *service) work(ctx context.Context, tag raftfsm.Tag) {
	j := &job{
		service: s, tag: tag, log: s.Log.With("tag", tag.Name), news: concurrent.NewSignal(),
		source: s.sourceOf(tag), lease: s.keeperOf(tag),
	}
	// The snapshot and the cursor must come from one state, or they might lie on either side of a gap.
	state, _ := s.Cluster.Control()
	now, _ := state.Tag(raftfsm.Backup, tag.Name)
	stream, open := state.Stream(tag.Run)
	if !open {
		return
	}
	j.facts.snapshot, j.facts.cursor = now.Backup.Snapshot, feed.CursorOf(stream)
	s.remember(j)

	var recorder sync.WaitGroup
	defer recorder.Wait()
	recorder.Go(func() { j.record(ctx) })
	j.persist(ctx, following, func() error {
		err := j.pass(ctx)
		for errors.Is(err, errNewData) {
			j.update(func(f *facts) { f.snapshot = raftfsm.BackupSnapshot{} }) // one of the old epoch may have ended beside the pass
			err = j.pass(ctx)
		}
		if errors.Is(err, errGap) {
			j.log.Warn("a backup has a gap that cannot be restored, and takes a new snapshot", "cause", err)
			j.update(func(f *facts) {
				f.snapshot = raftfsm.BackupSnapshot{}
				if errors.Is(err, archive.ErrLost) {
					f.restorable, f.lost = false, true
				}
			})
			j.news.Raise()
		}
		return err
	})
}

// pass writes one unbroken series of log files, with later snapshots beside them.
// It returns nil once the backup is complete.
func (j *job) pass(ctx context.Context) error {
	store, err := j.open(ctx, j.tag.Backup.Dest)
	if err != nil {
		return err
	}
	j.note(following, nil)
	// No log file comes before its snapshot. If the backup ended there, a reader
	// could not tell that from a lost snapshot, and would refuse the older ones.
	if !j.read().based() {
		if err := j.snapshot(ctx, patientStore{store, j, following}); err != nil {
			return err
		}
	}
	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	beside.Go(func() { stop(j.snapshots(ctx, patientStore{store, j, snapshotting})) })
	if keep := time.Duration(j.tag.Backup.KeepMs) * time.Millisecond; keep > 0 {
		beside.Go(func() { j.expireOldFiles(ctx, store, keep) })
	}
	err = j.follow(ctx, patientStore{store, j, following}, &beside)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// persist tries until it succeeds, and reports false if ctx ended first. Meanwhile status shows why.
func (j *job) persist(ctx context.Context, a activity, try func() error) bool {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := try()
		if ctx.Err() != nil {
			return err == nil
		}
		j.note(a, err)
		if err == nil {
			return true
		}
		if !concurrent.Sleep(ctx, pause/2+rand.N(pause/2)) {
			return false
		}
	}
}

// patientStore repeats a Put until it succeeds, so that a passing error costs a
// snapshot one file and not all of them. The stream's cap bounds a long one.
type patientStore struct {
	blob.Store
	job      *job
	activity activity
}

func (s patientStore) Put(ctx context.Context, name string, data []byte) error {
	stored := s.job.persist(ctx, s.activity, func() error {
		s.job.update(func(f *facts) { f.waiting[s.activity] = time.Now() })
		defer s.job.update(func(f *facts) { f.waiting[s.activity] = time.Time{} })
		return s.Store.Put(ctx, name, data)
	})
	if !stored {
		return ctx.Err()
	}
	s.job.update(func(f *facts) { f.StoredBytes += int64(len(data)) })
	return nil
}
