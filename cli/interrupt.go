package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// interruptible lets a command outlive Ctrl-C for long enough to say what it leaves half done.
func interruptible(parent context.Context, member *client) (_ context.Context, stop func()) {
	ctx, release := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	keepOpen := context.AfterFunc(ctx, member.close) // a call does not otherwise end with its context
	return ctx, func() {
		keepOpen()
		release()
	}
}

// causeOf replaces an error that only followed from an interruption.
func causeOf(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
