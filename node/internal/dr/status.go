package dr

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/internal/tags"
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
	if report.Copied = p.copied; !p.asOf.IsZero() {
		report.Lag = time.Since(p.asOf)
	}
	switch quiet := time.Since(p.heard); {
	case p.stalled != "":
		report.Trouble = p.stalled
	case quiet > 2*longPoll:
		report.Trouble = fmt.Sprintf("the source may be unreachable: nothing has come from it for %s", quiet.Round(time.Second))
	case len(p.missing) > 0:
		report.Trouble = "the source cannot reach " + strings.Join(p.missing, ", ") + ", so writes made there may be missing"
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
	var live progressReport
	var trouble error
	owner, _ := state.Member(tag.Owner)
	if tag.Locks {
		ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
		defer cancel()
		if live, err = cluster.Call[string, progressReport](ctx, d.Cluster, owner, methodProgress, tag.Run); err != nil {
			live.Trouble = cmp.Or(owner.Name, "the member") + ", which does the work, is unreachable; another takes over if there is a quorum"
		}
	}
	if tag.State == raftfsm.Paused {
		ctx, cancel := context.WithTimeout(ctx, 2*probeTimeout)
		defer cancel()
		if live.Trouble = ""; tag.DR.Mirrors && !req.DstOnly {
			tag, trouble = d.probe(ctx, tag)
		}
	}
	status := d.describe(tag)
	if trouble != nil {
		status.LastError = admin.Reason(trouble)
	} else if tag.State.Active() {
		status.LastError = live.Trouble
	}
	if clock := members.sum().LastWrite; tag.Locks {
		since := time.UnixMilli(tag.StartedMs)
		if clock != 0 && tag.DR.Mirrors {
			status.LastApplied, since = clock.Wall().Truncate(time.Millisecond), clock.Wall()
		}
		status.LagSeconds, status.CopiedBytes = math.Round(max(cmp.Or(live.Lag, time.Since(since)), 0).Seconds()*1000)/1000, live.Copied
	}
	return status, nil
}

// describe is as much of a status as the tag itself holds.
func (d *DR) describe(tag raftfsm.Tag) admin.DRStatus {
	state, _ := d.Cluster.Control()
	owner, _ := state.Member(tag.Owner)
	status := admin.DRStatus{
		Tag: tag.Name, State: string(tag.State), Restorable: tag.DR.Copied, LastError: tag.Error, Stream: tag.Run,
		Source: tag.DR.Source.Addrs, SourceCluster: tag.DR.Cluster, Owner: owner.Name, ReadOnly: tag.Locks, Released: tag.DR.Released,
	}
	if tag.DR.AppliedMs != 0 {
		status.LastApplied = time.UnixMilli(tag.DR.AppliedMs).UTC()
	}
	return status
}
