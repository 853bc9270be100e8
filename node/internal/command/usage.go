package command

import (
	"maps"
	"slices"
	"time"
)

// LatencyBounds are the upper ends of Usage.Latencies. One more bucket takes the rest.
var LatencyBounds = [...]time.Duration{
	25 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond,
	10 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second,
}

// Usage is what the clients have done since the node started.
type Usage struct {
	Clients       int
	Input, Output int64            // bytes
	Commands      []Spent          // of those that have been called
	Errors        map[string]int64 // replies, by code

	// A command takes as long as its batch, since no reply is sent before that ends.
	Latencies    [len(LatencyBounds) + 1]int64
	TotalLatency time.Duration
}

// Spent is the calls of one command.
type Spent struct {
	Name  string
	Calls int64
	Time  time.Duration // a batch's is shared equally among its commands
}

func (s *stats) observe(calls int64, took time.Duration) {
	if calls > 0 {
		bucket, _ := slices.BinarySearch(LatencyBounds[:], took)
		s.latencies[bucket].Add(calls)
		s.latencyMicros.Add(calls * took.Round(time.Microsecond).Microseconds())
	}
}

// Calls returns the number of commands that have run.
func (s *Service) Calls() int64 { return s.totals().commands }

// Usage returns the figures so far.
func (s *Service) Usage() Usage {
	u := Usage{
		Clients: len(s.connected()), Input: s.stats.input.Load(), Output: s.stats.output.Load(),
		TotalLatency: time.Duration(s.stats.latencyMicros.Load()) * time.Microsecond,
	}
	for _, cmd := range s.commands {
		if calls := cmd.stats.calls.Load(); calls > 0 {
			u.Commands = append(u.Commands, Spent{cmd.id(), calls, time.Duration(cmd.stats.nanoseconds.Load())})
		}
	}
	for i := range u.Latencies {
		u.Latencies[i] = s.stats.latencies[i].Load()
	}
	s.stats.mu.Lock()
	defer s.stats.mu.Unlock()
	u.Errors = maps.Clone(s.stats.errors)
	return u
}
