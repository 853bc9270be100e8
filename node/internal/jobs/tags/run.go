package tags

import (
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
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

// role is one Job of a kind of tag.
type role struct {
	job        Job
	evenPaused bool
}

// Handle adds a Job to one kind of tag. It comes before Run.
func (t *Tags) Handle(kind raftfsm.Kind, job Job) {
	t.jobs[kind] = append(t.jobs[kind], role{job: job})
}

// HandleEvenPaused is Handle for a Job that a pause does not end.
func (t *Tags) HandleEvenPaused(kind raftfsm.Kind, job Job) {
	t.jobs[kind] = append(t.jobs[kind], role{job: job, evenPaused: true})
}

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

func (r role) worksOn(tag raftfsm.Tag) bool {
	return tag.State.Active() && (r.evenPaused || tag.State != raftfsm.Paused)
}

// post names one role on one run of a tag.
type post struct {
	run  string
	role int
}

// worker is one run of a Job.
type worker struct {
	stop context.CancelFunc
	done chan struct{}
}

func (t *Tags) supervise(ctx context.Context) {
	workers := map[post]worker{}
	for ctx.Err() == nil {
		state, outdated := t.cluster.Control()
		view, wanted := t.cluster.View(), map[post]bool{}
		for _, tag := range state.Tags {
			for i, role := range t.jobs[tag.Kind] {
				at := post{tag.Run, i}
				wanted[at] = role.worksOn(tag) && tag.Owner == view.Self.ID && view.Refusal == nil
				if _, started := workers[at]; wanted[at] && !started {
					workers[at] = t.launch(ctx, role.job, tag)
				}
			}
		}
		var soon <-chan time.Time
		for at, w := range workers {
			soon = time.After(reviewEvery / 5)
			if !wanted[at] {
				w.stop()
			}
			select {
			case <-w.done: // only now may the run start again, so that two never share its files
				delete(workers, at)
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

func (t *Tags) launch(ctx context.Context, job Job, tag raftfsm.Tag) worker {
	ctx, stop := context.WithCancel(ctx)
	w := worker{stop, make(chan struct{})}
	t.running.Go(func() {
		defer close(w.done)
		defer stop()
		job(ctx, tag)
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
		now[r.Member.ID] = before[r.Member.ID]
		if now[r.Member.ID].IsZero() {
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
