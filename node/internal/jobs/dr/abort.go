package dr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	releaseTimeout = 6 * time.Second
	settleTimeout  = 10 * time.Second
)

// abort stops the job, then unlocks, then releases. It can be run again from any point.
func (d *DR) abort(ctx context.Context, by admin.Caller, req admin.DRRequest) (admin.DRStatus, error) {
	tag, err := d.latest(ctx, req.Tag)
	if err != nil {
		return admin.DRStatus{}, err
	}
	tag, err = d.update(ctx, by, tag, func(t *raftfsm.Tag) error {
		if !t.State.Active() {
			return tags.ErrUnchanged
		}
		t.State = raftfsm.AbortedPartially
		return nil
	})
	if err != nil {
		return admin.DRStatus{}, err
	}
	var warnings []string
	members := d.confirm(ctx)
	if tag.Locks && members.Failures() != "" { // one of them may be at work, and not have heard
		concurrent.Sleep(ctx, leaseLife)
	}
	if tag.Locks {
		tag, warnings, err = d.unlock(ctx, by, tag, members)
		if err != nil {
			return admin.DRStatus{}, err
		}
	}
	switch {
	case tag.DR.Released:
	case req.DstOnly:
		warnings = append(warnings, stillHeld(tag, errDstOnly))
	default:
		var warning []string
		tag, warning = d.cleanUp(ctx, by, tag, members)
		warnings = append(warnings, warning...)
	}
	status := d.describe(tag)
	status.Warnings = warnings
	return status, nil
}

var errDstOnly = errors.New("it was not asked to release it")

// unlock makes the cluster writable, once the members that answer hold the same frames.
func (d *DR) unlock(ctx context.Context, by admin.Caller, tag raftfsm.Tag, members reports) (_ raftfsm.Tag, warnings []string, err error) {
	settle, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for now := members; now.sum().Merging && concurrent.Sleep(settle, retryPause); {
		now = d.glance(settle, memberRequest{})
	}
	if behind := d.Replicas.Converge(settle); behind != nil {
		warnings = append(warnings, "not confirmed by "+strings.Join(behind, ", ")+
			"; a member that is out of reach stays read-only until it is back, and then shares any writes that only it had applied")
	}
	if tag.DR.Merging {
		warnings = append(warnings, "the merge had not finished, so each cluster may lack writes of the other; `sluice dr start --merge` begins it again")
	} else if !tag.DR.Copied && tag.DR.Mirrors {
		warnings = append(warnings, "the first copy had not finished, so the source's data may be missing here")
	}
	if tag.DR.Reverse != "" {
		warnings = append(warnings, "a switch was under way, so the source may be read-only; `sluice dr abort` there makes it writable")
	}
	clock := max(members.sum().LastWrite, d.Store.DB().LastWrite())
	tag, err = d.update(ctx, by, tag, func(t *raftfsm.Tag) error {
		if !t.Locks {
			return tags.ErrUnchanged
		}
		t.Locks = false
		if t.DR.Mirrors && clock != 0 {
			t.DR.AppliedMs = clock.Wall().UnixMilli()
		}
		t.State, t.Error = raftfsm.AbortedPartially, stillHeld(*t, errDstOnly)
		if t.DR.Released {
			markReleased(t)
		}
		return nil
	})
	if err == nil {
		d.Cluster.Note(ctx, by, raftfsm.ActionDRAbort, fmt.Sprintf("tag %q stopped following cluster %s, and this cluster is writable", tag.Name, tag.DR.Cluster))
	}
	return tag, warnings, err
}

// cleanUp releases the stream of a tag that has ended, and records how that went.
func (d *DR) cleanUp(ctx context.Context, by admin.Caller, tag raftfsm.Tag, members reports) (_ raftfsm.Tag, warnings []string) {
	unreleased := d.letGo(ctx, tag, members)
	if unreleased != nil {
		warnings = append(warnings, stillHeld(tag, unreleased))
	}
	tag, err := d.update(ctx, by, tag, func(t *raftfsm.Tag) error {
		if unreleased == nil || t.DR.Released {
			markReleased(t)
		} else {
			t.Error = warnings[0]
		}
		return nil
	})
	if err != nil {
		warnings = append(warnings, "the outcome could not be recorded: "+admin.Reason(err))
	}
	return tag, warnings
}

// markReleased also drops the token, which has no further use.
func markReleased(t *raftfsm.Tag) {
	t.DR.Released, t.DR.Source.Password, t.DR.Source.CA, t.Error = true, nil, nil, ""
	if t.State != raftfsm.Completed {
		t.State = raftfsm.Aborted
	}
}

// letGo tries for a bounded time to release a tag's stream.
func (d *DR) letGo(ctx context.Context, tag raftfsm.Tag, members reports) error {
	return outlastContest(ctx, func() error {
		_, err := d.ask(ctx, releaseTimeout, tag, opRelease, request{Processes: members.processes()})
		return err
	})
}

// outlastContest repeats a release only where that may help soon: the reader in the way may be a member that has just died.
func outlastContest(ctx context.Context, release func() error) error {
	for began := time.Now(); ; {
		err := release()
		v, judged := errors.AsType[*verdict](err)
		if !judged || v.Kind != contested || time.Since(began) > liveFor+time.Second || !concurrent.Sleep(ctx, 4*retryPause) {
			return err
		}
	}
}

func stillHeld(tag raftfsm.Tag, why error) string {
	if _, judged := errors.AsType[*verdict](why); judged {
		return fmt.Sprintf("the stream was not released, because %v", why)
	}
	return fmt.Sprintf("the source may still hold stream %s, and keep log for it (%s); release it with `sluice node admin reset-streams --id %[1]s` there, "+
		"or with `sluice dr abort --cleanup` here before this tag is started again", tag.Run, admin.Reason(why))
}
