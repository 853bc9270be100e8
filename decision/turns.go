package decision

import (
	"context"
	"sync"
	"time"
)

// Turns lets the nodes of a site run some writes one node at a time, with no leader and nothing stored.
// It is safe for concurrent use.
//
// A node that wants the turn draws a ticket, and asks each peer. A peer answers at once, unless it has the turn
// or wants it with an earlier ticket; it then answers when that turn has ended. This is the mutual exclusion of
// Ricart and Agrawala. All the clients of a node share its turn, since its own lock orders their writes.
type Turns struct {
	mu      sync.Mutex
	latest  uint64 // of the tickets that this node has drawn or seen
	current *turn  // nil unless this node has the turn, or wants it
}

// Ticket is a node's place in the line.
type Ticket struct {
	Number uint64 `json:"number"`
	Node   string `json:"node"` // breaks a tie
}

func (t Ticket) before(other Ticket) bool {
	return t.Number < other.Number || t.Number == other.Number && t.Node < other.Node
}

type turn struct {
	ticket  Ticket
	clients int
	begun   bool
	awaited bool // by a peer, so once it has begun no more clients may join it
	begins  chan struct{}
	ends    chan struct{}
}

// Take returns once it is this node's turn, which lasts until each of its clients has called end. It may call
// ask, which must return once every peer has answered the ticket or has been waited for long enough.
//
// The wait for an earlier turn of this node ends with ctx. The caller then joins that turn after all.
func (t *Turns) Take(ctx context.Context, self string, now time.Time, ask func(Ticket)) (end func()) {
	t.mu.Lock()
	for t.current != nil && t.current.begun && t.current.awaited && ctx.Err() == nil {
		ends := t.current.ends
		t.mu.Unlock()
		select {
		case <-ends:
		case <-ctx.Done():
		}
		t.mu.Lock()
	}
	first := t.current == nil
	if first {
		t.latest = max(t.latest+1, uint64(max(now.UnixMicro(), 0))) // the time keeps a node that has restarted from jumping the line
		t.current = &turn{ticket: Ticket{t.latest, self}, begins: make(chan struct{}), ends: make(chan struct{})}
	}
	ours := t.current
	ours.clients++
	t.mu.Unlock()

	if first {
		ask(ours.ticket)
		t.mu.Lock()
		ours.begun = true
		t.mu.Unlock()
		close(ours.begins)
	}
	<-ours.begins
	return func() { t.leave(ours) }
}

func (t *Turns) leave(ours *turn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ours.clients--
	if ours.clients == 0 {
		t.current = nil
		close(ours.ends)
	}
}

// Yield returns once a peer with a ticket may go ahead of this node, or fails when ctx ends.
func (t *Turns) Yield(ctx context.Context, theirs Ticket) error {
	t.mu.Lock()
	t.latest = max(t.latest, theirs.Number)
	ours := t.current
	ahead := ours != nil && (ours.begun || ours.ticket.before(theirs))
	if ahead {
		ours.awaited = true
	}
	t.mu.Unlock()
	if !ahead {
		return nil
	}
	select {
	case <-ours.ends:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
