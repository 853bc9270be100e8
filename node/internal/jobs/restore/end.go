package restore

import (
	"context"
	"fmt"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/raftfsm"
)

func (r *restorer) finish(ctx context.Context, by admin.Caller, req admin.RestoreAttempt) (admin.Restored, error) {
	a, err := r.find(req.ID)
	if err != nil {
		return admin.Restored{}, err
	}
	absent, err := r.spread(ctx, a)
	if err != nil {
		return admin.Restored{}, err
	}
	var job raftfsm.RestoreJob
	if err := r.update(ctx, by, a.id, func(tag *raftfsm.Tag) { tag.State, job = raftfsm.Completed, tag.Restore }); err != nil {
		return admin.Restored{}, err
	}
	r.attempt.CompareAndSwap(a, nil)
	r.Cluster.Note(ctx, by, raftfsm.ActionRestore, fmt.Sprintf("restored %s as of %s with %s", words.Count(req.Keys, "key"), job.Time, job.Command))
	return admin.Restored{Unreachable: absent}, nil
}

func (r *restorer) abandon(ctx context.Context, by admin.Caller, _ struct{}) (admin.RestoreRequest, error) {
	state, err := r.Cluster.Latest(ctx)
	if err != nil {
		return admin.RestoreRequest{}, err
	}
	job, ok := unfinished(state)
	if !ok {
		return admin.RestoreRequest{}, admin.Errorf(admin.Failed, "this cluster has no unfinished restore")
	}
	if err := r.update(ctx, by, job.Attempt, func(tag *raftfsm.Tag) { tag.State = raftfsm.Aborted }); err != nil {
		return admin.RestoreRequest{}, err
	}
	r.Cluster.Note(ctx, by, raftfsm.ActionRestore, "gave up the restore with "+job.Command)
	return admin.RestoreRequest{Command: job.Command}, nil
}
