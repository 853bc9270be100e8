package storage

import (
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
)

// A writer waits this long for the sweep to make room, and is then refused.
const sweepPatience = 3 * time.Second

// SweepDemand is how writers wait for the sweeper. They do so rather than be refused for
// memory that expired keys hold, and when they have outrun it.
type SweepDemand struct {
	Wanted  concurrent.Signal // raised by a writer that waits
	holding atomic.Bool
	swept   atomic.Pointer[chan struct{}]
}

// NewSweepDemand says that a sweeper listens. It comes before the first Session.
func (s *Store) NewSweepDemand() *SweepDemand {
	s.demand = &SweepDemand{Wanted: concurrent.NewSignal()}
	s.demand.swept.Store(new(make(chan struct{})))
	return s.demand
}

// Hold makes each write that adds data wait for the next Swept, or ends that.
func (d *SweepDemand) Hold(hold bool) { d.holding.Store(hold) }

// Swept has the waiting writers look for room again.
func (d *SweepDemand) Swept() { close(*d.swept.Swap(new(make(chan struct{})))) }

// awaitSweep returns, locked, once the sweep has made what room it can.
func (s *Session) awaitSweep() error {
	if s.noWait {
		return ErrWouldWait
	}
	demand, timeout := s.store.demand, time.After(sweepPatience)
	for again := true; again; {
		swept := *demand.swept.Load()
		if !s.db.room.awaitsSweep() {
			break
		}
		if s.db.room.fullOfExpired() {
			demand.Wanted.Raise()
		}
		s.Unlock()
		select {
		case <-swept:
			s.lock()
			again = s.db.room.fullOfExpired() // a hold lets each writer through once
		case <-timeout:
			s.lock()
			again = false
		}
	}
	return nil
}
