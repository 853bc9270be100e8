package links

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

const (
	firstRedial = 10 * time.Millisecond
	lastRedial  = 500 * time.Millisecond
	outboxSize  = 256
	dialTimeout = 3 * time.Second
)

// enlist makes a peer known to the receiver, unless it is, and returns how to undo that.
func (l *Links) enlist(id, name string) (redial concurrent.Signal, leave func()) {
	l.mu.Lock()
	if l.redial[id] == nil {
		redial = concurrent.NewSignal()
		l.redial[id] = redial
	}
	l.mu.Unlock()
	if redial == nil {
		return nil, nil
	}
	l.receiver.use(func(r *replication.Receiver, _ time.Time) { r.AddPeer(id, name) })
	return redial, func() {
		l.receiver.use(func(r *replication.Receiver, _ time.Time) { r.RemovePeer(id) })
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.redial, id)
	}
}

// follow keeps a connection to one member.
func (l *Links) follow(ctx context.Context, m raftfsm.Member) {
	redial, leave := l.enlist(m.ID, m.Name)
	defer leave()
	for pause := time.Duration(0); sleep(ctx, pause, redial); {
		pause = min(max(2*pause, firstRedial), lastRedial)
		for _, current := range l.cluster.View().Peers {
			if current.ID == m.ID {
				m = current
			}
		}
		conn, err := l.dial(ctx, m, streamKind)
		if err != nil {
			continue
		}
		served := false
		err = l.receive(ctx, m.ID, conn, func() { served = true; l.connected(m) })
		l.noteUnreadable(m.Name, err)
		if served && ctx.Err() == nil {
			pause = firstRedial
			l.replica.Log.Info("lost the connection to a peer", "peer", m.Name, "error", err)
		}
	}
}

// noteUnreadable is told why a connection with a peer ended, and keeps a failure to decode for status.
func (l *Links) noteUnreadable(peer string, err error) {
	if replication.IsUnreadable(err) {
		l.replica.Unreadable.Note(time.Now(), peer, err, l.replica.Log)
	}
}

func (l *Links) dial(ctx context.Context, m raftfsm.Member, kind string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return l.cluster.DialStream(ctx, m, kind)
}

// receive feeds one connection to the receiver until it fails or ctx ends, and
// closes it. It calls first when the first message comes.
func (l *Links) receive(ctx context.Context, id string, conn net.Conn, first func()) error {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	outbox := make(chan replication.Message, outboxSize)
	var writer sync.WaitGroup
	writer.Go(func() { defer cancel(); writeOutbox(ctx, conn, outbox) })
	l.setOutbox(id, outbox)
	defer func() { cancel(); writer.Wait(); l.setOutbox(id, nil) }()

	for decoder := replication.NewDecoder(dial.Watchful(conn, silence)); ; first = nil {
		m, err := decoder.Decode()
		if err != nil {
			return err
		}
		if first != nil {
			first()
		}
		l.receiver.use(func(r *replication.Receiver, now time.Time) {
			if r.Handle(now, id, m) {
				l.tick.Raise()
			}
		})
	}
}

func (l *Links) setOutbox(id string, outbox chan replication.Message) {
	l.mu.Lock()
	if outbox == nil {
		delete(l.outboxes, id)
	} else {
		l.outboxes[id] = outbox
	}
	l.mu.Unlock()
	l.receiver.use(func(r *replication.Receiver, _ time.Time) { r.SetConnected(id, outbox != nil) })
	l.tick.Raise()
}

// send is called by the Receiver.
func (l *Links) send(id string, m replication.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case l.outboxes[id] <- m:
	default:
	}
}

// writeOutbox sends the Receiver's messages. While that is too busy to send heartbeats, it repeats
// the last vector, which the protocol allows, so that the peer does not take this node for dead.
func writeOutbox(ctx context.Context, conn net.Conn, outbox <-chan replication.Message) {
	encoder := replication.NewEncoder(dial.Watchful(conn, silence))
	heartbeat := time.NewTicker(MaxHeartbeat + pulseEvery)
	defer heartbeat.Stop()
	for last := (replication.Message{Kind: replication.Have}); ; {
		m := last
		select {
		case m = <-outbox:
		case <-heartbeat.C:
		case <-ctx.Done():
			return
		}
		if m.Kind != replication.Ack {
			last.Epoch, last.Vector = m.Epoch, m.Vector
			heartbeat.Reset(MaxHeartbeat + pulseEvery)
		}
		if encoder.Encode(m) != nil || len(outbox) == 0 && encoder.Flush() != nil {
			return
		}
	}
}

// keepTime runs the receiver's Tick.
func (l *Links) keepTime() {
	for timer := time.NewTimer(0); ; {
		replaced := l.replica.Store.DB().Replaced()
		var next time.Time
		var merging *storage.DB
		l.receiver.use(func(r *replication.Receiver, now time.Time) {
			if l.receiver.hurry.Swap(false) {
				r.Hurry()
			}
			next, merging = r.Tick(now)
			l.receiver.lags.Store(r.Lags())
		})
		if merging == nil { // a flush or a forget also ends a transfer that was stuck
			l.mergeStall.Store(nil)
		}
		if merging != nil {
			select {
			case l.merges <- merging:
			default:
			}
		}
		timer.Reset(time.Until(next))
		select {
		case <-timer.C:
		case <-l.tick:
		case <-replaced:
		case <-l.ctx.Done():
			return
		}
	}
}

// applyTransfers merges beside the Receiver, which goes on meanwhile.
func (l *Links) applyTransfers() {
	for {
		select {
		case db := <-l.merges:
			l.merge(db)
		case <-l.ctx.Done():
			return
		}
	}
}

// merge leaves a failure for the next heartbeat to retry.
func (l *Links) merge(db *storage.DB) {
	if !db.Merging() {
		return
	}
	var err error
	began, done := time.Now(), false
	for !done && err == nil && l.ctx.Err() == nil {
		done, err = db.StepMerge()
	}
	if errors.Is(err, storage.ErrEnded) {
		err = nil
	} else if err != nil && l.mergeStall.Load() == nil {
		l.replica.Log.Error("cannot apply a state transfer", "error", err)
	}
	publish(&l.mergeStall, err)
	if done {
		l.replica.Log.Info("applied a state transfer", "keys", db.Keys(), "took", time.Since(began).Round(time.Millisecond))
		l.Hurry()
	}
}
