package dr

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodProgress = "dr.progress"
	probeTimeout   = 2 * time.Second
)

// progress is what the owner knows of the job that it last ran. One tag at most
// locks a cluster, so there is never more than one at work.
type progress struct {
	mu      sync.Mutex
	run     string
	asOf    time.Time // the source was like this then, by this node's clock
	heard   time.Time
	stalled string
	missing []string
	copied  int64
}

type progressReport struct {
	Lag     time.Duration `json:"lag,omitempty"` // zero if unknown
	Trouble string        `json:"trouble,omitempty"`
	Copied  int64         `json:"copied,omitempty"`
	Partial bool          `json:"partial,omitempty"` // the trouble is only that some members of the source are missing
}

func (p *progress) begin(run string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run != run {
		p.run, p.asOf, p.copied = run, time.Time{}, 0
	}
	p.heard, p.stalled, p.missing = time.Now(), "", nil
}

// stall reports whether the job was at work until now.
func (p *progress) stall(why string) (news bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	news, p.stalled = p.stalled == "", why
	return news
}

// took notes a step that has been applied.
func (p *progress) took(next reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard, p.stalled = time.Now(), ""
	switch next.Step {
	case stepCopyStart:
		p.copied = 0
	case stepCopyChunk:
		p.copied += int64(len(next.body))
	case stepMark:
		p.missing = next.Missing
		fallthrough
	case stepFrames, stepCopyEnd:
		if asOf := p.heard.Add(-next.Age); asOf.After(p.asOf) {
			p.asOf = asOf
		}
	default:
	}
}

func (p *progress) answer(_ context.Context, _ raftfsm.Member, run string) (report progressReport, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run != run {
		return report, nil
	}
	report.Copied = p.copied
	if !p.asOf.IsZero() {
		report.Lag = time.Since(p.asOf)
	}
	quiet := time.Since(p.heard)
	switch {
	case p.stalled != "":
		report.Trouble = p.stalled
	case quiet > 2*longPoll:
		report.Trouble = fmt.Sprintf("the source may be unreachable: nothing has come from it for %s", quiet.Round(time.Second))
	case len(p.missing) > 0:
		report.Partial, report.Trouble = true, "the source cannot reach "+strings.Join(p.missing, ", ")+", so writes made there may be missing"
	}
	return report, nil
}

// status needs no quorum and no source, and says so when it lacks them.
func (d *DR) status(ctx context.Context, _ admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
	members := d.glance(ctx, memberRequest{})
	state, _ := d.Cluster.Control()
	tag, err := tags.Find(state, raftfsm.DR, req.Tag)
	if err != nil {
		return admin.DRStatus{}, err
	}
	live := d.askOwner(ctx, state, tag)
	var trouble error
	if tag.State == raftfsm.Paused {
		ctx, cancel := context.WithTimeout(ctx, 2*probeTimeout)
		defer cancel()
		live.Trouble = ""
		if tag.DR.Mirrors && !req.DstOnly {
			tag, trouble = d.probe(ctx, tag)
		}
	}
	status := d.withProgress(tag, live, members.sum().LastWrite)
	if trouble != nil {
		status.LastError = admin.Reason(trouble)
	}
	return status, nil
}

// Facts returns how the job stands that locks this cluster, if one does. It leaves the source alone.
func (d *DR) Facts(ctx context.Context, state raftfsm.State) health.DR {
	tag, locked := state.Lock()
	if !locked {
		return health.DR{}
	}
	live := d.askOwner(ctx, state, tag)
	status := d.withProgress(tag, live, d.Store.DB().LastWrite())
	return health.DR{Tag: tag, Report: status, Partial: live.Partial, Vetoes: vetoes(state.Members), Level: state.Level()}
}

func (d *DR) askOwner(ctx context.Context, state raftfsm.State, tag raftfsm.Tag) progressReport {
	if !tag.Locks {
		return progressReport{}
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	owner, _ := state.Member(tag.Owner)
	live, err := cluster.Call[string, progressReport](ctx, d.Cluster, owner, methodProgress, tag.Run)
	if err != nil {
		live.Trouble = cmp.Or(owner.Name, "the member") + ", which does the work, is unreachable; another takes over if there is a quorum"
	}
	return live
}

// withProgress is describe, with what the owner has said and the time of the last write applied.
func (d *DR) withProgress(tag raftfsm.Tag, live progressReport, lastWrite crdt.Time) admin.DRStatus {
	status := d.describe(tag)
	if tag.State.Active() {
		status.LastError = live.Trouble
	}
	if !tag.Locks {
		return status
	}
	since := time.UnixMilli(tag.StartedMs)
	if lastWrite != 0 && tag.DR.Mirrors {
		status.LastApplied, since = lastWrite.Wall().Truncate(time.Millisecond), lastWrite.Wall()
	}
	lag := max(cmp.Or(live.Lag, time.Since(since)), 0)
	status.LagSeconds, status.CopiedBytes = lag.Round(time.Millisecond).Seconds(), live.Copied
	return status
}

// failedOver reports whether a tag was aborted out of its source's reach, and that source could still merge with this cluster.
func failedOver(state raftfsm.State, tag raftfsm.Tag) bool {
	return tag.State == raftfsm.AbortedPartially && tag.DR.Mirrors && !tag.DR.Merging && tag.DR.Epoch == state.Epoch && state.Level() >= raftfsm.Level2
}

// describe is as much of a status as the tag itself holds.
func (d *DR) describe(tag raftfsm.Tag) admin.DRStatus {
	state, _ := d.Cluster.Control()
	owner, _ := state.Member(tag.Owner)
	status := admin.DRStatus{
		Tag: tag.Name, State: string(tag.State), Restorable: tag.DR.Copied, LastError: tag.Error, Stream: tag.Run,
		Source: tag.DR.Source.Addrs, SourceCluster: tag.DR.Cluster, Owner: owner.Name, ReadOnly: tag.Locks, Released: tag.DR.Released,
		Merging: tag.DR.Merging && tag.State.Active(),
	}
	if tag.Locks && !tag.State.Active() {
		status.Next, status.Commands = health.DR{Tag: tag, Vetoes: vetoes(state.Members), Level: state.Level()}.WayOn()
	} else if failedOver(state, tag) {
		status.Next = "when the source works again, run `sluice dr start --merge` there, with this cluster as its --source; " +
			"that keeps the writes of both, and ends the stream"
	}
	if tag.DR.AppliedMs != 0 {
		status.LastApplied = time.UnixMilli(tag.DR.AppliedMs).UTC()
	}
	return status
}
