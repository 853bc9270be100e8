package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"
)

// keyMemory measures what one key of b.keys members costs in memory.
func (b *bench) keyMemory(ctx context.Context) (err error) {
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
	return err
}

// slowCommands are run in turn, after the command that fills the key a. The last of each kind leaves no large key.
var slowCommands = [][]string{
	{"SADD", "SMEMBERS a", "COPY a b", "SINTERSTORE c a b", "UNLINK b c", "RENAME a b", "SET b v"},
	{"HSET", "HGETALL a", "RENAME a b", "DEL b"},
	{"ZADD", "ZRANGE a 0 -1", "ZRANGESTORE b a 0 -1", "ZREMRANGEBYRANK b 1 -1", "DEL a b"},
}

// waits measures how long other clients wait beside a command on a key of b.keys members.
func (b *bench) waits(ctx context.Context) error {
	run := func(s servers, note note) error {
		for _, commands := range slowCommands {
			if err := errors.Join(s[0].fillKey(ctx, commands[0], "a", b.keys), spread(ctx, s[0], s[1:])); err != nil {
				return err
			}
			for _, command := range commands[1:] {
				began := time.Now()
				longest, err := longestWaits(ctx, s, func() error { return errors.Join(s[0].discard(ctx, command), spread(ctx, s[0], s[1:])) })
				if err != nil {
					return err
				}
				name := commands[0] + ", then " + command
				note(name+": the wait on its node", longest[0])
				note(name+": on a peer", longest[1])
				note(name+": until the peer has it", milliseconds(began))
			}
		}
		return nil
	}
	return b.contest(ctx, fmt.Sprintf("Another client's longest wait, in ms, beside a key of %d members", b.keys),
		contestant{"Sluice", b.sluiceOf(2, onDisk...), run}, contestant{"Valkey", valkeyOf(2, "--replica-read-only", "no"), run})
}

// discard runs a command without parsing its reply, which would hold up this process's other clients.
func (s *server) discard(ctx context.Context, command string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Options().Addr)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	start := make([]byte, 200)
	_, writeErr := io.WriteString(conn, command+"\r\nQUIT\r\n")
	n, readErr := conn.Read(start)
	if err := errors.Join(writeErr, readErr); err != nil || start[0] == '-' {
		return errors.Join(fmt.Errorf("%s: %s", command, start[:n]), err)
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

// longestWaits has a client on each server write another key while work runs, and returns the slowest write on each.
func longestWaits(ctx context.Context, s servers, work func() error) ([]float64, error) {
	longest, failures := make([]float64, len(s)), make([]error, len(s))
	working, done := context.WithCancel(ctx)
	var writers sync.WaitGroup
	for i := range s {
		writers.Go(func() {
			for ; working.Err() == nil && failures[i] == nil; time.Sleep(500 * time.Microsecond) {
				began := time.Now()
				failures[i] = s[i].Set(ctx, "bystander", i, 0).Err()
				longest[i] = max(longest[i], milliseconds(began))
			}
		})
	}
	err := work()
	done()
	writers.Wait()
	return longest, errors.Join(err, errors.Join(failures...))
}

// appends compares APPEND on a long string with APPEND on a short one.
func (b *bench) appends(ctx context.Context) error {
	const calls = 2000
	part := strings.Repeat("x", 100)
	run := func(s servers, note note) error {
		pipe := s[0].Pipeline()
		s[0].Set(ctx, "long", strings.Repeat("x", 4<<20), 0)
		for i := range calls {
			pipe.Set(ctx, fmt.Sprint("short", i), part, 0)
		}
		_, err := pipe.Exec(ctx)
		next := 0
		short, shortErr := medianTime(calls, func() error { next++; return s[0].Append(ctx, fmt.Sprint("short", next-1), part).Err() })
		long, longErr := medianTime(calls, func() error { return s[0].Append(ctx, "long", part).Err() })
		note("one call at a time", long/short)
		shortRate, _, shortLoadErr := s[0].load(ctx, "-c", "10", "-P", "16", "-n", "100000", "-r", "100000000", "APPEND", "k__rand_int__", part)
		longRate, _, longLoadErr := s[0].load(ctx, "-c", "10", "-P", "16", "-n", "100000", "APPEND", "long", part)
		note("pipelined", shortRate/longRate)
		return errors.Join(err, shortErr, longErr, shortLoadErr, longLoadErr)
	}
	return b.contest(ctx, "The cost of appending 100 bytes to 4 MB, as a multiple of that on a short string",
		contestant{"Sluice", b.sluiceOf(1, onDisk...), run}, contestant{"Valkey", valkeyOf(1), run})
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
		if s.isSluice(ctx) && s.info(ctx, "checkpoints") == 0 {
			return errors.New("no checkpoint has finished")
		}
		return nil
	})
	return errors.Join(err, s.awaitIdle(ctx, 2*memorySpan))
}
