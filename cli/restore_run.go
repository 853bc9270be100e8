package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/archive/batch"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/admin"
)

// restoration is one run of restore.
type restoration struct {
	member     *client
	bar        *progress
	request    admin.RestoreRequest
	pattern    []byte
	dryRun     bool
	scratchDir string

	data    *archive.Scratch
	attempt string // empty until the cluster may change
	batch   []byte
}

func (r *restoration) run(parent context.Context, point *archive.Point) (result admin.Restored, err error) {
	ctx, stop := interruptible(parent, r.member)
	defer stop()
	result = admin.Restored{Moment: point.Moment, DryRun: r.dryRun, Partial: point.Partial, Unreachable: []string{}}
	if r.data, err = point.Rebuild(ctx, r.scratchDir); err == nil {
		defer func() { err = errors.Join(err, r.data.Close()) }()
		result.Keys, err = r.eachPiece(ctx, "checking keys", 0, batch.Piece.Check)
	}
	if err == nil && r.dryRun {
		result.Removed, err = r.prune(ctx)
	}
	if err != nil {
		return result, fmt.Errorf("%w\nThe cluster was not changed", causeOf(ctx, err))
	}
	if r.dryRun {
		return result, nil
	}
	r.request.Moment = point.Moment
	attempt, err := operate[admin.RestoreAttempt](ctx, r.member, restoreSubject, "BEGIN", r.request)
	if refusal := new(admin.Error); errors.As(err, &refusal) && refusal.Code != admin.Unconfirmed {
		return result, err
	}
	if r.attempt = attempt.ID; err == nil {
		err = r.load(ctx, &result)
	}
	if err != nil {
		return result, errUnfinished(causeOf(ctx, err))
	}
	return result, nil
}

// load replaces each key in one step, so that a key which the backup holds is never absent.
func (r *restoration) load(ctx context.Context, result *admin.Restored) (err error) {
	if result.Removed, err = r.prune(ctx); err != nil {
		return err
	}
	if _, err := r.eachPiece(ctx, "writing keys", result.Keys, func(p batch.Piece) error { return r.add(ctx, p) }); err != nil {
		return err
	}
	if err := r.send(ctx); err != nil {
		return err
	}
	r.bar.show("waiting for the members", 0, 0, false)
	end, err := operate[admin.Restored](ctx, r.member, restoreSubject, "FINISH", admin.RestoreAttempt{ID: r.attempt, Keys: result.Keys})
	result.Unreachable = append(result.Unreachable, end.Unreachable...)
	return err
}

// eachPiece goes through the keys to be restored, and counts them.
func (r *restoration) eachPiece(ctx context.Context, stage string, total int64, use func(batch.Piece) error) (keys int64, err error) {
	const showEvery = 1024
	err = r.data.Each(ctx, func(id crdt.KeyID, k *crdt.Key) error {
		if r.request.Match && !glob.Match(r.pattern, id.Name) {
			return nil
		}
		for piece := range batch.Split(id, k) {
			if err := use(piece); err != nil {
				return err
			}
		}
		if keys++; keys%showEvery == 1 {
			r.bar.show(stage, keys, total, false)
		}
		return nil
	})
	return keys, err
}

// prune removes the cluster's keys that match and that the backup lacks. A dry run only counts them.
func (r *restoration) prune(ctx context.Context) (removed int64, err error) {
	var seen int64
	for scan := (&admin.RestoreScan{Attempt: r.attempt, Pattern: r.pattern}); scan != nil && r.request.Match; {
		keys, err := operate[admin.RestoreKeys](ctx, r.member, restoreSubject, "SCAN", scan)
		if err != nil {
			return removed, err
		}
		for _, name := range keys.Names {
			id := crdt.KeyID{Space: crdt.Space(keys.Space), Name: name}
			kept, err := r.data.Has(id)
			if err == nil && !kept {
				if removed++; !r.dryRun {
					err = r.add(ctx, batch.Piece{Key: id, First: true})
				}
			}
			if err != nil {
				return removed, err
			}
		}
		scan, seen = keys.Next, seen+int64(len(keys.Names))
		r.bar.show("comparing keys", seen, 0, false)
	}
	return removed, nil
}

func (r *restoration) add(ctx context.Context, p batch.Piece) error {
	if r.batch = p.Append(r.batch); len(r.batch) < batch.Target {
		return nil
	}
	return r.send(ctx)
}

func (r *restoration) send(ctx context.Context) error {
	for fragment := range batch.Fragments(r.attempt, r.batch) {
		if _, err := r.member.call(ctx, "SYSTEM", restoreSubject, "WRITE", string(fragment)); err != nil {
			return err
		}
	}
	r.batch = r.batch[:0]
	return nil
}
