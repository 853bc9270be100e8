package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/web"
)

// The kinds of reset.
const (
	resetFlush   = "flush"
	resetUnflush = "unflush"
	resetFlushDB = "flushdb"
	resetForget  = "forget"
	resetStreams = "reset-streams"
)

// resets counts how the resets that were asked of this node ended.
type resets struct {
	mu    sync.Mutex
	ended map[web.Reset]int64
	// forgets holds the latest, oldest first. A forget concerns one node and needs no quorum, so the history lacks it.
	forgets []admin.Event
}

// newResets starts each count at zero, or a monitor would miss the first rise.
func newResets() *resets {
	r := &resets{ended: map[web.Reset]int64{}}
	for _, kind := range []string{resetFlush, resetUnflush, resetFlushDB, resetForget, resetStreams} {
		for _, outcome := range []string{"done", "unconfirmed", "refused"} {
			r.ended[web.Reset{Kind: kind, Outcome: outcome}] = 0
		}
	}
	return r
}

// count returns err.
func (r *resets) count(kind string, err error) error {
	outcome := "refused"
	if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Code == admin.Unconfirmed {
		outcome = "unconfirmed"
	} else if err == nil {
		outcome = "done"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended[web.Reset{Kind: kind, Outcome: outcome}]++
	return err
}

// counting returns an operation that counts how each run of another one ends.
func (r *resets) counting(kind string, run engine.Operation) engine.Operation {
	return func(ctx context.Context, by admin.Caller, body []byte) ([]byte, error) {
		reply, err := run(ctx, by, body)
		return reply, r.count(kind, err)
	}
}

func (r *resets) noteForget(event admin.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgets = append(r.forgets[max(0, len(r.forgets)-recentResets+1):], event)
}

func (r *resets) latestForgets() []admin.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.forgets)
}

func (r *resets) counts() map[web.Reset]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.ended)
}
