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

// Hold makes writes that add data wait, until Swept.
func (d *SweepDemand) Hold() { d.holding.Store(true) }

// Swept has the waiting writers look for room again.
func (d *SweepDemand) Swept() {
	d.holding.Store(false)
	close(*d.swept.Swap(new(make(chan struct{}))))
}

// sweepCanHelp is called under mu.
func (db *DB) sweepCanHelp() bool { return db.store.demand != nil && db.sweepDue() }

// fullOfExpired reports whether memory is full, and some of it with expired keys. It is called under mu.
func (db *DB) fullOfExpired() bool {
	return !db.opts.durable() && db.cache.Over(0) && db.sweepCanHelp()
}

// awaitsSweep reports whether a write that adds data must wait. It is called under mu.
func (db *DB) awaitsSweep() bool {
	demand := db.store.demand
	return demand != nil && demand.holding.Load() || db.fullOfExpired()
}

// awaitSweep returns, locked, once the sweep has made what room it can.
func (s *Session) awaitSweep() error {
	if s.noWait {
		return ErrWouldWait
	}
	demand, timeout := s.store.demand, time.After(sweepPatience)
	for again := true; again; {
		swept := *demand.swept.Load()
		if !s.db.awaitsSweep() {
			break
		}
		if s.db.fullOfExpired() {
			demand.Wanted.Raise()
		}
		s.Unlock()
		select {
		case <-swept:
			s.lock()
			again = s.db.fullOfExpired() // a hold lets each writer through once
		case <-timeout:
			s.lock()
			again = false
		}
	}
	return nil
}
