// Package loader restores one moment of a backup into a cluster. The members build it beside their live data where they can.
// Otherwise it checks all the data first, and then writes it key by key through one member. It may import archive, crdt, node/admin and the packages under internal.
package loader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/archive/batch"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/admin"
)

// Cluster is the operations of SYSTEM RESTORE on one member.
type Cluster interface {
	Begin(context.Context, admin.RestoreRequest) (admin.RestoreAttempt, error)
	Scan(context.Context, admin.RestoreScan) (admin.RestoreKeys, error)
	Write(ctx context.Context, fragment []byte) error
	Finish(context.Context, admin.RestoreAttempt) (admin.Restored, error)

	Stage(context.Context, admin.RestoreRequest) (admin.RestoreAttempt, error)
	Chunks(ctx context.Context, fragment []byte) error
	Step(context.Context, admin.RestoreAttempt) (admin.RestoreProgress, error)
	Frames(ctx context.Context, fragment []byte) error
	Switch(context.Context, admin.RestoreAttempt) (admin.Restored, error)
	Unstage(context.Context, admin.RestoreAttempt) error
}

// Options says what to restore, and how.
type Options struct {
	Request    admin.RestoreRequest
	Pattern    []byte // nil means every key
	Database   *int   // nil means every database
	DryRun     bool
	ScratchDir string
	// Progress is told of each stage, now and then. total is zero if it is not known.
	Progress func(stage string, done, total int64)
}

func (o Options) pattern() []byte {
	if o.Pattern == nil {
		return []byte("*")
	}
	return o.Pattern
}

func (o Options) selects(id crdt.KeyID) bool {
	inDatabase := o.Database == nil || id.Space.Type().InDatabase() && id.Space.DB() == *o.Database
	return inDatabase && (o.Pattern == nil || glob.Match(o.Pattern, id.Name))
}

// restoration is one run of Restore.
type restoration struct {
	Options
	cluster Cluster

	data    *archive.Scratch
	attempt string // empty until the cluster may change
	batch   []byte
}

// Restore loads a point of a backup. Its error says whether the cluster may have changed.
func Restore(ctx context.Context, cluster Cluster, plan admin.RestorePlan, point *archive.Point, options Options) (result admin.Restored, err error) {
	r := &restoration{Options: options, cluster: cluster}
	result = admin.Restored{Moment: point.Moment, DryRun: r.DryRun, Partial: point.Partial, Unreachable: []string{}}
	r.Request.Moment = point.Moment
	if options.stages(plan, point) {
		err := (&stager{cluster: cluster, options: r.Options}).restore(ctx, point, &result)
		return result, err
	}
	r.data, err = point.Rebuild(ctx, r.ScratchDir)
	if err != nil {
		return result, failure(ctx, err, unchanged)
	}
	defer func() { err = errors.Join(err, r.data.Close()) }()
	result.Keys, err = r.eachPiece(ctx, "checking keys", 0, func(p batch.Piece) error {
		r.Request.NeedsLevel2 = r.Request.NeedsLevel2 || p.NeedsLevel2()
		return p.Check()
	})
	if err == nil && r.DryRun {
		result.Removed, err = r.prune(ctx)
	}
	if err != nil || r.DryRun {
		return result, failure(ctx, err, unchanged)
	}
	r.Request.Vector = r.data.Vector.Append(nil)
	attempt, err := cluster.Begin(ctx, r.Request)
	if admin.Refused(err) {
		return result, err
	}
	if err == nil {
		r.attempt = attempt.ID
		err = r.load(ctx, &result)
	}
	return result, failure(ctx, err, unfinished)
}

// What a failure leaves behind.
const (
	unchanged  = "The cluster was not changed"
	unfinished = "The restore is unfinished, so the cluster may hold only part of the data; run the same command again"
)

// failure adds to an error, if there is one, what it leaves behind.
func failure(ctx context.Context, err error, state string) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil { // err only followed from that
		err = errors.New("interrupted")
	}
	return fmt.Errorf("%w\n%s", err, state)
}

// load replaces each key in one step, so that a key which the backup holds is never absent.
func (r *restoration) load(ctx context.Context, result *admin.Restored) (err error) {
	result.Removed, err = r.prune(ctx)
	if err != nil {
		return err
	}
	if _, err := r.eachPiece(ctx, "writing keys", result.Keys, func(p batch.Piece) error { return r.add(ctx, p) }); err != nil {
		return err
	}
	if err := r.send(ctx); err != nil {
		return err
	}
	r.Progress("waiting for the members", 0, 0)
	end, err := r.cluster.Finish(ctx, admin.RestoreAttempt{ID: r.attempt, Keys: result.Keys})
	result.Unreachable = append(result.Unreachable, end.Unreachable...)
	return err
}

// eachPiece goes through the keys to be restored, and counts them.
func (r *restoration) eachPiece(ctx context.Context, stage string, total int64, use func(batch.Piece) error) (keys int64, err error) {
	const showEvery = 1024
	now := crdt.TimeOf(time.Now())
	err = r.data.Each(ctx, func(id crdt.KeyID, k *crdt.Key) error {
		if !r.selects(id) || r.Request.Merge && !k.Standing().Live(now) {
			return nil
		}
		for piece := range batch.Split(id, k) {
			if err := use(piece); err != nil {
				return err
			}
		}
		if id.Space.Type().InDatabase() { // functions are no key to a user
			keys++
		}
		if keys%showEvery == 1 {
			r.Progress(stage, keys, total)
		}
		return nil
	})
	return keys, err
}

// prune removes the cluster's keys that match and that the backup lacks. A dry run only counts them.
func (r *restoration) prune(ctx context.Context) (removed int64, err error) {
	var seen int64
	for scan := (&admin.RestoreScan{Attempt: r.attempt, Pattern: r.pattern()}); scan != nil && r.Request.Match; {
		keys, err := r.cluster.Scan(ctx, *scan)
		if err != nil {
			return removed, err
		}
		for _, name := range keys.Names {
			id := crdt.KeyID{Space: crdt.Space(keys.Space), Name: name}
			kept, err := r.data.Has(id)
			if err == nil && !kept && r.selects(id) {
				removed++
				if !r.DryRun {
					err = r.add(ctx, batch.Piece{Key: id, First: true})
				}
			}
			if err != nil {
				return removed, err
			}
		}
		scan, seen = keys.Next, seen+int64(len(keys.Names))
		r.Progress("comparing keys", seen, 0)
	}
	return removed, nil
}

func (r *restoration) add(ctx context.Context, p batch.Piece) error {
	r.batch = p.Append(r.batch)
	if len(r.batch) < batch.Target {
		return nil
	}
	return r.send(ctx)
}

func (r *restoration) send(ctx context.Context) error {
	err := sendFragments(ctx, r.attempt, r.batch, r.cluster.Write)
	r.batch = r.batch[:0]
	return err
}
