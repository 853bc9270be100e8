package client

import (
	"context"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
)

var errUnblocked = &admin.Error{Code: "UNBLOCKED", Message: "client unblocked via CLIENT UNBLOCK"}

// sleeper is a client whose command waits for a key.
type sleeper struct {
	*Client
	args [][]byte
}

// Sleep implements engine.Sleeper.
func (s sleeper) Sleep() (context.Context, func()) {
	connected, stopWatching := s.conn.Watch(0)
	ctx, unblock := context.WithCancelCause(connected)
	s.unblock.Store(&unblock)
	s.publish(s.args, true)
	s.service.blocked.Add(1)
	return ctx, func() {
		s.service.blocked.Add(-1)
		s.unblock.Store(nil)
		s.quitting = connected.Err() != nil // so the rest of its pipeline takes nothing either
		stopWatching()
	}
}

// Gone implements engine.Sleeper.
func (s sleeper) Gone() bool { return s.conn.Gone() }

func clientUnblock(c *Client, args [][]byte) error {
	var cause error
	switch {
	case len(args) > 2:
		return engine.ErrSyntax
	case len(args) == 2 && engine.Is(args[1], "ERROR"):
		cause = errUnblocked
	case len(args) == 2 && !engine.Is(args[1], "TIMEOUT"):
		return engine.Failf("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, ok := crdt.ParseInt(args[0])
	if !ok {
		return engine.ErrNotInteger
	}
	var unblocked int64
	if other := c.service.client(id); other != nil {
		if unblock := other.unblock.Swap(nil); unblock != nil {
			(*unblock)(cause)
			unblocked = 1
		}
	}
	c.out.Int(unblocked)
	return nil
}
