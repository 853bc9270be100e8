package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluicedb/sluice/internal/concurrent"
)

// Watch returns a context that ends when the client goes or the server closes. The end of its input counts after a grace.
// Only a read can tell that a client has gone, so until stop returns, another
// goroutine reads and sets the input aside.
func (c *conn) Watch(grace time.Duration) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(c.server.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		if errors.Is(c.readAhead(), io.EOF) {
			concurrent.Sleep(ctx, grace)
		}
	}()
	return ctx, func() {
		cancel()
		// These fail only on a closed connection, where the read has ended anyway.
		_ = c.out.SetReadDeadline(time.Unix(1, 0))
		<-done
		_ = c.out.SetReadDeadline(time.Time{})
	}
}

// Gone reports whether the client's input has ended, with nothing before that left to read.
func (c *conn) Gone() (gone bool) {
	err := c.out.raw.Control(func(fd uintptr) {
		n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		gone = n == 0 || errors.Is(err, unix.ECONNRESET)
	})
	return gone || err != nil
}

func (c *conn) readAhead() error {
	buf := make([]byte, 4<<10)
	for len(c.early) < c.parser.Limits.CommandBytes {
		n, err := c.stream.Read(buf)
		c.early = append(c.early, buf[:n]...)
		if err != nil {
			return err
		}
		if err := c.accountEarly(); err != nil {
			return err
		}
	}
	c.log(slog.LevelWarn, "closed a client that sent too much behind a blocked command")
	c.early = nil
	return c.out.Close()
}
