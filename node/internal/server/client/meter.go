package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/internal/engine"
)

const (
	sampleEvery = 100 * time.Millisecond
	keptSamples = 16 // rates are means over these, as in Redis
)

// Usage is what the clients have done since the node started.
type Usage struct {
	engine.Usage
	Clients       int
	Input, Output int64 // bytes
}

// Usage returns the figures so far.
func (s *Service) Usage() Usage {
	return Usage{Usage: s.table.Usage(), Clients: len(s.connected()), Input: s.meter.input.Load(), Output: s.meter.output.Load()}
}

// sample is the totals at one moment.
type sample struct {
	at                      time.Duration
	commands, input, output int64
}

// meter is the clients' traffic, and the samples behind INFO's rates and peak.
type meter struct {
	input, output atomic.Int64 // bytes, without TLS's own

	mu       sync.Mutex
	samples  []sample // oldest first
	peakHeap uint64
}

func (s *Service) totals() sample {
	return sample{at: s.table.Uptime(), commands: s.table.Calls(), input: s.meter.input.Load(), output: s.meter.output.Load()}
}

// Measure takes the samples behind INFO's rates and peak, until ctx ends.
func (s *Service) Measure(ctx context.Context) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.meter.notePeak(heapBytes())
		s.meter.keep(s.totals())
	}
}

func (m *meter) keep(now sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.samples) == keptSamples {
		m.samples = m.samples[:copy(m.samples, m.samples[1:])]
	}
	m.samples = append(m.samples, now)
}

// notePeak returns the largest heap that has been seen, this one included.
func (m *meter) notePeak(heap uint64) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.peakHeap = max(m.peakHeap, heap)
	return m.peakHeap
}

func (m *meter) oldest() sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.samples[0]
}
