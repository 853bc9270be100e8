package links

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/replication"
	"github.com/sluicedb/sluice/raftfsm"
)

// serveMember answers a member that has dialled this node.
func (l *Links) serveMember(from raftfsm.Member, conn net.Conn) {
	l.mu.Lock()
	signal(l.redial[from.ID]) // it is back, so there is no need to wait out a pause
	l.mu.Unlock()
	l.serve(l.ctx, from.Name, conn, func(view *cluster.View, _ *replication.Sender) bool { return view.Refusal == nil })
}

// serve runs a Sender on conn for as long as more says, and closes conn.
func (l *Links) serve(ctx context.Context, peer string, conn net.Conn, more func(*cluster.View, *replication.Sender) bool) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	inbox := make(chan replication.Message, 16)
	var reader sync.WaitGroup
	reader.Go(func() { defer cancel(); readInbox(ctx, conn, inbox) })
	sender, encoder := l.replica.NewSender(peer), replication.NewEncoder(watchful{conn})
	defer func() { sender.Close(); cancel(); reader.Wait() }()

	for view := l.cluster.View(); ctx.Err() == nil && more(view, sender); view = l.cluster.View() {
		select {
		case m := <-inbox:
			sender.Handle(m)
			continue
		default:
		}
		m, ok, idle := sender.Next(time.Now())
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
			await(ctx, sender, idle, inbox, view)
		}
	}
}

func await(ctx context.Context, sender *replication.Sender, idle replication.Idle, inbox <-chan replication.Message, view *cluster.View) {
	var paced <-chan time.Time
	if !idle.Until.IsZero() {
		paced = time.After(time.Until(idle.Until))
	}
	select {
	case m := <-inbox:
		sender.Handle(m)
	case <-idle.Write:
	case <-idle.Replaced:
	case <-paced:
	case <-view.Changed:
	case <-ctx.Done():
	}
}

func readInbox(ctx context.Context, conn net.Conn, inbox chan<- replication.Message) {
	for decoder := replication.NewDecoder(watchful{conn}); ; {
		m, err := decoder.Decode()
		if err != nil {
			return
		}
		m.Body = nil // it is the decoder's, and a Sender reads none
		select {
		case inbox <- m:
		case <-ctx.Done():
			return
		}
	}
}
