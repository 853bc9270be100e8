package dr

import (
	"context"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/replication"
)

const (
	longPoll = time.Second
	// A conversation in which no pull has come for this long is dropped.
	abandonAfter = 15 * time.Second
)

// conversations holds at most one for each stream.
type conversations struct {
	ctx     context.Context // ends when the node stops
	stop    context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	open map[string]*conversation
}

// conversation is the steps from one cursor on. It prepares a step while the last
// is on its way, and ends after a flush or a copy, since both move the cursor.
type conversation struct {
	id      string
	stop    context.CancelFunc
	idle    *time.Timer // calls stop, unless a pull resets it
	steps   chan prepared
	encoded chan struct{} // a pull has finished with the body of the step that it took
	turn    chan struct{} // held by the pull that waits for a step
	sent    uint64
	err     error // why steps was closed, if it failed
}

type prepared struct {
	reply
	time crdt.Time
}

func (c *conversations) close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.running.Wait()
}

// begin replaces a stream's conversation with one that speak fills. Once a step has been said, its body may be overwritten.
func (c *conversations) begin(stream, id string, speak func(context.Context, func(prepared) bool) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	if old := c.open[stream]; old != nil {
		old.stop()
	} else if c.open == nil {
		c.open = map[string]*conversation{}
	}
	ctx, stop := context.WithCancel(c.ctx)
	talk := &conversation{
		id: id, stop: stop, idle: time.AfterFunc(abandonAfter, stop),
		steps: make(chan prepared), encoded: make(chan struct{}), turn: make(chan struct{}, 1),
	}
	c.open[stream] = talk
	c.running.Go(func() {
		talk.err = speak(ctx, func(step prepared) bool {
			select {
			case talk.steps <- step:
				<-talk.encoded
				return true
			case <-ctx.Done():
				return false
			}
		})
		close(talk.steps)
		<-ctx.Done() // until then, a pull can learn why it ended
		talk.idle.Stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.open[stream] == talk {
			delete(c.open, stream)
		}
	})
}

// end drops a stream's conversation, which may hold the place of a transfer.
func (c *conversations) end(stream string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if talk := c.open[stream]; talk != nil {
		talk.stop()
	}
}

// next returns the step after those that the caller has taken. If the reply with one was
// lost, so is the conversation: to go on would leave out frames, or part of a copy.
func (c *conversations) next(ctx context.Context, req request) (reply, error) {
	c.mu.Lock()
	talk := c.open[req.Stream]
	c.mu.Unlock()
	if talk == nil || talk.id != req.Conversation {
		return reply{Step: stepLost}, nil
	}
	select {
	case talk.turn <- struct{}{}:
		defer func() { <-talk.turn }()
	default: // the caller has given up on a pull that is still here
		return reply{Step: stepLost}, nil
	}
	talk.idle.Reset(abandonAfter)
	if talk.sent != req.Taken {
		return reply{Step: stepLost}, nil
	}
	select {
	case next, ok := <-talk.steps:
		if !ok {
			return reply{Step: stepLost}, talk.err
		}
		talk.sent++
		if next.time != 0 {
			next.Age = max(time.Since(next.time.Wall()), 0)
		}
		answer, err := next.sealed()
		talk.encoded <- struct{}{}
		return answer, err
	case <-time.After(longPoll):
	case <-ctx.Done():
	}
	return reply{Step: stepWait}, nil
}

func (d *DR) pull(ctx context.Context, _ admin.Caller, req request) (reply, error) {
	if _, err := d.held(ctx, req); err != nil {
		return reply{}, err
	}
	d.heard(req)
	if req.Cursor != nil {
		from, err := readCursor(req.Cursor)
		if err != nil {
			return reply{}, err
		}
		d.conversations.begin(req.Stream, req.Conversation, func(ctx context.Context, say func(prepared) bool) error {
			return d.speak(ctx, from, req.Copy, say)
		})
	}
	next, err := d.conversations.next(ctx, req)
	if _, lost := d.held(ctx, req); lost != nil { // the stream may have ended during the wait
		return reply{}, lost
	}
	return next, err
}

func (d *DR) speak(ctx context.Context, from crdt.Frontier, copyFirst bool, say func(prepared) bool) error {
	if epoch := d.Store.DB().Epoch(); epoch < from.Epoch {
		return admin.Errorf(admin.Unavailable, "it is in epoch %d, and has yet to hear of epoch %d", epoch, from.Epoch)
	}
	if copyFirst {
		return d.sendCopy(ctx, from, say)
	}
	events := d.Streams.Open(from)
	defer events.Close()
	for doubts := 0; ; {
		event, err := events.Next(ctx)
		if err != nil {
			return err
		}
		next := prepared{time: event.Time}
		switch event.Kind {
		case replication.FeedFrames:
			// The copy must not get what a power loss could still take from the source.
			if err := events.Sync(); err != nil {
				return err
			}
			next.Step, next.body = stepFrames, event.Frames
		case replication.FeedMark:
			next.Step, next.Missing = stepMark, event.Missing
			// Writes can pass between two members as they report, so one look is not enough.
			doubts++
			if !d.Replicas.NoneHas(ctx, events.Cursor()) {
				doubts = 0
			}
			if doubts > 1 {
				say(prepared{reply: reply{Step: stepAhead}})
				return nil
			}
		case replication.FeedFlush:
			next.Step, next.Epoch, next.Start = stepFlush, events.Cursor().Epoch, event.Next
		case replication.FeedGap:
			return d.sendCopy(ctx, events.Cursor(), say)
		}
		if !say(next) || event.Kind == replication.FeedFlush {
			return nil
		}
	}
}

// sendCopy is a state transfer of all that from lacks.
func (d *DR) sendCopy(ctx context.Context, from crdt.Frontier, say func(prepared) bool) error {
	for !d.host.Limiter.Acquire() {
		if !concurrent.Sleep(ctx, retryPause) {
			return ctx.Err()
		}
	}
	defer d.host.Limiter.Release()
	// The copy should hold what any member had acknowledged. What it misses, frames bring later.
	gather, cancel := context.WithTimeout(ctx, shareTimeout)
	defer cancel()
	_, _ = d.Replicas.Refill(gather)
	db, began := d.Store.DB(), crdt.TimeOf(time.Now())
	if db.Epoch() > from.Epoch { // the rest of that epoch is gone, and a flush comes next anyway
		d.Cluster.AdoptEpoch(db.Epoch()) // the data switches a moment before the node can say how
		say(prepared{reply: reply{Step: stepFlush, Epoch: db.Epoch(), Start: d.Streams.Succession(from.Epoch, db.Epoch())}})
		return nil
	}
	export, err := db.Export(from.Vector)
	if err != nil {
		return err
	}
	defer export.Close()
	if err := db.Sync(); err != nil {
		return err
	}
	for next := (reply{Step: stepCopyStart, body: export.Append(nil)}); say(prepared{reply: next}); {
		start := time.Now()
		chunk, read, err := export.Next()
		if err != nil || !concurrent.Sleep(ctx, time.Until(d.host.Limiter.Charge(start, read))) {
			return err
		}
		if chunk == nil {
			say(prepared{reply{Step: stepCopyEnd}, began})
			break
		}
		next = reply{Step: stepCopyChunk, body: chunk}
	}
	return nil
}
