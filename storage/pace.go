package storage

import (
	"sync/atomic"
	"time"
)

// While clients are busy, a checkpoint rests between its steps. It takes the longer for it, but
// leaves them the processors, and writes a key only once however often that changes meanwhile.
const (
	restPerWork = 6
	maxBacklog  = 4 // times checkpointEvery: it stops resting once this much log has come since it began
	maxRest     = 500 * time.Millisecond

	// A node is busy once it has served so many batches of commands within a lull, until a lull passes without.
	busyBatches = 1000
	lull        = 2 * time.Second
)

// pace knows whether clients are busy. It is under DB.mu, which those who count may share.
type pace struct {
	batches      atomic.Int64 // since counting began
	began, until time.Time
}

func (p *pace) busy(now time.Time) bool {
	if p.batches.Load() >= busyBatches {
		p.until = now.Add(lull)
	}
	if p.batches.Load() >= busyBatches || now.Sub(p.began) > lull {
		p.batches.Store(0)
		p.began = now
	}
	return now.Before(p.until)
}

// restAfter is how long a checkpoint in the background pauses after a step.
func (c *checkpointer) restAfter(step time.Duration) time.Duration {
	db := c.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if !c.pace.busy(db.opts.World.Now()) || !db.cache.Roomy() || db.room.admit(0) != nil || int64(db.log.Written()-c.frozenAt) > maxBacklog*db.opts.checkpointEvery() {
		return 0
	}
	return min(restPerWork*step, maxRest)
}
