package restore

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

// plan returns why a restore may not begin, or else what it would meet. It changes nothing.
func (r *restorer) plan(ctx context.Context, req admin.RestoreRequest) (plan admin.RestorePlan, state raftfsm.State, err error) {
	if err := checkText(req.Command); err != nil {
		return plan, state, err
	}
	state, err = r.Cluster.Latest(ctx)
	if err != nil {
		return plan, state, err
	}
	if err := checkWritable(state); err != nil {
		return plan, state, err
	}
	if err := r.checkLevel(req.NeedsLevel2); err != nil {
		return plan, state, err
	}
	job, interrupted := unfinished(state)
	if at, err := time.Parse(time.RFC3339, job.Time); err == nil && interrupted && job.Command == req.Command {
		plan.Resumes = &admin.Moment{ClusterID: job.ClusterID, Time: at}
	}
	plan.ClusterID, plan.Ancestors = state.ClusterID, state.Ancestors
	if state.Level() >= raftfsm.Level2 {
		plan.Stages, plan.Vector = true, r.Replicas.Known(ctx).Vector.Append(nil)
	} else if req.Merge {
		return plan, state, r.Cluster.Require(raftfsm.Level2, "--merge")
	}
	for _, tag := range state.Tags {
		if tag.Kind == raftfsm.Backup {
			plan.BacksUpTo = append(plan.BacksUpTo, tag.Backup.Place)
		}
	}
	var vetoes, holders []string
	for _, report := range r.Cluster.Survey(ctx) {
		if !report.Member.AllowFlush {
			vetoes = append(vetoes, report.Member.Name)
		}
		if present(report) {
			plan.Keys = max(plan.Keys, report.Keys)
			continue
		}
		plan.Unreachable = append(plan.Unreachable, report.Member.Name)
		if slices.Contains(earlierWriters(state), report.Member.ID) {
			holders = append(holders, report.Member.Name)
		}
	}
	switch {
	case req.Flush && vetoes != nil:
		err = admin.Errorf(admin.NotAllowed, "--flush needs every member to run with --allow-flush; restart with it: %s", strings.Join(vetoes, ", "))
	case req.Flush && plan.Unreachable != nil:
		err = admin.Errorf(admin.Unavailable, "--flush needs every member; start or remove: %s", strings.Join(plan.Unreachable, ", "))
	case req.Flush:
	case interrupted && plan.Resumes == nil:
		err = admin.Errorf(admin.Failed, "another restore has begun and not finished; wait for it, or if it is no longer running, %s", wayOut(job))
	case holders != nil:
		err = errHolders(holders)
	case plan.Keys > 0 && !req.Match && !req.Merge && plan.Resumes == nil:
		err = admin.Errorf(admin.Failed, "the cluster is not empty (keys: %d); pass --flush to replace all its data, --merge to keep that too, or --match PATTERN to replace only some keys", plan.Keys)
	}
	return plan, state, err
}

func (r *restorer) checkLevel(needsLevel2 bool) error {
	if !needsLevel2 {
		return nil
	}
	return r.Cluster.Require(raftfsm.Level2, "a restore of lists, streams or functions")
}

// earlierWriters returns the members that may alone hold writes of a restore that did not complete.
func earlierWriters(state raftfsm.State) []string {
	if tag, ok := state.Tag(raftfsm.Restore, tagName); ok && tag.State != raftfsm.Completed && state.Epoch <= tag.Restore.Epoch {
		return tag.Restore.Writers
	}
	return nil
}

func errHolders(names []string) error {
	return admin.Errorf(admin.Unavailable, "%s took part of an interrupted restore and is unreachable, so counters could be restored twice; "+
		"start it, or if it is gone for good, run `sluice node admin remove`", strings.Join(names, ", "))
}

// begin records the restore before it flushes, so that the moment is kept whatever happens next.
func (r *restorer) begin(ctx context.Context, by admin.Caller, req admin.RestoreRequest) (admin.RestoreAttempt, error) {
	_, state, err := r.plan(ctx, req)
	if err == nil {
		err = checkText(req.Moment.ClusterID)
	}
	var moment crdt.Vector
	if err == nil && req.Merge {
		moment, err = readVector(req.Vector)
	}
	if err != nil {
		return admin.RestoreAttempt{}, err
	}
	earlier := slices.DeleteFunc(slices.Clone(earlierWriters(state)), func(id string) bool { return !state.Has(id) })
	job := raftfsm.RestoreJob{
		Command: req.Command, ClusterID: req.Moment.ClusterID, Time: req.Moment.Time.UTC().Format(time.RFC3339Nano),
		Epoch: state.Epoch, Attempt: rand.Text(), Writers: slices.Compact(slices.Sorted(slices.Values(append(earlier, r.Cluster.View().Self.ID)))),
	}
	if req.Flush {
		job.Epoch++
	}
	before, _ := state.Tag(raftfsm.Restore, tagName)
	if err := r.claim(ctx, by, before, job); err != nil {
		return admin.RestoreAttempt{}, err
	}
	if req.Flush {
		err = r.flush(ctx, by, before, job)
	}
	a := &attempt{id: job.Attempt, db: r.Store.DB()}
	a.wipes = a.db.Wipes()
	if err == nil && !req.Flush {
		err = r.gather(ctx, a, earlier)
	}
	if err == nil {
		err = r.check(a)
	}
	if err != nil {
		return admin.RestoreAttempt{}, err
	}
	if req.Merge {
		a.revival = &crdt.Revival{Moment: moment, Began: a.db.Vector()}
	}
	r.attempt.Store(a)
	r.Log.Info("began a restore", "flags", job.Command, "user", by.User, "client", by.Client)
	return admin.RestoreAttempt{ID: a.id}, nil
}

// claim makes job the cluster's restore, unless another has begun since the tag was as before.
func (r *restorer) claim(ctx context.Context, by admin.Caller, before raftfsm.Tag, job raftfsm.RestoreJob) error {
	if before.State.Active() {
		return r.update(ctx, by, before.Restore.Attempt, func(tag *raftfsm.Tag) { tag.Restore = job })
	}
	tag := raftfsm.Tag{Kind: raftfsm.Restore, Name: tagName, Run: job.Attempt, State: raftfsm.Running, Restore: job}
	err := r.Tags.Start(ctx, by, tag, nil)
	state, _ := r.Cluster.Control()
	if other, ok := unfinished(state); err != nil && ok && other.Attempt != job.Attempt {
		return errSuperseded
	}
	return err
}

var errSuperseded = admin.Errorf(admin.Failed, "another `sluice restore` has taken over or given up this restore; see `sluice node status`")

// update edits the tag while it belongs to an attempt.
func (r *restorer) update(ctx context.Context, by admin.Caller, attempt string, edit func(*raftfsm.Tag)) error {
	_, err := r.Tags.Update(ctx, by, raftfsm.Restore, tagName, func(tag *raftfsm.Tag) error {
		if !tag.State.Active() || tag.Restore.Attempt != attempt {
			return errSuperseded
		}
		edit(tag)
		return nil
	})
	return err
}

// flush puts the tag back as it was before if the flush certainly did not happen.
func (r *restorer) flush(ctx context.Context, by admin.Caller, before raftfsm.Tag, job raftfsm.RestoreJob) error {
	_, err := r.Cluster.Flush(ctx, by, cluster.FlushOrder{})
	if admin.Refused(err) {
		_ = r.update(ctx, by, job.Attempt, func(tag *raftfsm.Tag) { // else status shows it as unfinished
			tag.Restore = before.Restore
			if !before.State.Active() {
				tag.State = raftfsm.Aborted
			}
		})
	}
	return err
}
