package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/admin"
)

func (b *bench) stint(figure, command string, pipeline int, length *length) stint {
	if b.skips(figure) {
		length = nil
	}
	return stint{figure: figure, command: command, pipeline: pipeline, keys: b.keys, length: length}
}

func (b *bench) writes(figure, command string) stint {
	return b.stint(figure, command, 16, b.untilCheckpoint())
}

// brief is for what causes no checkpoint, or none within any time worth waiting.
func (b *bench) brief(figure, command string, pipeline int) stint {
	return b.stint(figure, command, pipeline, &length{least: b.briefly})
}

func (b *bench) strings(ctx context.Context) error {
	set := b.writes("SET", "-t set")
	first := stints(ctx, set, b.brief("GET straight after", "-t get", 16))
	then := stints(ctx, b.brief("GET", "-t get", 16), b.brief("GET, no pipeline", "-t get", 1), b.brief("SET, no pipeline", "-t set", 1))
	run := func(s servers, note note) error {
		memory := watchMemory(s[0].cmd.Process.Pid)
		defer memory.stop()
		err := errors.Join(first(s, note), s[0].awaitRest(ctx), then(s, note))
		note("most memory, MB", memory.peak())
		note("memory afterwards, MB", s[0].memory())
		return err
	}
	return b.contest(ctx, "Strings",
		contestant{"Sluice", b.sluiceOf(1, onDisk...), run},
		contestant{"Valkey", valkeyOf(1), run},
		contestant{"Kvrocks", kvrocks(), stints(ctx, set)})
}

// counters holds GCOUNT INC against the peers' INCR too.
func (b *bench) counters(ctx context.Context) error {
	incr := stints(ctx, b.writes("INCR", "-t incr"))
	return b.contest(ctx, "Counters",
		contestant{"Sluice", b.sluiceOf(1, onDisk...), incr},
		contestant{"Sluice's GCOUNT INC", b.sluiceOf(1, onDisk...), stints(ctx, b.writes("INCR", "GCOUNT INC counter:__rand_int__ 1"))},
		contestant{"Valkey", valkeyOf(1), incr},
		contestant{"Kvrocks", kvrocks(), incr})
}

// collections each grow to b.keys elements in one key.
func (b *bench) collections(ctx context.Context) (err error) {
	for _, command := range []string{"HSET", "SADD", "ZADD"} {
		err = errors.Join(err, b.againstValkey(ctx, command, stints(ctx, b.writes(command, "-t "+command))))
	}
	return err
}

func (b *bench) durable(ctx context.Context) error {
	run := stints(ctx, b.brief("SET, no pipeline", "-t set", 1), b.writes("SET", "-t set"))
	return b.contest(ctx, "A sync before each reply",
		contestant{"Sluice", b.sluiceOf(1, disk("--fsync", "always")...), run},
		contestant{"Valkey", valkeyOf(1, "--appendfsync", "always"), run})
}

// replicated counts the time that the copies take to catch up, or falling behind would pay.
func (b *bench) replicated(ctx context.Context) error {
	run := func(s servers, note note) error {
		if err := visibility(ctx, s, note); err != nil {
			return err
		}
		var ended time.Time
		var rate float64
		began := time.Now()
		err := b.writes("SET", "-t set").run(ctx, s[0], func(figure string, value float64) {
			if ended.IsZero() {
				ended, rate = time.Now(), value
			}
			note(figure, value)
		})
		if err == nil {
			err = errors.Join(spread(ctx, s[0], s[1:]), ctx.Err())
			note("SET until all have it, a second", rate*ended.Sub(began).Seconds()/time.Since(began).Seconds())
		}
		return err
	}
	return b.contest(ctx, "Three nodes, with all writes sent to one",
		contestant{"Sluice, local", inMode(b.sluiceOf(3, onDisk...), admin.ModeLocal), run}, contestant{"Valkey", valkeyOf(3), run})
}

// spread makes one write, and returns when the others show it.
func spread(ctx context.Context, from *server, others servers) error {
	value, deadline := strconv.FormatInt(time.Now().UnixNano(), 10), time.Now().Add(patience)
	if err := from.Set(ctx, "probe", value, 0).Err(); err != nil {
		return err
	}
	for _, s := range others {
		for s.Get(ctx, "probe").Val() != value {
			if time.Now().After(deadline) || ctx.Err() != nil {
				return fmt.Errorf("a write never reached port %s", s.port)
			}
		}
	}
	return nil
}

// visibility runs from sending a write until a read of one peer returns it.
func visibility(ctx context.Context, s servers, note note) error {
	if err := spread(ctx, s[0], s[1:]); err != nil {
		return err
	}
	took, err := medianTime(2000, func() error { return spread(ctx, s[0], s[1:2]) })
	note("a write visible on an idle peer, ms", took)
	return err
}

// large fills each contestant once, and all at the same time, since that takes a while. One idles while the other is measured.
func (b *bench) large(ctx context.Context) error {
	const keysPerCommand = 100
	set, get := b.writes("SET", "-t set"), b.stint("GET", "-t get", 16, &length{least: 2 * b.briefly})
	set.keys, get.keys = 10*b.keys, 10*b.keys
	title := fmt.Sprintf("%d keys with a cache of 256 MiB", set.keys)
	contestants := b.lineUp(title, []contestant{
		{name: "Sluice", start: b.sluiceOf(1, disk("--cache-size", "256MiB")...)},
		{name: "Kvrocks", start: kvrocks("--rocksdb.block_cache_size", "256")},
	})
	var filling sync.WaitGroup
	defer filling.Wait()
	failures := make([]error, len(contestants))
	for i, c := range contestants {
		s, err := c.start(ctx)
		defer s.stop()
		if err != nil {
			return err
		}
		memory := watchMemory(s[0].cmd.Process.Pid)
		defer memory.stop()
		filling.Go(func() { failures[i] = errors.Join(s[0].fillBy(ctx, set.keys, keysPerCommand), s[0].awaitRest(ctx)) })
		contestants[i] = contestant{c.name, nothing, func(_ servers, note note) error {
			err := errors.Join(stints(ctx, get, set)(s, note), s[0].awaitRest(ctx))
			note("most memory so far, MB", memory.peak())
			return err
		}}
	}
	filling.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return b.takeTurns(ctx, title, contestants)
}

func nothing(context.Context) (servers, error) { return nil, nil }
