package storage

import (
	"sync/atomic"
	"time"
)

// While clients are busy, a checkpoint rests between its steps, which leaves them the processors. But a restart replays all the log
// since the last checkpoint began. So the rests shrink as the log grows, and end when there is enough of it for the next checkpoint.
const (
	restPerWork = 6 // at first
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
	if !c.pace.busy(db.opts.World.Now()) || !db.cache.Roomy() || db.room.admit(0) != nil {
		return 0
	}
	left := 1 - float64(db.log.Written()-c.frozenAt)/float64(db.opts.checkpointEvery())
	return min(time.Duration(max(left, 0)*float64(restPerWork*step)), maxRest)
}
