package dr

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	lastPause = 2 * time.Second
	// A reader that stays live for this long is not an earlier run of this job.
	contestFor = 2*liveFor + time.Second
)

// errSuperseded says that the tag has been paused or ended, or that another job has it.
var errSuperseded = errors.New("the job is no longer the tag's")

// job is one run of a tag on the member that owns it.
type job struct {
	*DR
	tag  raftfsm.Tag // as it was at the start; see refresh
	link link

	claimed   bool
	contested time.Time   // since when another process has been in the way
	filled    *storage.DB // needs no copy, though it may be empty
	outdated  bool        // the source has gained data that its log does not describe
	partial   time.Time   // since when the member in use has lacked most of its cluster

	lease  lease
	unsure atomic.Bool // see request.Sure
	copied atomic.Bool // this member has the first copy
	wake   concurrent.Signal
}

func (d *DR) work(ctx context.Context, tag raftfsm.Tag) {
	ctx, cancel := context.WithCancel(ctx)
	var keeping sync.WaitGroup
	j := &job{DR: d, tag: tag, link: link{d: d}, wake: concurrent.NewSignal()}
	defer func() { cancel(); keeping.Wait(); j.link.close(); d.Store.DB().EndMirror() }()
	d.progress.begin(tag.Run)

	for pause := time.Duration(0); concurrent.Sleep(ctx, pause); {
		began, err := time.Now(), j.refresh()
		switch {
		case err != nil:
		case j.tag.DR.Merging:
			err = j.merge(ctx)
		case j.claimed:
			err = j.converse(ctx)
		default:
			err = j.claim(ctx)
			if err == nil {
				j.claimed = true
				claimed := j.tag
				keeping.Go(func() { j.keep(ctx, claimed) })
			}
		}
		if v, ok := errors.AsType[*verdict](err); ok {
			err = j.obey(ctx, v)
		}
		if ctx.Err() != nil || errors.Is(err, errSuperseded) {
			return
		}
		if err == nil || time.Since(began) > 2*lastPause {
			pause = 0
		}
		if err != nil {
			pause = min(max(2*pause, retryPause), lastPause)
			if !j.contested.IsZero() || !j.tag.DR.Mirrors { // both end by themselves, and soon
				pause = min(pause, lastPause/8)
			}
			if d.progress.stall(admin.Reason(err)) {
				d.Log.Warn("DR is stalled, and keeps trying", "tag", tag.Name, "error", admin.Reason(err))
			}
		}
	}
}

// mine reports whether t still wants this job at work.
func (j *job) mine(t raftfsm.Tag) bool {
	return t.Run == j.tag.Run && t.State.Active() && t.State != raftfsm.Paused &&
		t.Owner == j.Cluster.View().Self.ID && t.DR.Next == j.tag.DR.Next
}

// refresh takes up changes to the tag.
func (j *job) refresh() error {
	tag, ok := j.current(j.tag)
	if !ok || !j.mine(tag) {
		return errSuperseded
	}
	if tag.Version > j.tag.Version {
		j.tag = tag
	}
	return nil
}

// edit changes the tag, if it is still this job's.
func (j *job) edit(ctx context.Context, change func(*raftfsm.Tag)) (err error) {
	j.tag, err = j.update(ctx, admin.Caller{}, j.tag, func(t *raftfsm.Tag) error {
		if !j.mine(*t) {
			return errSuperseded
		}
		change(t)
		return nil
	})
	return err
}

// claim gives the stream a new token, so that every other copy of the tag is left with an old one.
func (j *job) claim(ctx context.Context) error {
	if !j.tag.DR.Mirrors && !j.tag.DR.Reversed {
		if err := errors.Join(j.resumeStart(ctx, j.tag), j.refresh()); err != nil {
			return err
		}
	}
	next := cluster.NewID()
	stream, err := j.link.call(ctx, j.tag, opCheck, request{Next: next})
	if err != nil {
		return err
	}
	j.contested = time.Time{}
	err = j.edit(ctx, func(t *raftfsm.Tag) {
		t.DR.Holder, t.DR.Next = stream.Holder, next
		if !t.DR.Mirrors {
			// A switch has opened the stream where this cluster's locked data ends.
			t.DR.Mirrors, t.DR.Epoch, t.DR.SourceEpoch = true, j.Cluster.View().Epoch, stream.Epoch
			t.DR.Copied, t.State = true, raftfsm.Running
		}
	})
	if err != nil {
		return fmt.Errorf("the destination cannot record its claim to the stream: %w", err)
	}
	_, err = j.link.call(ctx, j.tag, opClaim, request{Next: next, Sure: true})
	return err
}

// obey acts on a source's verdict.
func (j *job) obey(ctx context.Context, v *verdict) error {
	switch v.Kind {
	case contested:
		if j.contested.IsZero() {
			j.contested = time.Now()
		}
		if time.Since(j.contested) < contestFor {
			return fmt.Errorf("%w, or was a moment ago; waiting for it to stop", v)
		}
	case recovered:
		if v.Epoch < j.tag.DR.SourceEpoch {
			return j.end(ctx, raftfsm.Failed, v.Why+", from before a flush that this cluster has followed")
		}
		// From now on, what is left of the old cluster counts as a different one.
		return j.edit(ctx, func(t *raftfsm.Tag) { t.DR.Cluster = v.Cluster })
	default:
	}
	return j.finish(ctx, v.end)
}

// end records in a tag that its stream cannot be read again.
func (v *verdict) end(t *raftfsm.Tag) {
	t.Error = v.Why
	switch v.Kind {
	case gone:
		t.State, t.DR.Released = raftfsm.AbortedSourceStreamEnded, true
	case overflowed:
		t.State, t.DR.Released = raftfsm.AbortedOverflow, true
	default: // without its tokens, not even an abort here can touch the other's stream
		t.State, t.DR.Holder, t.DR.Next = raftfsm.Failed, "", ""
		t.Error += ", so one of the two runs on a copy of the other's disks"
	}
}

// end gives the stream up, and ends the tag.
func (j *job) end(ctx context.Context, state raftfsm.TagState, why string) error {
	_, err := j.link.call(ctx, j.tag, opRelease, request{}) // or else `dr abort` does
	return j.finish(ctx, func(t *raftfsm.Tag) { t.State, t.Error, t.DR.Released = state, why, err == nil })
}

// finish commits the tag's end. It asks the source nothing more, however long that takes.
func (j *job) finish(ctx context.Context, end func(*raftfsm.Tag)) error {
	ended := j.tag
	end(&ended)
	j.Log.Error("DR has stopped: "+ended.Error, "tag", ended.Name, "state", ended.State)
	for {
		err := j.edit(ctx, end)
		if err != nil && !errors.Is(err, errSuperseded) {
			j.progress.stall(ended.Error + "; first: " + admin.Reason(err))
		}
		if err == nil || errors.Is(err, errSuperseded) || !concurrent.Sleep(ctx, lastPause) {
			return errSuperseded
		}
	}
}

// probe asks the source about a tag that has no job, and ends it if its stream is gone.
func (d *DR) probe(ctx context.Context, tag raftfsm.Tag) (raftfsm.Tag, error) {
	_, err := d.ask(ctx, probeTimeout, tag, opCheck, request{})
	v, ok := errors.AsType[*verdict](err)
	if !ok {
		return tag, err
	}
	return d.update(ctx, admin.Caller{}, tag, func(t *raftfsm.Tag) error {
		if t.State != raftfsm.Paused || t.DR.Next != tag.DR.Next {
			return tags.ErrUnchanged
		}
		v.end(t)
		return nil
	})
}
