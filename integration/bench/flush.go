package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const flushCycles = 10_000

// flushOf times one FLUSHALL or FLUSHDB of full nodes that are at rest.
func flushOf(ctx context.Context, command string, keys int) func(servers, note) error {
	return func(s servers, note note) error {
		err := errors.Join(s[0].fill(ctx, keys), spread(ctx, s[0], s[1:]))
		for _, node := range s {
			err = errors.Join(err, node.awaitRest(ctx))
		}
		if err != nil {
			return err
		}
		took, err := medianTime(1, func() error { return s[0].Do(ctx, command, "SYNC").Err() })
		note("ms", took)
		return err
	}
}

func (b *bench) flush(ctx context.Context) error {
	const calls, inSeries = 200, "in a series, with one key, ms"
	three := b.sluiceOf(3, disk("--allow-flush")...)
	// A call after a rest takes longer than one in a series, so Sluice and etcd are each timed in both ways.
	flushes := func(s servers, note note) error {
		if err := flushOf(ctx, "FLUSHALL", b.keys)(s, note); err != nil {
			return err
		}
		var times samples
		for range calls {
			if err := s[0].Set(ctx, "k", "v", 0).Err(); err != nil {
				return err
			}
			began := time.Now()
			if err := s[0].FlushAll(ctx).Err(); err != nil {
				return err
			}
			times = append(times, milliseconds(began))
		}
		note(inSeries, times.median())
		return nil
	}
	puts := func(s servers, note note) error {
		put := func() error {
			_, err := s[0].post(ctx, "/v3/kv/put", `{"key":"aw==","value":"dg=="}`)
			return err
		}
		median, err := medianTime(calls, put)
		if err != nil {
			return err
		}
		time.Sleep(time.Second)
		alone, err := medianTime(1, put)
		note("ms", alone)
		note(inSeries, median)
		return err
	}
	return b.contest(ctx, "One FLUSHALL SYNC",
		contestant{fmt.Sprintf("Sluice, 3 nodes, %d keys", b.keys), three, flushes},
		contestant{fmt.Sprintf("Valkey, 1 node, %d keys", b.keys), valkeyOf(1), flushOf(ctx, "FLUSHALL", b.keys)},
		contestant{"etcd, 3 nodes, a put", etcdOfThree, puts})
}

func (b *bench) flushDB(ctx context.Context) error {
	three := b.sluiceOf(3, disk("--allow-flush")...)
	return b.contest(ctx, fmt.Sprintf("One flush of %d keys", b.keys),
		contestant{"FLUSHDB, 3 nodes", three, flushOf(ctx, "FLUSHDB", b.keys)},
		contestant{"FLUSHALL, 3 nodes", three, flushOf(ctx, "FLUSHALL", b.keys)},
		contestant{"Valkey's FLUSHDB, 1 node", valkeyOf(1), flushOf(ctx, "FLUSHDB", b.keys)})
}

func (b *bench) flushSize(ctx context.Context) error {
	three := b.sluiceOf(3, disk("--allow-flush")...)
	return b.contest(ctx, "One FLUSHALL on three nodes",
		contestant{fmt.Sprintf("%d keys", 10*b.keys), three, flushOf(ctx, "FLUSHALL", 10*b.keys)},
		contestant{fmt.Sprintf("%d keys", b.keys), three, flushOf(ctx, "FLUSHALL", b.keys)})
}

// cycles writes and flushes, as a test suite does.
func (b *bench) cycles(ctx context.Context) error {
	run := func(s servers, note note) error {
		began := time.Now()
		for i := 1; i <= flushCycles; i++ {
			if err := errors.Join(s[0].Set(ctx, "k", i, 0).Err(), s[0].FlushAll(ctx).Err()); err != nil {
				return err
			}
			if i == flushCycles/5 || i == flushCycles {
				note(fmt.Sprintf("memory after %d, MB", i), s[0].memory())
				note(fmt.Sprintf("disk after %d, MB", i), s[0].disk())
			}
		}
		note("cycles a second", flushCycles/time.Since(began).Seconds())
		return nil
	}
	return b.contest(ctx, "SET, then FLUSHALL",
		contestant{"a lone memory-only node", b.sluiceOf(1, "--allow-flush"), run},
		contestant{"Valkey with no files", valkeyOf(1, "--appendonly", "no"), run},
		contestant{"three nodes with disks", b.sluiceOf(3, disk("--allow-flush")...), run})
}
