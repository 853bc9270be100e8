package tags

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	reviewEvery = 500 * time.Millisecond
	// absence is how long an owner may be unreachable before its tags move.
	absence = 3 * time.Second
)

// Job does the work of a tag that this node owns, until ctx ends. That happens
// when the tag is paused, ends or moves, and when the node stops or is fenced.
// Other changes to the tag it sees through Cluster.Control. If it returns
// sooner, it is started again.
//
// An owner that is cut off from its cluster goes on working while another starts.
type Job func(ctx context.Context, tag raftfsm.Tag)

// Handle sets the Job of one kind of tag. It comes before Run.
func (t *Tags) Handle(kind raftfsm.Kind, job Job) { t.jobs[kind] = job }

// Run begins to work on this node's tags and, as the leader, to move those of dead members.
func (t *Tags) Run() {
	var ctx context.Context
	ctx, t.stop = context.WithCancel(context.Background())
	t.running.Go(func() { t.supervise(ctx) })
	t.running.Go(func() { t.adoptOrphans(ctx) })
}

// Close stops the jobs, and waits for them.
func (t *Tags) Close() {
	t.stop()
	t.running.Wait()
}

func (t *Tags) works(tag raftfsm.Tag) bool {
	return t.jobs[tag.Kind] != nil && tag.State.Active() && tag.State != raftfsm.Paused
}

// worker is one run of a Job.
type worker struct {
	stop context.CancelFunc
	done chan struct{}
}

func (t *Tags) supervise(ctx context.Context) {
	workers := map[string]worker{}
	for ctx.Err() == nil {
		state, outdated := t.cluster.Control()
		view, wanted := t.cluster.View(), map[string]bool{}
		for _, tag := range state.Tags {
			wanted[tag.Run] = t.works(tag) && tag.Owner == view.Self.ID && view.Refusal == nil
			if _, started := workers[tag.Run]; wanted[tag.Run] && !started {
				workers[tag.Run] = t.launch(ctx, tag)
			}
		}
		var soon <-chan time.Time
		for run, w := range workers {
			if soon = time.After(reviewEvery / 5); !wanted[run] {
				w.stop()
			}
			select {
			case <-w.done: // only now may the run start again, so that two never share its files
				delete(workers, run)
			default:
			}
		}
		select {
		case <-outdated:
		case <-soon:
		case <-ctx.Done():
		}
	}
}

func (t *Tags) launch(ctx context.Context, tag raftfsm.Tag) worker {
	ctx, stop := context.WithCancel(ctx)
	w := worker{stop, make(chan struct{})}
	t.running.Go(func() {
		defer close(w.done)
		defer stop()
		t.jobs[tag.Kind](ctx, tag)
	})
	return w
}

func (t *Tags) adoptOrphans(ctx context.Context) {
	absent := map[string]time.Time{}
	for tick := time.Tick(reviewEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		view := t.cluster.View()
		state, _ := t.cluster.Control()
		others := slices.DeleteFunc(slices.Clone(state.Tags), func(tag raftfsm.Tag) bool {
			return t.jobs[tag.Kind] == nil || !tag.State.Active() || tag.Owner == view.Self.ID
		})
		if len(others) == 0 || !t.cluster.Leading() || view.Refusal != nil {
			clear(absent)
			continue
		}
		absent = absentees(t.cluster.Survey(ctx), absent)
		for _, tag := range others {
			if since, away := absent[tag.Owner]; !state.Has(tag.Owner) || !tag.Pinned && away && time.Since(since) >= absence {
				t.adopt(ctx, tag, view.Self)
			}
		}
	}
}

// absentees returns since when each member that cannot work has been so.
func absentees(reports []cluster.Report, before map[string]time.Time) map[string]time.Time {
	now := map[string]time.Time{}
	for _, r := range reports {
		if r.Reachable && !r.Fenced {
			continue
		}
		if now[r.Member.ID] = before[r.Member.ID]; now[r.Member.ID].IsZero() {
			now[r.Member.ID] = time.Now()
		}
	}
	return now
}

// adopt leaves a failure for the next review.
func (t *Tags) adopt(ctx context.Context, tag raftfsm.Tag, self raftfsm.Member) {
	if tag.Pinned {
		tag.State, tag.Error = raftfsm.Failed, "the node that held its files is no longer a member; start the backup again"
	} else {
		tag.Owner = self.ID
	}
	if rejection, err := t.cluster.Propose(ctx, admin.Caller{}, raftfsm.Command{UpdateTag: &tag}); err != nil || rejection != "" {
		return
	}
	if tag.Pinned {
		t.log.Error("a tag failed: "+tag.Error, "kind", tag.Kind, "tag", tag.Name)
	} else {
		t.log.Info("took over a tag whose node is gone", "kind", tag.Kind, "tag", tag.Name)
	}
}
