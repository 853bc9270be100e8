package backup

import (
	"context"
	"fmt"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/jobs/feed"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const recordEvery = time.Second

// record keeps the control state in step with the files. Without a quorum it
// falls behind, which costs only retained log, and repeated work after a crash.
func (j *job) record(ctx context.Context) {
	for {
		select {
		case <-j.news:
		case <-time.After(recordEvery):
		case <-ctx.Done():
			return
		}
		j.persist(ctx, recording, func() error {
			if err := j.commit(ctx, j.read()); err != nil {
				return fmt.Errorf("the files are written, but the cluster cannot record that: %s", admin.Reason(err))
			}
			return nil
		})
	}
}

// commit keeps to an order in which a crash never leaves the tag with a snapshot
// whose files do not lead to the stream's cursor.
func (j *job) commit(ctx context.Context, f facts) error {
	if !f.based() {
		if err := j.updateTag(ctx, f); err != nil {
			return err
		}
	}
	if err := j.moveCursor(ctx, f.cursor); err != nil {
		return err
	}
	return j.updateTag(ctx, f)
}

// moveCursor ignores a rejection, which means that the stream has ended, and the tag with it.
func (j *job) moveCursor(ctx context.Context, to crdt.Frontier) (err error) {
	state, _ := j.Cluster.Control()
	tag, _ := state.Tag(raftfsm.Backup, j.tag.Name)
	stream, _ := state.Stream(j.tag.Run)
	switch {
	case !j.owns(tag):
	case tag.Backup.Snapshot.UnixMs == 0 && !to.Covers(feed.CursorOf(stream)):
		// The first snapshot is from a node that was behind, and Move never goes back.
		move := raftfsm.MoveStream{ID: stream.ID, Cursor: feed.Stored(to)}
		_, err = j.Cluster.Propose(ctx, admin.Caller{}, raftfsm.Command{MoveStream: &move})
	default:
		_, err = j.Streams.Move(ctx, stream.ID, "", to)
	}
	return err
}

func (j *job) owns(tag raftfsm.Tag) bool {
	return tag.Run == j.tag.Run && tag.Owner == j.tag.Owner && tag.State.Active()
}

func (j *job) updateTag(ctx context.Context, f facts) error {
	edit := func(tag *raftfsm.Tag) error {
		job := &tag.Backup
		// A backup of one moment is starting until it is complete.
		restorable := job.Restorable && !f.lost || f.restorable && (job.Continuous || f.complete)
		if !j.owns(*tag) || job.Snapshot == f.snapshot && job.Restorable == restorable && !f.complete {
			return tags.ErrUnchanged
		}
		job.Snapshot, job.Restorable = f.snapshot, restorable
		if f.complete {
			tag.State, job.Missing = raftfsm.Completed, f.Missing
		} else if tag.State != raftfsm.Paused {
			tag.State = working(*job)
		}
		return nil
	}
	state, _ := j.Cluster.Control()
	if tag, _ := state.Tag(raftfsm.Backup, j.tag.Name); edit(&tag) != nil { // asking the leader would itself cost an entry
		return nil
	}
	if f.complete {
		j.log.Info("a backup has stored its last file", "dest", j.tag.Backup.Dest)
		// Completing the tag ends ctx, and the other members should still hear of it at once.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
	}
	_, err := j.Tags.Update(ctx, admin.Caller{}, raftfsm.Backup, j.tag.Name, edit)
	return err
}
