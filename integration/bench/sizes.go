package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const smallCollection = 1000

// sizes compares commands on a collection of b.keys elements with the same on a small one.
func (b *bench) sizes(ctx context.Context) error {
	commands := []string{"HSET h __rand_int__ v", "HLEN h", "SADD s __rand_int__", "SCARD s", "ZADD z __rand_int__ __rand_int__", "ZRANK z __rand_int__", "ZCOUNT z 5 __rand_int__"}
	run := func(s servers, note note) error {
		small, smallErr := s[0].ratesAt(ctx, smallCollection, commands)
		large, err := s[0].ratesAt(ctx, b.keys, commands)
		for i := range min(len(small), len(large)) {
			note(strings.Fields(commands[i])[0]+", share", large[i]/small[i])
		}
		return errors.Join(smallErr, err)
	}
	return b.contest(ctx, fmt.Sprintf("The rate with %d elements, as a share of that with %d", b.keys, smallCollection),
		contestant{"Sluice", b.sluiceOf(1, onDisk...), run}, contestant{"Valkey", valkeyOf(1), run})
}

func (b *bench) restarts(ctx context.Context) error {
	return b.contest(ctx, "INCR of one key",
		contestant{"when new", b.sluiceOf(1, onDisk...), oldCounter(ctx, 0)},
		contestant{"after 20 restarts", b.sluiceOf(1, disk("--allow-forget")...), oldCounter(ctx, 20)},
		contestant{"after 200 restarts", b.sluiceOf(1, disk("--allow-forget")...), oldCounter(ctx, 200)})
}

// ratesAt grows the three collections to a size, and measures each command there.
func (s *server) ratesAt(ctx context.Context, size int, commands []string) (rates []float64, err error) {
	for i, pipe := 0, s.Pipeline(); i < size && err == nil; i++ {
		name := fmt.Sprintf("%012d", i)
		pipe.Do(ctx, "HSET", "h", name, "v")
		pipe.Do(ctx, "SADD", "s", name)
		pipe.Do(ctx, "ZADD", "z", i, name)
		if i%1000 == 999 || i == size-1 {
			_, err = pipe.Exec(ctx)
		}
	}
	for i := 0; i < len(commands) && err == nil; i++ {
		var rate float64
		rate, _, err = s.load(ctx, append([]string{"-c", "50", "-P", "16", "-r", strconv.Itoa(size), "-n", "200000"}, strings.Fields(commands[i])...)...)
		rates = append(rates, rate)
	}
	return rates, err
}

// oldCounter has many origins count a key up first. A forget takes a new origin, as a restart does.
func oldCounter(ctx context.Context, origins int) func(servers, note) error {
	return func(s servers, note note) error {
		for range origins {
			if err := errors.Join(s[0].Incr(ctx, "k").Err(), s[0].Do(ctx, "SYSTEM", "FORGETALL").Err()); err != nil {
				return err
			}
		}
		rate, _, err := s[0].load(ctx, "-c", "50", "-P", "16", "-n", "1000000", "INCR", "k")
		note("a second", rate)
		return err
	}
}
