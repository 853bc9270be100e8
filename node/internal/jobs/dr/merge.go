package dr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	// A merge fails once it has met nothing but errors for this long, or this many of them in all.
	mergePatience    = 30 * time.Second
	maxMergeFailures = 100
	// It also fails once it has waited this long for the members of either cluster to catch up with each other,
	// or for the next step of its own transfer.
	catchUpTimeout = 30 * time.Minute
	mergePause     = 500 * time.Millisecond

	// A chunk can be larger than an argument of a command may be, so it is sent in parts.
	maxPart = 4 << 20
)

// errCatchingUp is the one error of a merge that says that all is well so far.
var errCatchingUp = errors.New("members are still catching up")

// merger gives a source the writes that only this cluster has, before the job begins to follow it.
// It records no progress. Each attempt compares the two clusters' vectors and sends what the source
// lacks, and a transfer that arrives twice changes nothing, so any attempt can be cut short.
type merger struct {
	*job
	asAdmin login
	link    link      // the job's own logs in with the token, which may not write
	worked  time.Time // when something last went well
}

// merge returns nil once the job can follow its source. Otherwise the tag has ended or has been taken from the job.
func (j *job) merge(ctx context.Context) error {
	asAdmin, ok := j.logins.take(j.tag.Run)
	if !ok {
		return j.end(ctx, raftfsm.Failed, "the merge was cut short when the member that ran it stopped, and the source's admin password is not stored")
	}
	m := merger{job: j, asAdmin: asAdmin, link: link{d: j.DR}, worked: time.Now()}
	defer m.link.close()
	err := m.persist(ctx)
	if err == nil || ctx.Err() != nil || errors.Is(err, errSuperseded) {
		return err
	}
	return j.end(ctx, raftfsm.Failed, "the merge did not finish: "+admin.Reason(err))
}

// persist makes attempts until one succeeds, or there is no point in another.
func (m *merger) persist(ctx context.Context) error {
	var failures int
	var waited time.Duration
	for {
		began, err := time.Now(), m.attempt(ctx)
		_, final := errors.AsType[*verdict](err)
		pause := mergePause
		switch {
		case err == nil, final, errors.Is(err, errSuperseded):
			return err
		case errors.Is(err, errCatchingUp):
			m.wentWell()
			pause = retryPause
			waited += min(time.Since(began), answerTimeout) + pause // an attempt that took longer was sending
		default:
			failures++
			m.progress.stall(admin.Reason(err))
		}
		if waited > catchUpTimeout || failures >= maxMergeFailures || time.Since(m.worked) > mergePatience {
			return err
		}
		if !concurrent.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (m *merger) wentWell() {
	m.worked = time.Now()
	m.progress.took(reply{Step: stepWait})
}

func (m *merger) attempt(ctx context.Context) error {
	if err := m.refresh(); err != nil {
		return err
	}
	ours, err := m.gather(ctx)
	if err != nil {
		return err
	}
	theirs, err := readHoldings(m.call(ctx, opHoldings, request{}))
	switch {
	case err != nil:
		return err
	case theirs.Everywhere.Covers(ours):
		return m.beginToFollow(ctx)
	case !theirs.Merging && !theirs.Anywhere.Covers(ours):
		if err := m.send(ctx, theirs.Here); err != nil {
			return err
		}
	}
	return fmt.Errorf("the source's %w", errCatchingUp)
}

// call is a call to the source as its admin, about the epoch that is being merged.
func (m *merger) call(ctx context.Context, op string, req request) (reply, error) {
	tag := m.tag
	tag.DR.Source.User, tag.DR.Source.Password = m.asAdmin.user, m.asAdmin.password
	req.Epoch = tag.DR.SourceEpoch
	return m.link.call(ctx, tag, op, req)
}

// gather brings every write of this cluster to this member, and returns their vector.
func (m *merger) gather(ctx context.Context) (crdt.Vector, error) {
	members := m.confirm(ctx)
	if absent := members.Failures(); absent != "" {
		return nil, errAbsent("this cluster", absent)
	}
	final := m.finalCursor(members)
	refill, cancel := context.WithTimeout(ctx, shareTimeout)
	defer cancel()
	_, _ = m.Replicas.Refill(refill) // the vector shows how far it came
	has := m.Store.DB().Frontier()
	if members.sum().Merging || has.Epoch != m.tag.DR.Epoch || !has.Covers(final) {
		return nil, fmt.Errorf("this cluster's %w", errCatchingUp)
	}
	return has.Vector, nil
}

// send gives one member of the source a state transfer of all that its vector lacks. It is made
// as a copy for a destination is, within the same limits, but this side carries each step across.
func (m *merger) send(ctx context.Context, base crdt.Vector) error {
	talk := request{Stream: m.tag.Run, Conversation: cluster.NewID()}
	from := crdt.Frontier{Epoch: m.tag.DR.Epoch, Vector: base}
	m.conversations.begin(talk.Stream, talk.Conversation, func(ctx context.Context, say func(prepared) bool) error {
		return m.sendCopy(ctx, from, say)
	})
	defer m.conversations.end(talk.Stream)
	m.Log.Info("sending the source the writes that it lacks", "tag", m.tag.Name)
	for parts, moved := uint64(0), time.Now(); ; {
		next, err := m.conversations.next(ctx, talk)
		switch {
		case err != nil:
			return err
		case next.Step == stepLost:
			return errors.New("this member dropped the transfer")
		case next.Step != stepWait: // a wait is sent too, so that the source keeps its spool
			talk.Taken, moved = talk.Taken+1, time.Now()
		case time.Since(moved) > catchUpTimeout:
			return &verdict{Kind: unmergeable, Why: "the transfer has stood still; check this cluster's --max-transfers and --transfer-rate"}
		}
		for rest, more := next.body, true; more; parts++ {
			part := rest[:min(len(rest), maxPart)]
			rest = rest[len(part):]
			more = len(rest) > 0
			if _, err := m.call(ctx, opPush, request{Conversation: talk.Conversation, Taken: parts, Step: next.Step, More: more, body: part}); err != nil {
				return err
			}
		}
		if next.Step == stepCopyEnd {
			return nil
		}
		m.wentWell()
		m.progress.took(next)
	}
}

// beginToFollow opens the stream, and leaves the rest to the job's first copy. That
// copy joins the source's writes into this cluster's data, as any state transfer does.
func (m *merger) beginToFollow(ctx context.Context) error {
	stream, err := m.call(ctx, opOpen, request{MaxRetained: m.tag.DR.MaxRetained})
	if err != nil {
		return err
	} else if stream.Epoch != m.tag.DR.SourceEpoch {
		return errFlushedInMerge
	}
	m.Log.Info("every member of the source has this cluster's writes", "tag", m.tag.Name)
	return m.edit(ctx, func(t *raftfsm.Tag) { t.DR.Merging = false })
}
