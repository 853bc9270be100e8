package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// largeKeys measures what one key of b.keys members costs in memory, and in other clients' time.
func (b *bench) largeKeys(ctx context.Context) (err error) {
	for _, command := range []string{"SADD", "HSET", "ZADD"} {
		run := func(s servers, note note) error {
			watch := watchMemory(s[0].cmd.Process.Pid)
			defer watch.stop()
			err := errors.Join(s[0].fillKey(ctx, command, "large", b.keys), s[0].awaitStored(ctx))
			note("peak, MB", watch.peak())
			note("at rest, MB", s[0].memory())
			return err
		}
		err = errors.Join(err, b.contest(ctx, fmt.Sprintf("Memory after %s of %d members", command, b.keys),
			contestant{"Sluice", b.sluiceOf(1, onDisk...), run}, contestant{"Valkey", valkeyOf(1), run}))
	}
	return errors.Join(err, b.contest(ctx, fmt.Sprintf("Another client's longest wait, in ms, beside a set of %d members", b.keys),
		contestant{"Sluice", b.sluiceOf(2, onDisk...), b.waits(ctx)}, contestant{"Valkey", valkeyOf(2), b.waits(ctx)}))
}

func (b *bench) waits(ctx context.Context) func(servers, note) error {
	return func(s servers, note note) error {
		for _, command := range []string{"DEL large", "SET large v", "RENAME large other"} {
			err := errors.Join(s[0].Del(ctx, "large", "other").Err(), s[0].fillKey(ctx, "SADD", "large", b.keys), spread(ctx, s[0], s[1:]))
			if err != nil {
				return err
			}
			name, _, _ := strings.Cut(command, " ")
			longest, err := longestWaits(ctx, s, func() error {
				return errors.Join(s[0].do(ctx, strings.Fields(command)), spread(ctx, s[0], s[1:]))
			})
			if err != nil {
				return err
			}
			note(name+", on its node", longest[0])
			note(name+", on a peer", longest[1])
		}
		return nil
	}
}

func (s *server) do(ctx context.Context, words []string) error {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	return s.Do(ctx, args...).Err()
}

// longestWaits has a client on each server read another key while work runs, and returns the slowest read on each.
func longestWaits(ctx context.Context, s servers, work func() error) ([]float64, error) {
	longest, failures := make([]float64, len(s)), make([]error, len(s))
	working, done := context.WithCancel(ctx)
	var readers sync.WaitGroup
	for i := range s {
		readers.Go(func() {
			for ; working.Err() == nil && failures[i] == nil; time.Sleep(200 * time.Microsecond) {
				began := time.Now()
				failures[i] = s[i].Exists(ctx, "bystander").Err()
				longest[i] = max(longest[i], milliseconds(began))
			}
		})
	}
	err := work()
	done()
	readers.Wait()
	return longest, errors.Join(err, errors.Join(failures...))
}

// fillKey adds members one at a time, named as redis-benchmark names them.
func (s *server) fillKey(ctx context.Context, command, key string, members int) (err error) {
	pipe := s.Pipeline()
	for i := 0; i < members && err == nil; i++ {
		member := fmt.Sprintf("element:%012d", i)
		switch command {
		case "HSET":
			pipe.HSet(ctx, key, member, "xxx")
		case "ZADD":
			pipe.Do(ctx, command, key, i*7919%members, member)
		default:
			pipe.SAdd(ctx, key, member)
		}
		if i%1000 == 999 || i == members-1 {
			_, err = pipe.Exec(ctx)
		}
	}
	return err
}

// awaitStored waits until the server is at rest, and Sluice also has finished a checkpoint.
func (s *server) awaitStored(ctx context.Context) error {
	err := poll(ctx, func() error {
		if s.info(ctx, "goroutines") > 0 && s.info(ctx, "checkpoints") == 0 { // only Sluice has goroutines
			return errors.New("no checkpoint has finished")
		}
		return nil
	})
	return errors.Join(err, s.awaitRest(ctx), s.awaitRest(ctx))
}
