package backup

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
)

const (
	// A file ends at the first mark after publishEvery, so there is about one a second.
	publishEvery = 900 * time.Millisecond
	// stragglerGrace is how long the end of a backup waits for a member that does not answer, or whose clock is behind.
	stragglerGrace = 3 * time.Second
)

// follower turns the events of one pass into log files.
type follower struct {
	*job
	store     blob.Store
	writer    *archive.Writer
	published time.Time
	whole     crdt.Time // of the last mark that missed nobody

	gathering bool
	goals     chan goal
	goal      *goal
}

// goal is what the cluster held when the backup was ready to end.
type goal struct {
	cursor  crdt.Frontier
	time    crdt.Time
	reached time.Time // when the feed first covered cursor
}

// follow returns nil once the backup is complete.
func (j *job) follow(ctx context.Context, store blob.Store, beside *sync.WaitGroup) error {
	from := j.read().cursor
	events := j.Streams.Open(from)
	defer events.Close()
	f := &follower{job: j, store: store, writer: archive.NewWriter(store, j.source, from), goals: make(chan goal, 1)}
	for {
		event, err := events.Next(ctx)
		if err != nil {
			return err
		}
		f.writer.Add(event)
		switch event.Kind {
		case replication.FeedFrames:
			if f.writer.Size() >= archive.FileTarget {
				// This does not put off the file that ends at a mark, which is what moves the lease and the status on.
				err = f.publishBy(ctx, f.writer.PublishClosed, true)
			}
		case replication.FeedFlush:
			f.published = time.Now()
			err = f.publishBy(ctx, f.writer.Publish, event.Next == replication.StartsEmpty)
			if err == nil && event.Next != replication.StartsEmpty {
				err = errNewData
			}
		case replication.FeedGap:
			err = f.publish(ctx)
			if err == nil {
				err = fmt.Errorf("%w: no member has kept its log from where they end", errGap)
			}
		case replication.FeedMark:
			f.gatherOnce(ctx, beside)
			err = f.mark(ctx, event, events.Cursor())
			if j.read().complete {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
}

func (f *follower) publish(ctx context.Context) error {
	f.published = time.Now()
	return f.publishBy(ctx, f.writer.Publish, true)
}

// publishBy is told whether more log can follow the files. If not, the cursor must not be recorded with the last snapshot.
func (f *follower) publishBy(ctx context.Context, store func(context.Context) error, goesOn bool) error {
	if err := store(ctx); err != nil {
		return fmt.Errorf("%w: %w", errGap, err) // the store gives up only with ctx, so the fault is in the events
	}
	durable, _ := f.writer.Published()
	f.update(func(now *facts) {
		now.cursor = durable
		if !goesOn {
			now.snapshot = raftfsm.BackupSnapshot{}
		}
	})
	f.Streams.Touch(f.tag.Run)
	return nil
}

func (f *follower) mark(ctx context.Context, mark replication.FeedEvent, at crdt.Frontier) error {
	if len(mark.Missing) == 0 {
		f.whole = mark.Time
	}
	f.Streams.Touch(f.tag.Run)
	f.update(func(now *facts) { now.Missing = slices.Clone(mark.Missing) })
	last := f.isLast(at)
	if pending := f.writer.Pending(); pending && !last && time.Since(f.published) < publishEvery {
		return nil
	} else if pending || last {
		if err := f.publish(ctx); err != nil {
			return err
		}
	}
	if claim, ok := f.writer.Claim(); ok {
		f.lease.advance(claim)
	}
	if last {
		if err := f.finish(ctx); err != nil {
			return err
		}
	}
	f.update(func(now *facts) {
		if f.whole != 0 {
			now.through = f.whole.Wall()
		}
		if !now.restorable || last {
			f.news.Raise()
		}
		now.restorable, now.lost, now.complete = true, false, last
	})
	return nil
}

// finish reads the backup back, so that one which is called completed can be restored.
func (f *follower) finish(ctx context.Context) error {
	if err := f.audit(ctx, f.store, true); err != nil {
		return err
	}
	return f.lease.write(ctx, true)
}

// gatherOnce sets the goal of a backup that is to end.
func (f *follower) gatherOnce(ctx context.Context, beside *sync.WaitGroup) {
	state, _ := f.Cluster.Control()
	tag, _ := state.Tag(raftfsm.Backup, f.tag.Name)
	if f.gathering || tag.Backup.Continuous && !tag.Backup.Draining {
		return
	}
	f.gathering = true
	beside.Go(func() {
		f.gather(ctx)
		cursor, now := f.Store.DB().Stamp()
		f.goals <- goal{cursor: cursor, time: now}
	})
}

// isLast reports whether the backup may end with the mark that the feed has just given.
func (f *follower) isLast(at crdt.Frontier) bool {
	select {
	case g := <-f.goals:
		f.goal = &g
	default:
	}
	if f.goal == nil || !at.Covers(f.goal.cursor) {
		return false
	}
	if f.goal.reached.IsZero() {
		f.goal.reached = time.Now()
	}
	return f.whole >= f.goal.time || time.Since(f.goal.reached) > stragglerGrace
}
