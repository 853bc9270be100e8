package links

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/internal/replication"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	firstRedial = 10 * time.Millisecond
	lastRedial  = 500 * time.Millisecond
	dialTimeout = 3 * time.Second
)

// enlist makes a peer known to the receiver, unless it is, and returns how to undo that.
func (l *Links) enlist(id, name string) (redial concurrent.Signal, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.redial[id] != nil {
		return nil, nil
	}
	l.redial[id] = concurrent.NewSignal()
	l.receiver.AddPeer(id, name)
	return l.redial[id], func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.redial, id)
		l.receiver.RemovePeer(id)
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
	outbox := make(chan replication.Message, 16)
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
		l.mu.Lock()
		if l.receiver.Handle(time.Now(), id, m) {
			l.tick.Raise()
		}
		l.mu.Unlock()
	}
}

func (l *Links) setOutbox(id string, outbox chan replication.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outboxes[id] = outbox; outbox == nil {
		delete(l.outboxes, id)
	}
	l.receiving.Store(int64(len(l.outboxes)))
	l.receiver.SetConnected(id, outbox != nil)
	l.tick.Raise()
}

// send is called by the receiver, under mu.
func (l *Links) send(id string, m replication.Message) {
	select {
	case l.outboxes[id] <- m:
	default:
	}
}

func writeOutbox(ctx context.Context, conn net.Conn, outbox <-chan replication.Message) {
	for encoder := replication.NewEncoder(dial.Watchful(conn, silence)); ; {
		select {
		case m := <-outbox:
			if encoder.Encode(m) != nil || encoder.Flush() != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// keepTime runs the receiver's Tick.
func (l *Links) keepTime() {
	for timer := time.NewTimer(0); ; {
		replaced := l.replica.Store.DB().Replaced()
		l.mu.Lock()
		next, merging := l.receiver.Tick(time.Now())
		if merging == nil { // a flush or a forget also ends a transfer that was stuck
			l.stall = nil
		}
		l.mu.Unlock()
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

// applyTransfers merges outside mu, so that heartbeats go on meanwhile.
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
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(err, storage.ErrEnded) {
		err = nil
	} else if err != nil && l.stall == nil {
		l.replica.Log.Error("cannot apply a state transfer", "error", err)
	}
	if l.stall = err; done {
		l.replica.Log.Info("applied a state transfer", "keys", db.Keys(), "took", time.Since(began).Round(time.Millisecond))
		l.receiver.Hurry()
		l.tick.Raise()
	}
}
