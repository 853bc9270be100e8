package feed

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

const (
	retryPause = 50 * time.Millisecond
	// flushSpread is the most by which members that took part in a flush differ on its time.
	flushSpread = 5 * time.Second
)

// Feed is the cluster's writes from a cursor on, for one goroutine at a time.
type Feed struct {
	streams *Streams
	cursor  crdt.Frontier
	local   *storage.Follower
	peers   peerLogs
	gather  gathering
	synced  bool // the frames of the last event need no sync

	latest crdt.Time // of the frames
	floor  crdt.Time // of the last mark or flush
	marks  marks
	rounds chan round
	stop   context.CancelFunc
}

// Open returns a Feed. Close it.
func (s *Streams) Open(from crdt.Frontier) *Feed {
	f := &Feed{streams: s, local: s.store.Follower(), peers: peerLogs{streams: s}, rounds: make(chan round, 1)}
	f.cursor = from.Clone()
	var ctx context.Context
	ctx, f.stop = context.WithCancel(s.ctx)
	go s.askStamps(ctx, f.rounds)
	return f
}

// Cursor is the place after the last event.
func (f *Feed) Cursor() crdt.Frontier {
	return f.cursor.Clone()
}

// Close releases the Feed.
func (f *Feed) Close() {
	f.stop()
	f.peers.close()
}

// Next waits for the next event. It fails only when ctx ends, and can then be called again.
func (f *Feed) Next(ctx context.Context) (replication.FeedEvent, error) {
	for caughtUp := false; ctx.Err() == nil; {
		select {
		case r := <-f.rounds:
			f.marks.add(r)
		default:
		}
		if mark, ok := f.marks.take(f.cursor, caughtUp); ok && mark.Time > f.floor {
			f.floor = mark.Time
			return mark, nil
		}
		if pause := f.gather.takePause(); pause > 0 {
			f.wait(ctx, nil, nil, time.After(pause))
			continue
		}
		db := f.streams.store.DB()
		grown, reading := db.Grown(), f.local.Read(&f.cursor)
		caughtUp = reading.Reach != storage.More
		switch reading.Reach {
		case storage.More:
			f.gather.read(len(reading.Frames), time.Now())
			return f.frames(reading), nil
		case storage.CaughtUp:
			f.wait(ctx, grown, db.Replaced(), nil)
			continue
		case storage.NotYet:
		default:
			if event, ok := f.askPeers(reading); ok {
				return event, nil
			}
		}
		f.wait(ctx, nil, nil, time.After(retryPause))
	}
	return replication.FeedEvent{}, ctx.Err()
}

// Sync makes this node's log survive a power loss, at least as far as the last frames that Next returned.
// So a reader that is behind needs one sync for all that it has yet to read, and not one for each batch.
func (f *Feed) Sync() error {
	if f.synced {
		return nil
	}
	if err := f.streams.store.DB().Sync(); !errors.Is(err, storage.ErrEnded) {
		return err
	}
	return nil
}

func (f *Feed) wait(ctx context.Context, grown, replaced <-chan struct{}, timer <-chan time.Time) {
	select {
	case r := <-f.rounds:
		f.marks.add(r)
	case <-grown:
	case <-replaced:
	case <-timer:
	case <-ctx.Done():
	}
}

func (f *Feed) frames(reading storage.Reading) replication.FeedEvent {
	f.latest, f.synced = max(f.latest, reading.Time), reading.Synced
	return replication.FeedEvent{Kind: replication.FeedFrames, Epoch: f.cursor.Epoch, Time: reading.Time, Frames: reading.Frames}
}

// askPeers goes on where this node's log has nothing more. After a flush that is
// always needed: each member may hold writes that it had no time to pass on.
func (f *Feed) askPeers(local storage.Reading) (replication.FeedEvent, bool) {
	readings, missing, settled := f.peers.read(&f.cursor)
	readings = append(readings, local)
	find := func(reach storage.Reach) int {
		return slices.IndexFunc(readings, func(r storage.Reading) bool { return r.Reach == reach })
	}
	switch {
	case find(storage.More) >= 0:
		return f.frames(readings[find(storage.More)]), true
	case !settled || find(storage.CaughtUp) >= 0: // one whose log reaches may yet get the rest
		return replication.FeedEvent{}, false
	case find(storage.Broken) >= 0 || find(storage.Finished) < 0:
		return replication.FeedEvent{Kind: replication.FeedGap, Epoch: f.cursor.Epoch, Missing: missing}, true
	case f.streams.cluster.View().Epoch <= f.cursor.Epoch: // the data switches a moment before the node can say how
		return replication.FeedEvent{}, false
	}
	event := replication.FeedEvent{Kind: replication.FeedFlush, Epoch: f.cursor.Epoch, Time: f.flushTime(readings, f.flushAsked()), Missing: missing}
	event.Next = f.streams.Succession(event.Epoch, event.Epoch+1)
	f.cursor, f.floor, f.latest = crdt.Frontier{Epoch: event.Epoch + 1}, event.Time, 0
	return event, true
}

// flushAsked is when the cursor's epoch was flushed, by the history. Failing that it
// errs late: too early a time would pass off the flushed data as that of moments before it.
func (f *Feed) flushAsked() crdt.Time {
	state, _ := f.streams.cluster.Control()
	if flush, ok := state.FlushOf(f.cursor.Epoch); ok {
		return crdt.TimeOf(time.UnixMilli(flush.By.UnixMs + 1))
	}
	return crdt.TimeOf(time.Now())
}

// flushTime is when the last member switched, so that it follows every write
// that was acknowledged before. One that returned after a forced flush does not count.
// If all stopped before they had logged the switch, asked stands in.
func (f *Feed) flushTime(readings []storage.Reading, asked crdt.Time) crdt.Time {
	var times []crdt.Time
	for _, r := range readings {
		if r.Reach == storage.Finished && r.Time != 0 {
			times = append(times, r.Time)
		}
	}
	if len(times) == 0 {
		return max(f.floor+1, f.latest+1, asked)
	}
	limit := crdt.TimeOf(slices.Min(times).Wall().Add(flushSpread))
	return max(f.floor+1, slices.Max(slices.DeleteFunc(times, func(t crdt.Time) bool { return t > limit })))
}
