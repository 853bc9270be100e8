package ordering

import (
	"cmp"
	"context"
	"net"
	"sync"
	"time"

	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/peers/pipe"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	maxEvents = 4096
	// recheckEvery is how often the seat looks again while something waits.
	recheckEvery = 5 * time.Millisecond
)

// seat is the one goroutine that applies the Docket and runs the Decider. Others send it events.
type seat struct {
	o      *Ordering
	events chan func(*decision.Decider)
	wake   concurrent.Signal

	// For that goroutine alone.
	decider *decision.Decider
	world   *world
	asked   time.Time // when the last request came
	unfit   time.Time // since when the node has led and been unable to decide

	mu      sync.Mutex
	callers map[string]*pipe.Pipe // by member
}

func (s *seat) init(o *Ordering) {
	s.o, s.events, s.wake = o, make(chan func(*decision.Decider), maxEvents), concurrent.NewSignal()
	s.callers = map[string]*pipe.Pipe{}
}

func (s *seat) request(from string, r decision.Request) func(*decision.Decider) {
	return func(d *decision.Decider) {
		s.asked = time.Now()
		d.Receive(s.asked, from, r)
	}
}

// submit takes a request of this node's own, unless too many wait.
func (s *seat) submit(from string, r decision.Request) bool {
	select {
	case s.events <- s.request(from, r):
		return true
	default:
		return false
	}
}

func (s *seat) post(event func(*decision.Decider)) {
	select {
	case s.events <- event:
	case <-s.o.ctx.Done():
	}
}

// serve takes the requests of another member.
func (s *seat) serve(from raftfsm.Member, conn net.Conn) {
	l := pipe.New(conn)
	s.mu.Lock()
	s.callers[from.ID] = l
	s.mu.Unlock()
	l.Run(s.o.ctx, maxMessage, func(message []byte) error {
		r, err := decision.ReadRequest(message)
		if err == nil {
			s.post(s.request(from.ID, r))
		}
		return err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.callers[from.ID] == l {
		delete(s.callers, from.ID)
	}
}

func (s *seat) run() {
	o := s.o
	timer := time.NewTimer(recheckEvery)
	for pause := recheckEvery; ; {
		view, db := o.Cluster.View(), o.Store.DB()
		timer.Reset(time.Second) // in case the node has become able to serve
		waiting := s.step()
		var arrival <-chan struct{}
		if waiting {
			arrival = db.Arrival()
			waiting = s.step() // the frame may have come just before that
		}
		if waiting {
			timer.Reset(pause)
			pause = min(pause*5/4, 20*recheckEvery)
		} else {
			pause = recheckEvery
		}
		select {
		case event := <-s.events:
			pause = recheckEvery
			event(s.decider)
			for range len(s.events) {
				(<-s.events)(s.decider)
			}
		case <-s.wake:
		case <-arrival:
		case <-timer.C:
		case <-view.Changed:
		case <-o.ctx.Done():
			return
		}
	}
}

// step reports whether something waits for a peer.
func (s *seat) step() (waiting bool) {
	o, view := s.o, s.o.Cluster.View()
	if s.world == nil || s.world.self != view.Self.ID && s.decider.Idle() { // a node that rejoins has a new id
		s.world = &world{seat: s, self: view.Self.ID, securing: map[string]bool{}}
		s.decider = decision.NewDecider(view.Self.ID, o.Store, o.Patience/2, decision.Lead, s.world)
	}
	facts := decision.Facts{State: &raftfsm.State{}, Unfit: o.Refusal()}
	if facts.Unfit == nil {
		facts.Unfit = cmp.Or(o.docket.Drain(o.Store.DB()), o.Stall(), o.Store.DB().TrialObstacle())
	}
	if log, running := o.Cluster.Log(); running {
		facts.State, facts.Leading = log.State(), log.Leading()
	}
	s.keepReadings(facts.Leading, &view.Modes)
	s.considerLeaving(facts)
	return s.decider.Step(time.Now(), facts) || !o.docket.Empty()
}

// keepReadings has the leader note what its peers' writes come to, in the databases where they will ask.
func (s *seat) keepReadings(leading bool, modes *[raftfsm.Databases]raftfsm.Mode) {
	var ordered uint16
	for db, mode := range modes {
		if leading && mode == raftfsm.Ordered {
			ordered |= 1 << db
		}
	}
	s.o.Store.ReadIn(ordered)
}

// considerLeaving hands the leadership on if this node keeps refusing commands for a trouble of its own.
func (s *seat) considerLeaving(facts decision.Facts) {
	o, now := s.o, time.Now()
	if !facts.Leading || facts.Unfit == nil || now.Sub(s.asked) > o.Patience {
		s.unfit = now
	}
	log, running := o.Cluster.Log()
	if now.Sub(s.unfit) < o.Patience/5 || !running {
		return
	}
	s.unfit = now.Add(2 * o.Patience) // so that nodes which are all unfit do not pass it round without rest
	o.running.Go(func() {
		ctx, cancel := context.WithTimeout(o.ctx, 2*o.Patience)
		defer cancel()
		if heir := log.StepAside(ctx); heir != "" {
			o.Log.Warn("handed the leadership on, since this node cannot decide commands", "to", heir, "cause", facts.Unfit)
		}
	})
}
