package links

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
)

// serveMember answers a member that has dialled this node.
func (l *Links) serveMember(from raftfsm.Member, conn net.Conn) {
	l.mu.Lock()
	l.redial[from.ID].Raise() // it is back, so there is no need to wait out a pause
	l.mu.Unlock()
	l.serve(l.ctx, from, conn, func(view *cluster.View, _ *replication.Sender) bool { return view.Refusal == nil })
}

// serve runs a Sender on conn for as long as more says, and closes conn.
func (l *Links) serve(ctx context.Context, peer raftfsm.Member, conn net.Conn, more func(*cluster.View, *replication.Sender) bool) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	inbox := make(chan replication.Message, 16)
	sender, asks := l.replica.NewSender(peer.ID, peer.Name), l.asksOf(peer.ID)
	var helpers sync.WaitGroup
	helpers.Go(func() {
		defer cancel()
		l.noteUnreadable(peer.Name, readInbox(ctx, conn, inbox, func(m replication.Message) { l.hear(peer, m) }))
	})
	// A peer that is busy stops reading but goes on with its heartbeats, and readInbox hangs up on one that does not.
	encoder := replication.NewEncoder(dial.Watchful(conn, pulseLimit))
	life := pulse{encoder: encoder}
	helpers.Go(func() { life.run(ctx) })
	defer func() { sender.Close(); cancel(); helpers.Wait() }()

	for view := l.cluster.View(); ctx.Err() == nil && more(view, sender); view = l.cluster.View() {
		select {
		case m := <-inbox:
			sender.Handle(m)
			continue
		default:
		}
		now := time.Now()
		life.set(now)
		m, ok, idle := sender.Next(now)
		life.set(time.Time{})
		if ok {
			if encoder.Encode(m) != nil {
				return
			}
			// Only frames may wait for company: anything else can be followed by slow work.
			if m.Kind == replication.Frames && len(m.Body) > 0 {
				continue
			}
		}
		if encoder.Flush() != nil {
			return
		}
		if !ok {
			await(ctx, sender, idle, inbox, asks, view)
		}
	}
}

const (
	pulseEvery = time.Second
	pulseLimit = 2 * time.Minute // then the disk may be stuck, and the peer should ask another node
)

// pulse speaks for a Sender that is busy. A transfer can wait for two checkpoints
// before its first message, and a peer that gave up and asked again would cause two more.
type pulse struct {
	mu      sync.Mutex
	since   time.Time // zero unless the Sender is busy, and so is not using encoder
	encoder *replication.Encoder
}

func (p *pulse) set(since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.since = since
}

func (p *pulse) run(ctx context.Context) {
	for sleep(ctx, pulseEvery, nil) {
		p.mu.Lock()
		if busy := time.Since(p.since); busy > pulseEvery/2 && busy < pulseLimit &&
			p.encoder.Encode(replication.Message{Kind: replication.Frames}) == nil {
			_ = p.encoder.Flush() // the Sender's next write meets the same error
		}
		p.mu.Unlock()
	}
}

func await(ctx context.Context, sender *replication.Sender, idle replication.Idle, inbox <-chan replication.Message, asks concurrent.Signal, view *cluster.View) {
	var paced <-chan time.Time
	if !idle.Until.IsZero() {
		paced = time.After(time.Until(idle.Until))
	}
	select {
	case m := <-inbox:
		sender.Handle(m)
	case <-idle.Write:
	case <-asks:
	case <-idle.Replaced:
	case <-paced:
	case <-view.Changed:
	case <-ctx.Done():
	}
}

// readInbox calls hear with each message at once, since writers wait for that and the Sender may be busy.
func readInbox(ctx context.Context, conn net.Conn, inbox chan<- replication.Message, hear func(replication.Message)) error {
	for decoder := replication.NewDecoder(dial.Watchful(conn, silence)); ; {
		m, err := decoder.Decode()
		if err != nil {
			return err
		}
		hear(m)
		if m.Kind == replication.Ack {
			continue
		}
		m.Body = nil // it is the decoder's, and a Sender reads none
		select {
		case inbox <- m:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
