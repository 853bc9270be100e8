package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

func (b *bench) starts(ctx context.Context) error {
	first := func(s servers, note note) error {
		var times samples
		for range 10 {
			s[0].kill()
			if err := errors.Join(s[0].launch(ctx), s[0].FlushAll(ctx).Err()); err != nil {
				return err
			}
			times = append(times, milliseconds(s[0].began))
		}
		note("ms", times.median())
		return nil
	}
	restart := func(s servers, note note) error {
		err := errors.Join(s[0].fill(ctx, b.keys), s[0].awaitIdle(ctx, memorySpan))
		note("memory when filled, MB", s[0].memory())
		if err == nil {
			err = b.crash(ctx, s[0], "restart when filled, s", note)
		}
		// These writes outrun the checkpoints, and leave a long log.
		for i := 0; i < 4 && err == nil; i++ {
			err = s[0].fill(ctx, b.keys)
		}
		if err == nil {
			err = b.crash(ctx, s[0], "restart straight after 4 more fills, s", note)
		}
		return err
	}
	return errors.Join(
		b.contest(ctx, "From the start of a memory-only process to its first FLUSHALL",
			contestant{"Sluice", b.sluiceOf(1, "--allow-flush"), first}, contestant{"Valkey", valkeyOf(1, "--appendonly", "no"), first}),
		b.contest(ctx, fmt.Sprintf("After kill -9, with %d keys", b.keys),
			contestant{"Sluice", b.sluiceOf(1, onDisk...), restart}, contestant{"Valkey", valkeyOf(1), restart}))
}

func (b *bench) crash(ctx context.Context, s *server, figure string, note note) error {
	s.kill()
	if err := errors.Join(s.launch(ctx), s.awaitKeys(ctx, b.keys)); err != nil {
		return err
	}
	note(figure, time.Since(s.began).Seconds())
	return nil
}

func (s *server) awaitKeys(ctx context.Context, want int) error {
	return poll(ctx, func() error {
		if got, err := s.DBSize(ctx).Result(); err != nil || got < int64(want) {
			return errors.Join(fmt.Errorf("%d keys of %d", got, want), err)
		}
		return nil
	})
}
