// Package waiting keeps the clients that are blocked on a key in line, across the cluster, and says whose turn it is.
//
// A line only orders the tries. Each try is an ordinary command that finds something or nothing, so a line
// that is wrong, as in a partition, costs fairness and never an element. That is also why a waiter
// outlives a change of decider: nothing about it is kept there. The package may import those under internal.
package waiting

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
)

const (
	// When there is enough for a waiter and for all before it, it gives those this long to go first.
	courtesy = 50 * time.Millisecond
	// When there is not, it gives a peer's waiter this long. That peer may have stopped.
	peerPatience = time.Second
)

// Peers hears of this node's waiters. It must not wait.
type Peers interface {
	Waiting(line string, ticket uint64, waits bool)
}

// Lines is all the lines of one node. It is safe for concurrent use.
type Lines struct {
	mu     sync.Mutex
	peers  Peers // nil on a node that cannot have any
	lines  map[string]*line
	latest uint64 // of all the tickets that it has seen
}

// line is those who wait for the same thing from one key.
type line struct {
	waiters []waiter              // by ticket
	first   atomic.Pointer[Place] // of this node's; only that one hears of each change of the key
	unwatch func()                // nil while the node has none
}

type waiter struct {
	ticket uint64
	peer   string // empty for this node
	place  *Place // nil for a peer's
}

func (w waiter) compare(o waiter) int {
	return cmp.Or(cmp.Compare(w.ticket, o.ticket), cmp.Compare(w.peer, o.peer))
}

// Want is one line that a client would stand in.
type Want struct {
	Line string
	// Watch has changed called whenever the key may have changed, until stop.
	Watch func(changed func()) (stop func())
}

// Place is one client's, in each line that it wants. It is for that client's goroutine.
type Place struct {
	// Wake is raised when Turn may have another answer.
	Wake concurrent.Signal

	lines  *Lines
	wants  []Want
	ticket uint64
	since  time.Time // from when there has been something to take; under Lines.mu
}

// New returns Lines in which nobody waits.
func New() *Lines { return &Lines{lines: map[string]*line{}} }

// Connect gives the Lines their Peers, before the first waiter.
func (all *Lines) Connect(peers Peers) { all.peers = peers }

// Spare reports whether there is more to take, from some key, than those who are in line want. available is by Want.
func (all *Lines) Spare(wants []Want, available []int) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	for i, want := range wants {
		if l := all.lines[want.Line]; available[i] > 0 && (l == nil || available[i] > len(l.waiters)) {
			return true
		}
	}
	return false
}

// Join puts a client at the end of some lines. Leave them.
func (all *Lines) Join(wants []Want) *Place {
	all.mu.Lock()
	defer all.mu.Unlock()
	// The clock orders those who come at about the same time. A slow one cannot put a client before one that is known here.
	all.latest = max(all.latest+1, uint64(time.Now().UnixNano()))
	p := &Place{Wake: concurrent.NewSignal(), lines: all, wants: wants, ticket: all.latest}
	for _, want := range wants {
		l := all.set(want.Line, waiter{ticket: p.ticket, place: p}, true)
		if l.unwatch == nil {
			l.unwatch = want.Watch(l.wakeFirst)
		}
	}
	return p
}

// Leave ends the Place.
func (p *Place) Leave() {
	p.lines.mu.Lock()
	defer p.lines.mu.Unlock()
	for _, want := range p.wants {
		p.lines.set(want.Line, waiter{ticket: p.ticket, place: p}, false)
	}
}

// SetRemote says that a peer's client has joined a line, or has left it.
func (all *Lines) SetRemote(peer, name string, ticket uint64, waits bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.latest = max(all.latest, ticket)
	all.set(name, waiter{ticket: ticket, peer: peer}, waits)
}

// set puts a waiter in a line or takes it out, unless that has been done.
func (all *Lines) set(name string, w waiter, waits bool) *line {
	l := cmp.Or(all.lines[name], new(line))
	i, found := slices.BinarySearchFunc(l.waiters, w, waiter.compare)
	switch {
	case found == waits:
		return l
	case waits:
		l.waiters, all.lines[name] = slices.Insert(l.waiters, i, w), l
	default:
		l.waiters = slices.Delete(l.waiters, i, i+1)
	}
	if w.place != nil && all.peers != nil {
		all.peers.Waiting(name, w.ticket, waits)
	}
	l.findFirst()
	if !waits {
		l.wakeFirst()
	}
	if len(l.waiters) == 0 {
		delete(all.lines, name)
	}
	return l
}

func (l *line) findFirst() {
	if i := slices.IndexFunc(l.waiters, func(w waiter) bool { return w.place != nil }); i >= 0 {
		l.first.Store(l.waiters[i].place)
		return
	}
	l.first.Store(nil)
	if l.unwatch != nil {
		l.unwatch()
		l.unwatch = nil
	}
}

func (l *line) wakeFirst() {
	if p := l.first.Load(); p != nil {
		p.Wake.Raise()
	}
}

// Never is the Turn of a client that need only wait for Wake.
const Never = time.Duration(1<<63 - 1)

// Turn returns how long from now the client should try, given how much each key has to take.
func (p *Place) Turn(now time.Time, available []int) time.Duration {
	p.lines.mu.Lock()
	defer p.lines.mu.Unlock()
	delay, least := Never, Never
	for i, want := range p.wants {
		if available[i] == 0 {
			continue
		}
		inLine := p.lines.lines[want.Line].delay(p, available[i])
		if least == Never { // a try takes from the first key that has something, even if its turn has come at another
			least = min(inLine, courtesy)
		}
		delay = max(min(delay, inLine), least)
	}
	switch {
	case delay == Never:
		p.since = time.Time{}
		return Never
	case p.since.IsZero():
		p.since = now
	}
	return max(delay-now.Sub(p.since), 0)
}

// delay returns how long p lets others go first. If p is the one that hears of changes, it passes this one on.
func (l *line) delay(p *Place, available int) time.Duration {
	rank, _ := slices.BinarySearchFunc(l.waiters, waiter{ticket: p.ticket}, waiter.compare)
	first := l.first.Load() == p
	for i := rank + 1; first && i < min(available, len(l.waiters)); i++ {
		if next := l.waiters[i].place; next != nil && next.since.IsZero() {
			next.Wake.Raise()
		}
	}
	switch {
	case rank == 0:
		return 0
	case rank < available:
		return courtesy
	case first:
		return peerPatience
	}
	return Never
}
