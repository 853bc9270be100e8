package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
)

// halfCloseGrace is how long a blocked command goes on after the end of input.
// That may be a client that has gone, or `echo ... | nc` awaiting its reply.
const halfCloseGrace = 2 * time.Second

// Watch returns a context that ends when the client goes or the server closes.
// Only a read can tell that a client has gone, so until stop returns, another
// goroutine reads and sets the input aside.
func (c *conn) Watch() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(c.server.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		if errors.Is(c.readAhead(), io.EOF) {
			concurrent.Sleep(ctx, halfCloseGrace)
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
