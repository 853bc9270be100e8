package main

import (
	"context"
	"errors"
	"time"
)

// length decides when the runs of one load end. All the contestants that get the load share it.
type length struct {
	least time.Duration
	// cycle makes Sluice go on until it has just finished a checkpoint, so that it bears the whole cost of one.
	// A peer that follows is then sent as much, but for no longer than that took, or than peerMost.
	cycle    bool
	peerMost time.Duration
	ofSluice progress // its last run, or zero
}

// progress is how much of a load has been sent.
type progress struct {
	requests int
	elapsed  time.Duration
}

// untilCheckpoint is the length of a load of writes.
func (b *bench) untilCheckpoint() *length {
	return &length{least: b.least, cycle: true, peerMost: b.peerMost}
}

// turn is one contestant's run of a load.
type turn struct {
	*length
	// checkpoints returns how many the server has finished. It is nil for a peer.
	checkpoints func(context.Context) float64
	finished    float64 // at the last look
}

func (l *length) begin(ctx context.Context, s *server) *turn {
	t := &turn{length: l}
	if s.isSluice(ctx) {
		t.checkpoints = func(ctx context.Context) float64 { return s.info(ctx, "checkpoints") }
		t.finished = t.checkpoints(ctx)
	}
	return t
}

func (t *turn) followsSluice() bool { return t.checkpoints == nil && t.ofSluice.requests > 0 }

// over reports whether the run ends here.
func (t *turn) over(ctx context.Context, sent progress) (bool, error) {
	switch {
	case t.followsSluice():
		return sent.requests >= t.ofSluice.requests || sent.elapsed >= min(t.ofSluice.elapsed, t.peerMost), nil
	case t.checkpoints == nil || !t.cycle:
		return sent.elapsed >= t.least, nil
	case sent.elapsed > t.least+patience:
		return true, errors.New("no checkpoint has finished")
	}
	before := t.finished
	t.finished = t.checkpoints(ctx)
	if sent.elapsed < t.least || t.finished == before {
		return false, nil
	}
	t.ofSluice = sent
	return true, nil
}

// left returns how long a run that is not over is likely to go on at its rate so far.
func (t *turn) left(sent progress) time.Duration {
	switch {
	case t.followsSluice():
		whole := time.Duration(float64(sent.elapsed) * float64(t.ofSluice.requests) / float64(sent.requests))
		return min(whole, t.ofSluice.elapsed, t.peerMost) - sent.elapsed
	case t.checkpoints != nil && t.cycle: // the end of a checkpoint cannot be foreseen
		return t.least
	}
	return t.least - sent.elapsed
}
