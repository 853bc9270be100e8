package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const fixtureKeys = 100_000

// unflushOf times an unflush that comes a while after its flush, when the kept epoch has left memory, and some writes have been made.
func unflushOf(ctx context.Context, keys int) func(servers, note) error {
	return func(s servers, note note) error {
		if err := flushOf(ctx, "FLUSHALL", keys)(s, func(_ string, ms float64) { note("the flush, ms", ms) }); err != nil {
			return err
		}
		err := s[0].Set(ctx, "since", 1, 0).Err()
		for _, node := range s {
			err = errors.Join(err, poll(ctx, func() error {
				_, err := os.Stat(filepath.Join(node.dir, "data", "data", "image-epoch-0", "CENSUS"))
				return err
			}))
		}
		if err != nil {
			return err
		}
		took, err := medianTime(1, func() error { return s[0].Do(ctx, "SYSTEM", "UNFLUSH").Err() })
		note("the unflush, ms", took)
		return errors.Join(err, s.hold(ctx, keys+2)) // with the probe of flushOf
	}
}

func (all servers) hold(ctx context.Context, keys int) error {
	for _, s := range all {
		if got, err := s.DBSize(ctx).Result(); err != nil || got != int64(keys) {
			return errors.Join(fmt.Errorf("a node has %d keys, not %d", got, keys), err)
		}
	}
	return nil
}

func (b *bench) unflush(ctx context.Context) error {
	three := b.sluiceOf(3, disk("--allow-flush")...)
	return b.contest(ctx, "An unflush on three nodes",
		contestant{fmt.Sprintf("%d keys", 10*b.keys), three, unflushOf(ctx, 10*b.keys)},
		contestant{fmt.Sprintf("%d keys", b.keys), three, unflushOf(ctx, b.keys)})
}

// fixture resets as a test suite does, with a short test after each reset.
func (b *bench) fixture(ctx context.Context) error {
	timed := func(s servers, note note, reset func() error) error {
		var times samples
		for range 21 {
			for i := range 200 {
				if err := s[0].Incr(ctx, fmt.Sprint("test:", i)).Err(); err != nil {
					return err
				}
			}
			took, err := medianTime(1, reset)
			if err = errors.Join(err, s.hold(ctx, fixtureKeys)); err != nil {
				return err
			}
			times = append(times, took)
		}
		note("ms", times.median())
		return nil
	}
	sluice := func(s servers, note note) error {
		if err := errors.Join(s[0].fill(ctx, fixtureKeys), s[0].Do(ctx, "SYSTEM", "FIXTURE", "SAVE", "seed").Err()); err != nil {
			return err
		}
		return timed(s, note, func() error { return s[0].Do(ctx, "SYSTEM", "FIXTURE", "LOAD", "seed").Err() })
	}
	valkey := func(s servers, note note) error {
		return timed(s, note, func() error { return errors.Join(s[0].FlushAll(ctx).Err(), s[0].fill(ctx, fixtureKeys)) })
	}
	return b.contest(ctx, fmt.Sprintf("A reset to %d keys", fixtureKeys),
		contestant{"Valkey, FLUSHALL and a pipelined reload", valkeyOf(1), valkey},
		contestant{"Sluice, 3 memory-only nodes", b.sluiceOf(3, "--allow-flush"), sluice},
		contestant{"Sluice, 3 nodes with disks", b.sluiceOf(3, disk("--allow-flush")...), sluice},
		contestant{"Sluice, 1 memory-only node", b.sluiceOf(1, "--allow-flush"), sluice})
}

// restore compares a restore of ten times the data set with Valkey's start on an RDB file of the same keys.
func (b *bench) restore(ctx context.Context) error {
	keys := 10 * b.keys
	source, err := b.source()(ctx)
	defer source.stop()
	if err == nil {
		err = source[0].fill(ctx, keys)
	}
	if err == nil {
		err = b.command(ctx, "backup", "start", "--wait", "--dest", source[0].backupURL(), "--url", source[0].url()).Run()
	}
	if err != nil {
		return err
	}
	source[0].kill()
	sluice := func(s servers, note note) error {
		began := time.Now()
		err := b.command(ctx, "restore", "--from", source[0].backupURL(), "--url", s[0].url()).Run()
		note("s", time.Since(began).Seconds())
		return errors.Join(err, s.hold(ctx, keys))
	}
	valkey := func(s servers, note note) error {
		if err := errors.Join(s[0].fill(ctx, keys), s[0].Save(ctx).Err()); err != nil {
			return err
		}
		s[0].kill()
		err := errors.Join(s[0].launch(ctx), s[0].awaitKeys(ctx, keys))
		note("s", time.Since(s[0].began).Seconds())
		return err
	}
	return b.contest(ctx, fmt.Sprintf("A restore of %d keys on one node", keys),
		contestant{"Sluice", b.sluiceOf(1, onDisk...), sluice}, contestant{"Valkey, from its RDB file", valkeyOf(1, "--appendonly", "no"), valkey})
}
