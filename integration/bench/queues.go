package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

// againstValkey runs one node of each.
func (b *bench) againstValkey(ctx context.Context, title string, run func(servers, note) error) error {
	return b.contest(ctx, title, contestant{"Sluice", b.sluiceOf(1, onDisk...), run}, contestant{"Valkey", valkeyOf(1), run})
}

// sequences fails if the list runs out, since popping nothing is faster.
func (b *bench) sequences(ctx context.Context) error {
	first := stints(ctx, b.writes("LPUSH", "-t lpush"), b.brief("RPOP straight after", "-t rpop", 16))
	then := stints(ctx, b.brief("RPOP", "-t rpop", 16))
	return errors.Join(
		b.againstValkey(ctx, "A list", func(s servers, note note) error {
			err := errors.Join(first(s, note), s[0].awaitRest(ctx), then(s, note))
			if err == nil && s[0].LLen(ctx, "mylist").Val() == 0 {
				err = errors.New("the pops have emptied the list; raise -time and -peer-time, or lower -brief")
			}
			return err
		}),
		b.againstValkey(ctx, "A stream", stints(ctx, b.writes("XADD", "XADD stream * field "+strings.Repeat("v", 64)))))
}

// publish counts the time until every subscriber has every message.
func (b *bench) publish(ctx context.Context) error {
	const subscribers = 10
	text := strings.Repeat("v", 64)
	size := int64(len("*3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$64\r\n" + text + "\r\n"))
	return b.againstValkey(ctx, fmt.Sprintf("PUBLISH to %d subscribers", subscribers), func(s servers, note note) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var reading sync.WaitGroup
		failures, messages := make([]error, subscribers+1), b.keys/800*800 // redis-benchmark sends whole pipelines
		for i := range subscribers {
			conn, err := s[0].subscribe(ctx, "c")
			if err != nil {
				return err
			}
			reading.Go(func() { failures[i] = discard(conn, size*int64(messages)) })
		}
		began := time.Now()
		_, _, failures[subscribers] = s[0].load(ctx, "-c", "50", "-P", "16", "-n", strconv.Itoa(messages), "PUBLISH", "c", text)
		reading.Wait()
		note("PUBLISH, a second", float64(messages)/time.Since(began).Seconds())
		return errors.Join(failures...)
	})
}

func (s *server) subscribe(ctx context.Context, channel string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Options().Addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "SUBSCRIBE %s\r\n", channel)
	confirmation := fmt.Sprintf("*3\r\n$9\r\nsubscribe\r\n$%d\r\n%s\r\n:1\r\n", len(channel), channel)
	return conn, errors.Join(err, discard(conn, int64(len(confirmation))))
}

// discard reads in larger pieces than io.Discard would, so that the subscribers are not what is measured.
func discard(r io.Reader, size int64) error {
	read, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(r, size), make([]byte, 256<<10))
	if err == nil && read < size {
		return io.ErrUnexpectedEOF
	}
	return err
}

const rateLimiter = `local hits = redis.call('INCR', KEYS[1])
if hits == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return {hits, redis.call('PTTL', KEYS[1])}`

func (b *bench) scripts(ctx context.Context) error {
	return b.againstValkey(ctx, "A rate limiter's script", func(s servers, note note) error {
		digest, err := s[0].ScriptLoad(ctx, rateLimiter).Result()
		if err != nil {
			return err
		}
		call := "EVALSHA " + digest + " 1 hits:__rand_int__ 600000"
		return stints(ctx, b.writes("EVALSHA", call), b.brief("EVALSHA, no pipeline", call, 1))(s, note)
	})
}

func (b *bench) bullMQ(ctx context.Context) error {
	return b.againstValkey(ctx, "BullMQ, with 50 jobs at a time", func(s servers, note note) error {
		out, err := exec.CommandContext(ctx, "node", "integration/apps/_node/bullmq.js", "bench", "redis://"+s[0].Options().Addr, strconv.Itoa(b.keys/25)).CombinedOutput()
		var added, run float64
		if _, scanErr := fmt.Sscan(string(out), &added, &run); err != nil || scanErr != nil {
			return fmt.Errorf("it needs Node.js and 'npm ci --prefix integration/apps/_node': %w\n%s", errors.Join(err, scanErr), out)
		}
		note("jobs added, a second", added)
		note("jobs run, a second", run)
		return nil
	})
}

// wakeUp pushes on one follower, for a waiter on the other.
func (b *bench) wakeUp(ctx context.Context) error {
	const rounds, idle = 500, 2 * time.Millisecond
	timeRounds := func(note note, before, timed func() error) error {
		var times samples
		for range rounds {
			err := before()
			time.Sleep(idle)
			began := time.Now()
			if err := errors.Join(err, timed()); err != nil {
				return err
			}
			times = append(times, milliseconds(began))
		}
		note("ms", times.median())
		return nil
	}
	wake := func(s servers, note note) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		pusher, pusherErr := s[1].exchanger(ctx)
		waiter, err := s[2].exchanger(ctx)
		if err := errors.Join(pusherErr, err); err != nil {
			return err
		}
		pushed := []string(nil)
		return timeRounds(note, func() error {
			defer func() { pushed = []string{":1"} }()
			return errors.Join(pusher(nil, pushed...), waiter([]byte("BLPOP q 0\r\n")))
		}, func() error {
			return errors.Join(pusher([]byte("RPUSH q v\r\n")), waiter(nil, "*2", "$1", "q", "$1", "v"))
		})
	}
	put := func(s servers, note note) error {
		call := etcdPutter(ctx, s[1])
		return timeRounds(note, func() error { return nil }, call)
	}
	return b.contest(ctx, "Three idle nodes, through followers",
		contestant{"Sluice, from a push until a waiter on another node has it", deciderFirst(b.sluiceOf(3, onDisk...)), wake},
		contestant{"etcd's put", etcdOfThree, put})
}

// longQueue passes ten times b.keys elements through a queue that always holds a thousand.
func (b *bench) longQueue(ctx context.Context) error {
	const backlog, pipeline = 1000, 16
	value := strings.Repeat("v", 64)
	commands := []byte(strings.Repeat("LPUSH queue "+value+"\r\nRPOP queue\r\n", pipeline/2))
	return b.againstValkey(ctx, fmt.Sprintf("A queue, over %d pushes and pops", 10*b.keys), func(s servers, note note) error {
		err := s[0].LPush(ctx, "queue", strings.Fields(strings.Repeat(value+" ", backlog))).Err()
		for tenth := 1; tenth <= 10 && err == nil; tenth++ {
			began := time.Now()
			err = s[0].repeat(ctx, commands, 3*pipeline/2, b.keys/(pipeline/2))
			if when := map[int]string{1: "the first tenth", 10: "the last"}[tenth]; when != "" {
				note(when+", pairs a second", float64(b.keys)/time.Since(began).Seconds())
				err = errors.Join(err, s[0].awaitCheckpoint(ctx), s[0].awaitIdle(ctx, memorySpan))
				note(when+", memory, MB", s[0].memory())
				note(when+", disk, MB", s[0].disk())
			}
		}
		return err
	})
}

// repeat has all the clients together send some commands so many times. Their replies have so many lines.
func (s *server) repeat(ctx context.Context, commands []byte, lines, times int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	failures, replies := make([]error, clients), make([]string, lines)
	for i := range clients {
		running.Go(func() {
			exchange, err := s.exchanger(ctx)
			for n := 0; n < times/clients && err == nil; n++ {
				err = exchange(commands, replies...)
			}
			failures[i] = err
		})
	}
	running.Wait()
	return errors.Join(failures...)
}
