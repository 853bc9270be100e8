package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

const (
	smallCollection = 1000
	restarts        = 200
)

// sizes compares commands on a collection of b.keys elements with the same on a small one.
func (b *bench) sizes(ctx context.Context) error {
	commands := []string{"HSET h __rand_int__ v", "HLEN h", "SADD s __rand_int__", "SCARD s", "ZADD z __rand_int__ __rand_int__", "ZRANK z __rand_int__", "ZCOUNT z 5 __rand_int__"}
	b.print(fmt.Sprintf("Commands a second with %d elements, then with %d, pipeline 16", smallCollection, b.keys))
	for _, contestant := range []struct {
		name  string
		start func(context.Context) (*server, error)
	}{{"Valkey", b.startValkey}, {"Sluice", func(ctx context.Context) (*server, error) { return b.startSource(ctx) }}} {
		s, err := contestant.start(ctx)
		if err != nil {
			return err
		}
		small, err := s.ratesAt(ctx, smallCollection, commands)
		var large []float64
		if err == nil {
			large, err = s.ratesAt(ctx, b.keys, commands)
		}
		if s.stop(); err != nil {
			return err
		}
		for i, command := range commands {
			b.print(fmt.Sprintf("  %s %-7s %8.0f %8.0f  %.2f", contestant.name, strings.Fields(command)[0], small[i], large[i], large[i]/small[i]))
		}
	}
	return b.oldCounter(ctx)
}

// ratesAt grows the three collections to a size, and measures each command there.
func (s *server) ratesAt(ctx context.Context, size int, commands []string) (rates []float64, err error) {
	for i, pipe := 0, s.Pipeline(); i < size && err == nil; i++ {
		name := fmt.Sprintf("%012d", i)
		pipe.Do(ctx, "HSET", "h", name, "v")
		pipe.Do(ctx, "SADD", "s", name)
		if pipe.Do(ctx, "ZADD", "z", i, name); i%1000 == 999 || i == size-1 {
			_, err = pipe.Exec(ctx)
		}
	}
	for i := 0; i < len(commands) && err == nil; i++ {
		var rate float64
		rate, _, err = s.load(ctx, append([]string{"-c", "50", "-P", "16", "-r", strconv.Itoa(size), "-n", "500000"}, strings.Fields(commands[i])...)...)
		rates = append(rates, rate)
	}
	return rates, err
}

// oldCounter compares a new counter with one that each of many origins has counted up. A forget takes a new origin, as a restart does.
func (b *bench) oldCounter(ctx context.Context) error {
	s, err := b.startSource(ctx, "--allow-forget")
	if err != nil {
		return err
	}
	defer s.stop()
	for i := 0; i < restarts && err == nil; i++ {
		if err = s.Incr(ctx, "old").Err(); err == nil {
			err = s.Do(ctx, "SYSTEM", "FORGETALL").Err()
		}
	}
	rates := map[string]samples{}
	for i := 0; i < 2*b.runs && err == nil; i++ {
		var rate float64
		key := []string{"new", "old"}[i%2]
		rate, _, err = s.load(ctx, "-c", "50", "-P", "16", "-n", "1000000", "INCR", key)
		rates[key] = append(rates[key], rate)
	}
	if err == nil {
		b.print(fmt.Sprintf("  INCR of one key: %s when new, %s after %d restarts, %.2f",
			rates["new"].show("%.0f"), rates["old"].show("%.0f"), restarts, rates["old"].median()/rates["new"].median()), "")
	}
	return err
}
