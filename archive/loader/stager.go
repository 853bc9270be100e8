package loader

import (
	"context"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/archive/batch"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/admin"
)

// stages reports whether a moment can begin an epoch just as it is. To be merged that way, it must share no writer
// with the live data. That data knows of such a writer's keys, and so would count as having deleted those that it lacks.
func (o Options) stages(plan admin.RestorePlan, point *archive.Point) bool {
	live := codec.NewReader(plan.Vector)
	whole := o.Pattern == nil && o.Database == nil
	related := len(crdt.ReadVector(&live).Meet(point.Writers())) > 0
	return plan.Stages && whole && !o.DryRun && (o.Request.Flush || plan.Resumes == nil && !related)
}

// stager is the archive.Builder that has the members build the data.
type stager struct {
	cluster Cluster
	options Options
	attempt admin.RestoreAttempt
}

const (
	switched       = "The cluster holds either its old data or all the restored data, and `sluice node admin history` says which"
	unstageTimeout = 5 * time.Second
)

func (s *stager) restore(ctx context.Context, point *archive.Point, result *admin.Restored) error {
	sent, err := point.Read(ctx, s)
	if err != nil {
		if s.attempt.ID != "" {
			tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), unstageTimeout)
			defer cancel()
			_ = s.cluster.Unstage(tidying, s.attempt) // or else the members give it up by themselves
		}
		return failure(ctx, err, unchanged)
	}
	s.options.Progress("switching", 0, 0)
	end, err := s.cluster.Switch(ctx, admin.RestoreAttempt{ID: s.attempt.ID, Vector: sent.Append(nil)})
	if admin.Refused(err) {
		return failure(ctx, err, unchanged)
	}
	result.Keys, result.Epoch, result.Unreachable = end.Keys, end.Epoch, append(result.Unreachable, end.Unreachable...)
	return failure(ctx, err, switched)
}

func (s *stager) Begin(ctx context.Context, vector crdt.Vector, clock crdt.Time) (err error) {
	request := s.options.Request
	request.Vector, request.Clock = vector.Append(nil), uint64(clock)
	s.attempt, err = s.cluster.Stage(ctx, request)
	return err
}

func (s *stager) AddChunks(ctx context.Context, records []byte) error {
	return sendFragments(ctx, s.attempt.ID, records, s.cluster.Chunks)
}

func (s *stager) Step(ctx context.Context) (keys int64, done bool, err error) {
	progress, err := s.cluster.Step(ctx, s.attempt)
	return progress.Keys, progress.Done, err
}

func (s *stager) AddFrames(ctx context.Context, records []byte) error {
	return sendFragments(ctx, s.attempt.ID, records, s.cluster.Frames)
}

func sendFragments(ctx context.Context, attempt string, whole []byte, send func(context.Context, []byte) error) error {
	for fragment := range batch.Fragments(attempt, whole) {
		if err := send(ctx, fragment); err != nil {
			return err
		}
	}
	return nil
}
