package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodProgress = "backup.progress"
	askTimeout     = 1500 * time.Millisecond
)

// status reads this node's copy of the control state, so it needs no quorum and writes no entry.
func (s *service) status(ctx context.Context, _ admin.Caller, req admin.BackupTag) (admin.Backup, error) {
	state, _ := s.Cluster.Control()
	tag, err := tags.Find(state, raftfsm.Backup, req.Tag)
	if err == nil {
		err = checkRun(tag, req)
	}
	if err != nil {
		return admin.Backup{}, err
	}
	return s.report(ctx, state, tag), nil
}

func (s *service) list(ctx context.Context, _ admin.Caller, _ struct{}) (admin.Backups, error) {
	state, _ := s.Cluster.Control()
	backups := slices.DeleteFunc(slices.Clone(state.Tags), func(tag raftfsm.Tag) bool { return tag.Kind != raftfsm.Backup })
	slices.SortFunc(backups, func(a, b raftfsm.Tag) int { return cmp.Compare(a.Name, b.Name) })
	reports := concurrent.Map(backups, func(tag raftfsm.Tag) admin.Backup { return s.report(ctx, state, tag) })
	return admin.Backups{Backups: append([]admin.Backup{}, reports...)}, nil
}

func (s *service) report(ctx context.Context, state raftfsm.State, tag raftfsm.Tag) admin.Backup {
	b, _ := examine(ctx, s.Cluster, state, tag)
	return b
}

// examine asks a backup's owner how it stands, and what holds it up.
func examine(ctx context.Context, c *cluster.Cluster, state raftfsm.State, tag raftfsm.Tag) (admin.Backup, health.Holdup) {
	owner, _ := state.Member(tag.Owner)
	job := tag.Backup
	b := admin.Backup{
		Tag: tag.Name, Run: tag.Run, State: string(tag.State), Restorable: job.Restorable, LastError: whyEnded(tag),
		Dest: job.Dest, Node: owner.Name, Continuous: job.Continuous, SnapshotIntervalSeconds: float64(job.SnapshotEveryMs) / 1000,
		Started: time.UnixMilli(tag.StartedMs).UTC(), Ended: moment(tag.EndedMs), LastSnapshot: moment(job.Snapshot.UnixMs), Missing: job.Missing,
		Recipients: job.Recipients, KeepSeconds: float64(job.KeepMs) / 1000,
	}
	if !tag.State.Active() {
		return b, health.NoHoldup
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	live, err := cluster.Call[string, progress](ctx, c, owner, methodProgress, tag.Run)
	if live.Lag == 0 { // the owner does not know, so go by the last sign of it in the control state
		live.Lag = time.Since(b.Started)
		if stream, ok := state.Stream(tag.Run); ok && job.Restorable {
			live.Lag = time.Since(time.UnixMilli(stream.MovedMs))
		}
	}
	b.Draining, b.LagSeconds, b.StoredBytes = job.Draining, float64(max(live.Lag, 0).Milliseconds())/1000, live.StoredBytes
	if tag.State == raftfsm.Paused {
		return b, health.NoHoldup
	}
	b.Snapshotting, b.SnapshotBytes, b.Missing = live.Snapshotting, live.SnapshotBytes, live.Missing
	b.ExpiryError = live.ExpiryError
	holdup := health.NoHoldup
	switch {
	case err != nil:
		b.LastError, holdup = ownerAway(owner, tag.Pinned, err), health.OwnerIsAbsent
	case live.Unrecorded:
		b.LastError, holdup = live.Stall, health.CannotRecord
	case live.Stall != "":
		b.LastError, holdup = live.Stall, health.CannotStore
	default:
		b.LastError = lacks(live.Missing)
	}
	return b, holdup
}

func moment(unixMs int64) *time.Time {
	if unixMs == 0 {
		return nil
	}
	return new(time.UnixMilli(unixMs).UTC())
}

func whyEnded(tag raftfsm.Tag) string {
	switch tag.State {
	case raftfsm.AbortedOverflow:
		return "the log that it had yet to store passed its cap; start it again, with a larger --max-retained if it must last through longer stalls"
	case raftfsm.AbortedByReset:
		return "its stream was ended by `sluice node admin reset-streams`; the files it had written are untouched"
	default:
		return cmp.Or(tag.Error, lacks(tag.Backup.Missing))
	}
}

func lacks(members []string) string {
	if len(members) == 0 {
		return ""
	}
	return fmt.Sprintf("the files may lack the latest writes made on %s, which did not answer; see `sluice node status`", strings.Join(members, ", "))
}

func ownerAway(owner raftfsm.Member, pinned bool, err error) string {
	next := "another member takes over within seconds, if there is a quorum"
	if pinned {
		next = "a folder is written by that node alone, so the backup waits for it"
	}
	return fmt.Sprintf("%s, which does the work, cannot be asked (%s); %s", cmp.Or(owner.Name, "a former member"), admin.Reason(err), next)
}
