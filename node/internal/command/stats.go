package command

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sampleEvery = 100 * time.Millisecond
	keptSamples = 16 // rates are means over these, as in Redis
)

// commandStats is one line of INFO commandstats.
type commandStats struct {
	calls, nanoseconds atomic.Int64
	rejected, failed   atomic.Int64
}

// callCount is one client's calls of one command, until it publishes them.
type callCount struct {
	cmd                     *spec
	calls, rejected, failed int64
}

// sample is the totals at one moment.
type sample struct {
	at                      time.Duration
	commands, input, output int64
}

// stats is what all clients have published.
type stats struct {
	hits, misses  atomic.Int64
	input, output atomic.Int64 // bytes, without TLS's own
	latencies     [len(LatencyBounds) + 1]atomic.Int64
	latencyMicros atomic.Int64

	mu       sync.Mutex
	errors   map[string]int64 // by code; those are constants, so there are few
	samples  []sample         // oldest first
	peakHeap uint64
}

// tally returns the count that a call of cmd belongs to. It lasts until the next call.
func (c *Client) tally(cmd *spec) *callCount {
	for i := range c.counts { // a batch has few kinds of command
		if c.counts[i].cmd == cmd {
			return &c.counts[i]
		}
	}
	c.counts = append(c.counts, callCount{cmd: cmd})
	return &c.counts[len(c.counts)-1]
}

// publishCounts adds the client's counts to the node's. The calls share the time
// since the last publication equally, so that none of them reads the clock.
func (c *Client) publishCounts() {
	s, now, calls := c.service, c.service.uptime(), int64(0)
	for _, k := range c.counts {
		calls += k.calls
	}
	s.stats.observe(calls, now-c.published)
	each := int64(now-c.published) / max(calls, 1)
	for _, k := range c.counts {
		add(&k.cmd.stats.calls, k.calls)
		add(&k.cmd.stats.nanoseconds, k.calls*each)
		add(&k.cmd.stats.rejected, k.rejected)
		add(&k.cmd.stats.failed, k.failed)
	}
	add(&s.stats.hits, c.hits)
	add(&s.stats.misses, c.misses)
	add(&s.stats.input, c.input)
	c.counts, c.hits, c.misses, c.input, c.published = c.counts[:0], 0, 0, 0, now
}

// add leaves a shared cache line alone if it can.
func add(total *atomic.Int64, n int64) {
	if n != 0 {
		total.Add(n)
	}
}

// replyError writes an error, and counts it.
func (c *Client) replyError(line string) {
	c.out.Error(line)
	code, _, _ := strings.Cut(line, " ")
	s := &c.service.stats
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errors[code]++
}

func (s *Service) uptime() time.Duration { return time.Since(s.started) }

func (s *Service) totals() sample {
	now := sample{at: s.uptime(), input: s.stats.input.Load(), output: s.stats.output.Load()}
	for _, cmd := range s.commands {
		now.commands += cmd.stats.calls.Load()
	}
	return now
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
		s.stats.notePeak(heapBytes())
		s.stats.keep(s.totals())
	}
}

func (s *stats) keep(now sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.samples) == keptSamples {
		s.samples = s.samples[:copy(s.samples, s.samples[1:])]
	}
	s.samples = append(s.samples, now)
}

// notePeak returns the largest heap that has been seen, this one included.
func (s *stats) notePeak(heap uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peakHeap = max(s.peakHeap, heap)
	return s.peakHeap
}
