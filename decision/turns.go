package decision

import (
	"context"
	"sync"
	"time"

	"github.com/sluicedb/sluice/storage"
)

// Turns lets the nodes of a site run some writes one node at a time, with no leader and nothing stored.
// It is safe for concurrent use.
//
// A node that wants the turn draws a ticket, and asks each peer. A peer answers at once, unless it has the turn
// or wants it with an earlier ticket; it then answers when that turn has ended. This is the mutual exclusion of
// Ricart and Agrawala. The node then reserves the keys that it is going to use, so that the peers' plain writes
// do not overlap its own either. The clients that have come by then share the turn, since the node's lock orders their writes.
type Turns struct {
	mu      sync.Mutex
	latest  uint64 // of the tickets that this node has drawn or seen
	current *Turn  // nil unless this node has the turn, or wants it
}

// Site is what one Turn asks of the node's peers. Ask and Reserve return once each has answered, or has been waited for long enough.
type Site interface {
	// Ask has them Yield.
	Ask(Ticket)
	// Reserve has them hold up their writes to some keys, and has this node apply those that they have made. It may be called again, with more keys.
	Reserve(storage.KeySet)
	// Unreserve comes last, and does not wait.
	Unreserve()
}

// Ticket is a node's place in the line.
type Ticket struct {
	Number uint64 `json:"number"`
	Node   string `json:"node"` // breaks a tie
}

func (t Ticket) before(other Ticket) bool {
	return t.Number < other.Number || t.Number == other.Number && t.Node < other.Node
}

// Turn is one turn of a node.
type Turn struct {
	turns  *Turns
	site   Site
	ticket Ticket
	begins chan struct{}
	ends   chan struct{}

	// Under Turns.mu.
	clients int
	begun   bool     // so no more clients join it, or the peers' writers might wait for ever
	wanted  []uint32 // the keys of the clients that have joined it, in no order

	reserving sync.Mutex
	reserved  storage.KeySet
}

// Take returns once it is this node's turn, and some keys are reserved. The site is used only if the caller is the turn's first client.
//
// The wait for an earlier turn of this node ends with ctx. The caller then joins that turn after all.
func (t *Turns) Take(ctx context.Context, self string, now time.Time, keys storage.KeySet, site Site) *Turn {
	t.mu.Lock()
	for t.current != nil && t.current.begun && ctx.Err() == nil {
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
		t.current = &Turn{turns: t, site: site, ticket: Ticket{t.latest, self}, begins: make(chan struct{}), ends: make(chan struct{})}
	}
	ours := t.current
	ours.clients++
	ours.wanted = append(ours.wanted, keys...)
	t.mu.Unlock()

	if first {
		site.Ask(ours.ticket)
		t.mu.Lock()
		ours.begun = true
		wanted := ours.wanted
		t.mu.Unlock()
		ours.Reserve(keys.Union(wanted))
		close(ours.begins)
	}
	<-ours.begins
	ours.Reserve(keys)
	return ours
}

// Has reports whether some keys are reserved.
func (t *Turn) Has(keys storage.KeySet) bool {
	if !t.reserving.TryLock() { // the caller may hold the database's lock, so it must not wait for the peers
		return false
	}
	defer t.reserving.Unlock()
	return t.reserved.Covers(keys)
}

// Reserve adds to the keys that are reserved.
func (t *Turn) Reserve(keys storage.KeySet) {
	t.reserving.Lock()
	defer t.reserving.Unlock()
	if !t.reserved.Covers(keys) {
		t.reserved = t.reserved.Union(keys)
		t.site.Reserve(t.reserved)
	}
}

// Leave is called once for each Take, when the site has applied that client's writes. The last call ends the turn.
func (t *Turn) Leave() {
	t.turns.mu.Lock()
	defer t.turns.mu.Unlock()
	t.clients--
	if t.clients == 0 {
		t.site.Unreserve()
		t.turns.current = nil
		close(t.ends)
	}
}

// Yield returns once a peer with a ticket may go ahead of this node, or fails when ctx ends.
func (t *Turns) Yield(ctx context.Context, theirs Ticket) error {
	t.mu.Lock()
	t.latest = max(t.latest, theirs.Number)
	ours := t.current
	ahead := ours != nil && (ours.begun || ours.ticket.before(theirs))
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
