package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/health"
)

const (
	// A slower --heartbeat-time spaces out anti-entropy, but not the pings.
	maxHeartbeat = time.Second
	firstPause   = 10 * time.Millisecond
	lastPause    = 250 * time.Millisecond
)

// backoff spaces out the attempts at something that is expected soon. The zero
// backoff is at its shortest.
type backoff struct{ pause time.Duration }

func (b *backoff) next() time.Duration {
	b.pause = min(max(b.pause*3/2, firstPause), lastPause)
	return b.pause
}

// wait returns false if ctx ends first.
func (b *backoff) wait(ctx context.Context) bool { return concurrent.Sleep(ctx, b.next()) }

// run does a round on every heartbeat, and sooner while a change is under way.
func (c *Cluster) run(ctx context.Context) {
	var hurry backoff
	watch := watcher{log: c.log}
	for ctx.Err() == nil {
		pause := c.heartbeat
		if c.round(ctx, &watch) {
			pause = hurry.next()
		} else {
			hurry = backoff{}
		}
		var elected <-chan bool
		if raft := c.raft.Load(); raft != nil {
			elected = raft.Elected()
		}
		select {
		case <-ctx.Done():
		case <-c.wake:
		case <-elected:
		case <-time.After(pause):
		}
	}
}

// round returns true if there is more to do soon.
func (c *Cluster) round(ctx context.Context, watch *watcher) bool {
	if err := c.life.step(ctx); err != nil {
		c.notices.raise("cluster change", health.ControlFailing{Task: health.ChangeClusters, Cause: err.Error()})
	}
	now := c.ledger.now.Load()
	if now.halt != nil {
		return false
	}
	if !now.joined() {
		return c.joiner.try(ctx)
	}
	c.ledger.settle()
	if err := c.ledger.sync(); err != nil {
		c.notices.raise("state file", c.life.folder.failing(health.SaveState, err))
	}

	var seeding sync.WaitGroup
	if !now.removed() {
		seeding.Go(func() { c.life.seeds.visit(ctx, watch.up) })
	}
	reports := c.peers.survey(ctx)
	busy := c.steward.reconcile(ctx, now.State.Revision, reports)
	seeding.Wait()
	if ctx.Err() == nil {
		watch.note(reports)
		c.gate.review(ctx, reports)
	}
	if _, led := reports.leader(); led {
		c.life.confirm()
	}
	return busy
}
