package backup

import (
	"context"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

// change turns an edit of a tag into an operation. Each is safe to repeat.
func (s *service) change(name string, edit func(*raftfsm.Tag) error) func(context.Context, admin.Caller, admin.BackupTag) (admin.Backup, error) {
	return func(ctx context.Context, by admin.Caller, req admin.BackupTag) (admin.Backup, error) {
		tag, err := s.Tags.Update(ctx, by, raftfsm.Backup, req.Tag, func(tag *raftfsm.Tag) error {
			if err := checkRun(*tag, req); err != nil {
				return err
			}
			return edit(tag)
		})
		if err != nil {
			return admin.Backup{}, err
		}
		s.Log.Info("accepted backup "+strings.ToLower(name), "tag", tag.Name, "user", by.User)
		state, _ := s.Cluster.Control()
		if now, ok := state.Tag(raftfsm.Backup, tag.Name); ok && now.Run == tag.Run && now.Version == tag.Version {
			tag = now // with the time at which it ended
		}
		return s.report(ctx, state, tag), nil
	}
}

func checkRun(tag raftfsm.Tag, req admin.BackupTag) error {
	if req.Run != "" && req.Run != tag.Run {
		return admin.Errorf(admin.Failed, "that backup has ended, and another has been started under the tag %q; see `sluice backup status`", tag.Name)
	}
	return nil
}

func hasEnded(tag *raftfsm.Tag) error {
	return admin.Errorf(admin.Failed, "the backup %q has ended as %s; `sluice backup start` begins a new one", tag.Name, tag.State)
}

// working is the state of a tag that is not paused.
func working(job raftfsm.BackupJob) raftfsm.TagState {
	if job.Restorable {
		return raftfsm.Running
	}
	return raftfsm.Starting
}

func moveTo(tag *raftfsm.Tag, state raftfsm.TagState) error {
	switch {
	case !tag.State.Active():
		return hasEnded(tag)
	case tag.State == state:
		return tags.ErrUnchanged
	}
	tag.State = state
	return nil
}

func pause(tag *raftfsm.Tag) error { return moveTo(tag, raftfsm.Paused) }

func resume(tag *raftfsm.Tag) error { return moveTo(tag, working(tag.Backup)) }

func discontinue(tag *raftfsm.Tag) error {
	switch {
	case tag.State == raftfsm.Completed:
		return tags.ErrUnchanged
	case tag.Backup.Continuous && !tag.Backup.Draining && tag.State.Active():
		tag.State, tag.Backup.Draining = working(tag.Backup), true
		return nil
	}
	return resume(tag)
}

func abort(tag *raftfsm.Tag) error {
	if !tag.State.Active() {
		return tags.ErrUnchanged
	}
	return moveTo(tag, raftfsm.Aborted)
}
