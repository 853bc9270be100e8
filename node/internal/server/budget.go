package server

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// allowance is what a client may hold without drawing on the budget. It covers the buffers of
// a client that sends small commands, which therefore never has to give way.
const allowance = 32 << 10

var errEvicted = errors.New("closed this connection, which held the most memory when all clients together reached --max-client-buffers; " +
	"send less at a time and read replies sooner; a command that got no reply may have run")

// budget bounds the memory that all clients hold together: input, parsed arguments, MULTI queues
// and replies. When it is overdrawn, the clients that hold the most are evicted until it is not.
//
// Making clients wait for room instead would deadlock: several that have each sent half of a
// large command free nothing until they may send the rest.
type budget struct {
	limit int64
	drawn atomic.Int64 // changes under mu

	mu      sync.Mutex
	holders map[*share]struct{} // those that draw on it
}

// share is one client's part of the budget.
type share struct {
	budget    *budget
	interrupt func() // wakes the client's goroutine, so that it sees the eviction
	bytes     int64  // under budget.mu
	evicted   atomic.Bool
}

func newBudget(limit int64) *budget { return &budget{limit: limit, holders: map[*share]struct{}{}} }

func (s *share) drawn() int64 { return max(s.bytes-allowance, 0) }

// add records that the client holds so many bytes more, or fewer. It evicts nobody; see settle.
func (s *share) add(bytes int64) {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.evicted.Load() {
		return
	}
	before := s.drawn()
	s.bytes += bytes
	b.drawn.Add(s.drawn() - before)
	if s.drawn() > 0 {
		b.holders[s] = struct{}{}
	} else {
		delete(b.holders, s)
	}
}

// end gives back all that the client holds.
func (s *share) end() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.budget.drop(s)
}

func (b *budget) drop(s *share) {
	b.drawn.Add(-s.drawn())
	s.bytes = 0
	s.evicted.Store(true)
	delete(b.holders, s)
}

// settle evicts clients, largest first, until the rest fit. The caller may be among them.
func (b *budget) settle() {
	for b.drawn.Load() > b.limit {
		if victim := b.nextVictim(); victim != nil {
			victim.interrupt()
		}
	}
}

func (b *budget) nextVictim() (largest *share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn.Load() <= b.limit {
		return nil
	}
	for s := range b.holders {
		if largest == nil || s.bytes > largest.bytes {
			largest = s
		}
	}
	b.drop(largest)
	return largest
}

// account brings the client's share up to date, and fails if the client has been evicted.
// While its buffers keep their size, that takes no lock. The outbox accounts for its own backlog.
func (c *conn) account() error {
	c.heldEarly = cap(c.early)
	return c.hold(c.parser.Held() + c.batch.Held() + c.client.Held() + c.heldEarly)
}

// accountEarly is account for the goroutine that reads behind a blocked command, which may not look at the client.
func (c *conn) accountEarly() error {
	grown := cap(c.early) - c.heldEarly
	c.heldEarly += grown
	return c.hold(c.held + grown)
}

func (c *conn) hold(bytes int) error {
	if bytes != c.held {
		c.out.share.add(int64(bytes - c.held))
		c.held = bytes
	}
	c.server.budget.settle()
	if c.out.share.evicted.Load() {
		return errEvicted
	}
	return nil
}

// interrupt ends the read that an evicted client's goroutine may be waiting in, after which that
// tells the client why. A client that is not reading its replies could not be told, and is cut off.
func (o *outbox) interrupt() {
	o.mu.Lock()
	reachable := o.size == 0
	if reachable && o.lent >= 0 {
		o.borrower.nudge(o.lent)
	} else if reachable {
		_ = o.SetReadDeadline(time.Unix(1, 0)) // fails only if closed
	}
	o.mu.Unlock()
	if !reachable {
		_ = o.Close()
	}
}
