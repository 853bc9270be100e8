package replication

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

// Rounds lets writers wait until the peers of their site have applied what they wrote. It is safe
// for concurrent use.
//
// Writers say what they Want. Each Sender follows its frames with an Ask for all that has been
// wanted since its last, so writers share rounds, and the peer's Receiver sends an Ack once it has that.
// A peer that keeps a writer waiting too long is skipped until it has caught up.
type Rounds struct {
	// Patience is how long a writer waits. It is set before the first use.
	Patience time.Duration

	anyPeers atomic.Bool

	mu       sync.Mutex
	wanted   crdt.Frontier
	peers    []*follower
	open     []*Round
	readings crdt.Readings
	counted  crdt.Vector // what the peer that sent the last readings had applied
}

// follower is what Rounds knows of one peer of the site.
type follower struct {
	id    string
	wake  func()      // wakes its Sender
	asked crdt.Vector // on this connection
	acked crdt.Vector // in answer to that, and so with any readings
	has   crdt.Vector // as its Acks and its heartbeats say

	skipped bool
	// A skipped peer has caught up when it gets all that was wanted at one time well within Patience.
	goal    crdt.Vector
	goalSet time.Time
}

// Round is one writer's wait.
type Round struct {
	// Done is closed once every peer that is waited for has the writes, or a flush has ended them.
	Done    chan struct{}
	need    crdt.Vector
	counter string // the peer whose readings are wanted too, if any
}

func (f *follower) satisfies(round *Round) bool {
	if f.id == round.counter {
		return f.acked.Covers(round.need)
	}
	return f.has.Covers(round.need)
}

func (r *Rounds) follower(id string) *follower {
	if i := slices.IndexFunc(r.peers, func(f *follower) bool { return f.id == id }); i >= 0 {
		return r.peers[i]
	}
	return nil
}

// SetPeers says which peers are of this node's site. wake gives the function that wakes a peer's Sender.
func (r *Rounds) SetPeers(ids []string, wake func(id string) func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	peers := make([]*follower, len(ids))
	for i, id := range ids {
		peers[i] = r.follower(id)
		if peers[i] == nil {
			peers[i] = &follower{id: id, wake: wake(id)}
		}
	}
	r.peers = peers
	r.anyPeers.Store(len(peers) > 0)
	r.review()
}

// HasPeers reports whether the site has another node. It costs one atomic load.
func (r *Rounds) HasPeers() bool { return r.anyPeers.Load() }

// Skipped lists the peers that writers do not wait for now.
func (r *Rounds) Skipped() (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.peers {
		if f.skipped {
			ids = append(ids, f.id)
		}
	}
	return ids
}

// enter moves to an epoch if that is later, and reports whether it is the current one.
func (r *Rounds) enter(epoch uint64) bool {
	if epoch > r.wanted.Epoch {
		for _, round := range r.open {
			close(round.Done)
		}
		r.wanted, r.open, r.readings, r.counted = crdt.Frontier{Epoch: epoch}, nil, crdt.Readings{}, nil
		for _, f := range r.peers {
			*f = follower{id: f.id, wake: f.wake, skipped: f.skipped}
		}
	}
	return epoch == r.wanted.Epoch
}

// Want says that a writer is about to wait. If it comes before the write is logged, then the Ask
// travels with the frame.
func (r *Rounds) Want(need crdt.Frontier) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.enter(need.Epoch) {
		r.wanted.Vector.Join(need.Vector)
	}
}

// Begin starts a wait, or returns nil if there is nothing to wait for. End it with GiveUp unless
// it is Done. counter is empty, or the peer whose readings the writer wants.
func (r *Rounds) Begin(need crdt.Frontier, counter string) *Round {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.enter(need.Epoch) {
		return nil
	}
	r.wanted.Vector.Join(need.Vector)
	for _, f := range r.peers {
		if !f.asked.Covers(need.Vector) {
			f.wake()
		}
	}
	round := &Round{need: need.Vector, counter: counter}
	if r.complete(round) {
		return nil
	}
	round.Done, r.open = make(chan struct{}), append(r.open, round)
	return round
}

func (r *Rounds) complete(round *Round) bool {
	return !slices.ContainsFunc(r.peers, func(f *follower) bool { return !f.skipped && !f.satisfies(round) })
}

// review ends the rounds that are complete.
func (r *Rounds) review() {
	r.open = slices.DeleteFunc(r.open, func(round *Round) bool {
		done := r.complete(round)
		if done {
			close(round.Done)
		}
		return done
	})
}

// GiveUp ends a round that has lasted for Patience, and returns the peers that are skipped from now on.
func (r *Rounds) GiveUp(round *Round) (late []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.open, round) {
		return nil
	}
	for _, f := range r.peers {
		if !f.skipped && !f.satisfies(round) {
			f.skipped, f.goalSet, late = true, time.Time{}, append(late, f.id)
		}
	}
	r.review()
	return late
}

// Readings returns what a peer made of the n mutations that end at a dot, or nil if none has said.
func (r *Rounds) Readings(last crdt.Dot, n int) []crdt.Reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.readings.Of(last, n)
}

// Counted returns all that may have gone into the latest readings. The caller does not change it.
func (r *Rounds) Counted() crdt.Frontier {
	r.mu.Lock()
	defer r.mu.Unlock()
	return crdt.Frontier{Epoch: r.wanted.Epoch, Vector: r.counted}
}

// Hear takes a message from a peer's Receiver, and reports whether the peer has caught up
// with it. ours returns all that this node has.
func (r *Rounds) Hear(now time.Time, id string, m Message, ours func() crdt.Vector) (caughtUp bool) {
	var own crdt.Vector
	judged := slices.Contains(r.Skipped(), id)
	if judged {
		own = ours() // which may wait for the DB, and so comes before the lock
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.follower(id)
	if f == nil || !r.enter(m.Epoch) {
		return false
	}
	f.has.Join(m.Vector)
	if m.Kind == Ack {
		f.acked.Join(m.Vector)
	}
	r.readings.Age(crdt.TimeOf(now), max(2*r.Patience, crdt.ReadingLife))
	if m.Kind == Ack && len(m.Body) > 0 {
		body := codec.NewReader(m.Body)
		if counted, readings := crdt.ReadVector(&body), crdt.ReadReadings(&body); body.Err() == nil {
			r.counted = counted
			r.readings.Add(readings)
		}
	}
	if judged && f.skipped {
		caughtUp = r.judge(now, f, own)
	}
	r.review()
	return caughtUp
}

// judge waits for a skipped peer again if it has caught up, and otherwise sets it a new goal once it has met the last.
func (r *Rounds) judge(now time.Time, f *follower, ours crdt.Vector) (caughtUp bool) {
	met := !f.goalSet.IsZero() && f.has.Covers(f.goal)
	inTime := now.Sub(f.goalSet) <= r.Patience/2
	if !met && inTime {
		return false
	}
	// A write that was wanted may since have been lost, and then no peer will ever have it.
	f.goal, f.goalSet = r.wanted.Vector.Meet(ours), now
	if met && inTime || f.has.Covers(f.goal) {
		f.skipped = false
		f.acked.Join(f.has) // in case an Ack was lost
	}
	return !f.skipped
}

// connect notes a new connection to a peer, which may have restarted with less than it had.
func (r *Rounds) connect(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.follower(id); f != nil {
		f.asked, f.acked, f.has = nil, nil, nil
	}
}

// question returns what a peer's Sender should ask it for now, if anything.
func (r *Rounds) question(id string, epoch uint64) crdt.Vector {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.follower(id)
	if f == nil || !r.enter(epoch) {
		return nil
	}
	question := r.wanted.Vector.Beyond(f.asked)
	f.asked.Join(question)
	return question
}
