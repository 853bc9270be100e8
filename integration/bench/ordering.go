package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/admin"
)

const clients = 50

// together runs so many clients for a time, and returns the calls a second. Each client's call reports how many commands it was.
func together(ctx context.Context, n int, length time.Duration, client func(context.Context) (call func() (int, error), err error)) (float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var done atomic.Int64
	var running sync.WaitGroup
	failures, began := make([]error, n), time.Now()
	for i := range n {
		running.Go(func() {
			call, err := client(ctx)
			for err == nil && time.Since(began) < length {
				var commands int
				commands, err = call()
				done.Add(int64(commands))
			}
			failures[i] = err
		})
	}
	running.Wait()
	return float64(done.Load()) / time.Since(began).Seconds(), errors.Join(failures...)
}

// exchanger returns a function that sends commands on a connection of its own, and fails unless their replies are these lines.
// An empty one stands for any but an error.
func (s *server) exchanger(ctx context.Context) (func(commands []byte, replies ...string) error, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Options().Addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	reader := bufio.NewReader(conn)
	return func(commands []byte, replies ...string) error {
		_, err := conn.Write(commands)
		for i := 0; i < len(replies) && err == nil; i++ {
			var line []byte
			line, err = reader.ReadSlice('\n')
			if err == nil && string(line[:len(line)-2]) != replies[i] && (replies[i] != "" || line[0] == '-') {
				err = fmt.Errorf("got %q, not %q", line, replies[i])
			}
		}
		return err
	}, nil
}

// pipelinedSets is the standard load, which redis-benchmark cannot follow with a WAIT.
func (b *bench) pipelinedSets(ctx context.Context, waitFor int) func(servers, note) error {
	const pipeline = 16
	template := []byte(strings.Repeat("*3\r\n$3\r\nSET\r\n$16\r\nkey:000000000000\r\n$64\r\n"+strings.Repeat("v", 64)+"\r\n", pipeline))
	each, replies := len(template)/pipeline, slices.Repeat([]string{"+OK"}, pipeline)
	if waitFor > 0 {
		template, replies = fmt.Appendf(template, "WAIT %d 0\r\n", waitFor), append(replies, fmt.Sprint(":", waitFor))
	}
	return func(s servers, note note) error {
		rate, err := together(ctx, clients, b.least, func(ctx context.Context) (func() (int, error), error) {
			exchange, err := s[0].exchanger(ctx)
			commands, lastDigit := slices.Clone(template), strings.Index(string(template), "\r\n$64")-1
			return func() (int, error) {
				for i := range pipeline {
					for key, at := rand.IntN(b.keys), i*each+lastDigit; at > i*each+lastDigit-12; key, at = key/10, at-1 {
						commands[at] = '0' + byte(key%10)
					}
				}
				return pipeline, exchange(commands, replies...)
			}, err
		})
		note("SET, a second", rate)
		return err
	}
}

// inMode gives database 0 of a cluster a mode.
func inMode(start starter, mode string) starter {
	return func(ctx context.Context) (servers, error) {
		all, err := start(ctx)
		if err == nil {
			err = all[0].Do(ctx, "SYSTEM", "CONSISTENCY", "SET", fmt.Sprintf(`{"db":0,"mode":%q}`, mode)).Err()
		}
		return all, err
	}
}

func (b *bench) ordered(ctx context.Context) error {
	three := b.sluiceOf(3, onDisk...)
	return b.contest(ctx, "Pipelined SET through one of three nodes",
		contestant{"Sluice, ordered", three, b.pipelinedSets(ctx, 0)},
		contestant{"Valkey, WAIT 2 after each pipeline", valkeyOf(3), b.pipelinedSets(ctx, 2)},
		contestant{"Sluice, local", inMode(three, admin.ModeLocal), b.pipelinedSets(ctx, 0)})
}

// deciderFirst puts the decider first, as etcdOfThree does its leader.
func deciderFirst(start starter) starter {
	return func(ctx context.Context) (servers, error) {
		all, err := start(ctx)
		for i := 0; i < len(all) && err == nil; i++ {
			var status admin.Status
			status, err = all[i].status(ctx)
			if status.Decider == status.Name {
				all[0], all[i] = all[i], all[0]
			}
		}
		return all, err
	}
}

// locker returns a client whose call takes a lock that nobody has.
type locker func(ctx context.Context, s *server) (call func() (int, error), err error)

func setNX(ctx context.Context, s *server) (func() (int, error), error) {
	exchange, err := s.exchanger(ctx)
	return func() (int, error) {
		return 1, exchange(fmt.Appendf(nil, "SET lock:%x v NX\r\n", rand.Uint64()), "+OK")
	}, err
}

func timeCalls(ctx context.Context, s *server, lock locker, calls int) (float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, err := lock(ctx, s)
	if err != nil {
		return 0, err
	}
	return medianTime(calls, func() error { _, err := call(); return err })
}

func (b *bench) decisions(ctx context.Context) error {
	run := func(lock locker) func(servers, note) error {
		return func(s servers, note note) error {
			took, err := timeCalls(ctx, s[1], lock, 1000)
			if err != nil {
				return err
			}
			note("one client, ms", took)
			rate, err := together(ctx, clients, b.least/3, func(ctx context.Context) (func() (int, error), error) { return lock(ctx, s[1]) })
			note(fmt.Sprint(clients, " clients, a second"), rate)
			return err
		}
	}
	return b.contest(ctx, "A new lock through a follower of three nodes",
		contestant{"Sluice's SET NX", deciderFirst(b.sluiceOf(3, onDisk...)), run(setNX)},
		contestant{"etcd's compare-and-swap", etcdOfThree, run(etcdLocker())})
}

func (b *bench) failover(ctx context.Context) error {
	run := func(s servers, note note) error {
		if _, err := timeCalls(ctx, s[1], setNX, 10); err != nil {
			return err
		}
		began := time.Now()
		s[0].kill()
		err := poll(ctx, func() error { return s[1].SetNX(ctx, "lock", "v", 0).Err() })
		note("ms", milliseconds(began))
		return err
	}
	return b.contest(ctx, "From killing the decider to the next decision", contestant{"Sluice", deciderFirst(b.sluiceOf(3, onDisk...)), run})
}
