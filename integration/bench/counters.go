package main

import (
	"context"
	"fmt"
	"strconv"
)

// counters compares pipelined increments, with both contestants logging to disk.
// They take turns, so that a change in the machine falls on both.
func (b *bench) counters(ctx context.Context) error {
	contestants := []struct {
		name      string
		start     func(context.Context) (*server, error)
		command   []string
		rate, p99 samples
	}{
		{name: "Valkey INCR", start: b.startValkey, command: []string{"INCR", "counter:__rand_int__"}},
		{
			name:    "Sluice GCOUNT INC",
			start:   func(ctx context.Context) (*server, error) { return b.startSluice(ctx, "--disk-dir", "{dir}/data") },
			command: []string{"GCOUNT", "INC", "counter:__rand_int__", "1"},
		},
	}
	load := []string{"-c", "50", "-P", "16", "-r", strconv.Itoa(b.keys), "-n", strconv.Itoa(b.requests)}
	for range b.runs {
		for i := range contestants {
			c := &contestants[i]
			s, err := c.start(ctx)
			if err != nil {
				return err
			}
			rate, p99, err := s.load(ctx, append(load, c.command...)...)
			if s.stop(); err != nil {
				return err
			}
			c.rate, c.p99 = append(c.rate, rate), append(c.p99, p99)
		}
	}
	b.print(fmt.Sprintf("Increments, redis-benchmark %v, median (spread) of %d runs", load, b.runs))
	for _, c := range contestants {
		b.print(fmt.Sprintf("  %-18s %s a second, p99 %s ms", c.name, c.rate.show("%.0f"), c.p99.show("%.1f")))
	}
	b.print(fmt.Sprintf("  Sluice / Valkey    %.2f", contestants[1].rate.median()/contestants[0].rate.median()), "")
	return nil
}
