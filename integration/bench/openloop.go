package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// openLoop sends commands at random times with a fixed mean rate, over all the clients' connections in turn. It does not wait for
// replies, and counts a command's latency from when it was due. So a stall counts against every command that it held up.
type openLoop struct {
	rate int
	next func() string
	// over is asked beside the load, so that the time that it takes holds nothing up.
	over func(context.Context, progress) (bool, error)
}

// timing has the milliseconds of each command: from when it was due until its reply, and until it was sent.
type timing struct{ latencies, delays samples }

// lane is one connection of an openLoop.
type lane struct {
	conn      net.Conn
	due       chan time.Time // of each command that has yet to be answered
	latencies samples
}

const (
	// maxUnanswered bounds a lane's commands. The sender then waits, and that counts as latency too.
	maxUnanswered = 4096
	askOverEvery  = 250 * time.Millisecond
)

func (l openLoop) run(ctx context.Context, addr string) (t timing, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	lanes := make([]*lane, clients)
	for i := range lanes {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return t, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		lanes[i] = &lane{conn: conn, due: make(chan time.Time, maxUnanswered)}
	}
	var beside sync.WaitGroup
	for _, lane := range lanes {
		beside.Go(func() { lane.receive(fail) })
	}
	sending, stop := context.WithCancel(ctx)
	defer stop()
	var sent atomic.Int64
	beside.Go(func() {
		defer stop()
		for began, over := time.Now(), false; !over && sending.Err() == nil; {
			time.Sleep(askOverEvery)
			var err error
			over, err = l.over(ctx, progress{int(sent.Load()), time.Since(began)})
			if err != nil {
				fail(err)
			}
		}
	})
	t.delays = l.send(sending, lanes, &sent, fail)
	overdue := time.AfterFunc(patience, func() { fail(errors.New("some replies never came")) })
	defer overdue.Stop()
	beside.Wait()
	for _, lane := range lanes {
		t.latencies = append(t.latencies, lane.latencies...)
	}
	return t, context.Cause(ctx)
}

// send goes on until ctx ends, and returns how late each command was sent.
func (l openLoop) send(ctx context.Context, lanes []*lane, sent *atomic.Int64, fail func(error)) (delays samples) {
	var command []byte
	gaps, due := rand.New(rand.NewPCG(2, 2)), time.Now()
	for ctx.Err() == nil || len(delays) == 0 {
		command = appendRequest(command[:0], l.next())
		due = due.Add(time.Duration(gaps.ExpFloat64() * float64(time.Second) / float64(l.rate)))
		sleepUntil(due)
		lane := lanes[int(sent.Add(1))%len(lanes)]
		lane.due <- due
		delays = append(delays, milliseconds(due))
		if _, err := lane.conn.Write(command); err != nil {
			fail(err)
		}
	}
	for _, lane := range lanes {
		close(lane.due)
	}
	return delays
}

// sleepUntil sleeps in the kernel, since Go's timers can be a millisecond late, which is many times a reply's latency.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		timeout := unix.NsecToTimeval(left.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // after a signal, the loop sleeps again
	}
}

// receive goes on after a failure, which closes the connection, so that the sender never waits for it in vain.
func (l *lane) receive(fail func(error)) {
	replies := bufio.NewReaderSize(l.conn, 32<<10)
	for due := range l.due {
		if err := skipReply(replies); err != nil {
			fail(err)
		}
		l.latencies = append(l.latencies, milliseconds(due))
	}
}

// skipReply reads one reply of RESP2. It fails for an error, and for a reply that found nothing.
func skipReply(r *bufio.Reader) error {
	line, err := r.ReadSlice('\n')
	if err != nil || line[0] == '+' || line[0] == ':' {
		return err
	}
	size, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
	switch {
	case err == nil && line[0] == '$' && size >= 0:
		_, err = r.Discard(size + len("\r\n"))
	case err == nil && line[0] == '*' && size > 0:
		for i := 0; i < size && err == nil; i++ {
			err = skipReply(r)
		}
	default:
		err = fmt.Errorf("the server answered %q", line)
	}
	return err
}
