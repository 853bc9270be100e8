// Package nemesis owns the faults and their order. It may import check,
// cluster, history and network, and of the product node/admin.
package nemesis

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// Nemesis is one kind of fault, with the steps that undo it.
type Nemesis struct {
	Name    string
	Flushes bool
	Needs   Reach
	run     func(*stage)
}

// Reach is how much the rig can do to the nodes. Each includes those before it.
type Reach int

// The reaches.
const (
	Machines  Reach = iota // it can signal, stop, start and wipe them, as in a lab
	Processes              // it also chooses their flags, and they share its files
	Patched                // it can also set their clocks, and fail their disks
)

// All returns every nemesis.
func All() []Nemesis {
	return []Nemesis{
		{Name: "partition", run: holding(split)},
		{Name: "bridge", run: holding(bridge)},
		{Name: "ring", run: holding(ring)},
		{Name: "one-way", run: holding(oneWay)},
		{Name: "loss", run: holding(loss)},
		{Name: "kill", run: kill},
		{Name: "pause", run: pause},
		{Name: "decider", run: deciderLoss},
		{Name: "wipe", run: wipe},
		{Name: history.Skew, run: skew, Needs: Patched},
		{Name: "power-loss", run: powerLoss, Needs: Patched},
		{Name: "failing-disk", run: failingDisk, Needs: Patched},
		{Name: "memory-only", run: memoryOnly, Needs: Processes},
		{Name: "membership", run: membership, Needs: Processes},
		{Name: "forget", run: forget},
		{Name: "mixed", run: mixed},
		{Name: "standby", run: standbyLoss, Needs: Processes},
		{Name: "reset-streams", run: resetStreams},
		{Name: "flush", run: flushing(racingFlushes), Flushes: true},
		{Name: "flush-force", run: flushing(forcedFlush), Flushes: true},
		{Name: "flush-cut", run: flushing(cutFlush), Flushes: true},
		{Name: "flush-leader", run: flushing(leaderLoss), Flushes: true},
		{Name: "unflush", run: flushing(unflushes), Flushes: true},
		{Name: "fixture", run: flushing(fixtureLoad), Flushes: true},
		{Name: "restore", run: flushing(restores), Flushes: true, Needs: Processes},
	}
}

// Schedule is the faults of one run.
type Schedule struct {
	Cluster  *cluster.Cluster
	Recorder *history.Recorder
	Nemeses  []Nemesis
	Seed     uint64
	SownIn   uint64 // the epoch that Sow has filled
	Duration time.Duration
	Settled  func(history.Fault) // called after each turn
}

// Run gives the nemeses turns until Duration is over and each has had one, so
// that a slow machine covers no less. It reports whether the cluster came through.
func (sc *Schedule) Run(ctx context.Context) (recovered bool, err error) {
	random := rand.New(rand.NewPCG(sc.Seed, 0))
	typical := min(max(sc.Duration/time.Duration(3*len(sc.Nemeses)), 1500*time.Millisecond), 5*time.Second)
	recovered, err = sc.turn(ctx, random, Nemesis{Name: "calm", run: func(s *stage) { s.hold(time.Second) }}, 0)
	for round := 0; round == 0 || sc.Recorder.Now() < sc.Duration; round++ {
		for _, n := range sc.round(random, round) {
			if !recovered || round > 0 && sc.Recorder.Now() >= sc.Duration {
				return recovered, err
			}
			recovered, err = sc.turn(ctx, random, n, typical/2+time.Duration(random.Int64N(int64(typical))))
		}
	}
	return recovered, err
}

// round leaves flushes out of two rounds in three, so that data gets to grow old.
func (sc *Schedule) round(random *rand.Rand, number int) []Nemesis {
	keeping := slices.DeleteFunc(slices.Clone(sc.Nemeses), func(n Nemesis) bool { return n.Flushes })
	if number%3 == 0 || len(keeping) == 0 {
		return shuffled(random, sc.Nemeses)
	}
	return shuffled(random, keeping)
}

// Settle brings a cluster with no faults to rest, and reports whether it got there.
func (sc *Schedule) Settle(ctx context.Context) (bool, error) {
	return sc.turn(ctx, rand.New(rand.NewPCG(sc.Seed, 1)), Nemesis{Name: "calm", run: func(*stage) {}}, 0)
}

func (sc *Schedule) turn(ctx context.Context, seeds *rand.Rand, n Nemesis, length time.Duration) (recovered bool, err error) {
	random := rand.New(rand.NewPCG(seeds.Uint64(), 0))
	s := &stage{Schedule: sc, ctx: ctx, random: random, length: length, cast: shuffled(random, history.All()), out: map[history.Node]history.Event{}}
	start := sc.Recorder.Now()
	n.run(s)
	s.settle()
	fault := history.Fault{Span: sc.Recorder.Since(start), Nemesis: n.Name, Steps: s.steps}
	sc.Recorder.Edit(func(h *history.History) { h.Faults = append(h.Faults, fault) })
	if s.live() {
		sc.Settled(fault)
		return true, nil
	}
	if errors.Is(s.err, errStuck) || s.crashed() { // a verdict on the product, not a failure of the rig
		return false, nil
	}
	return false, errors.Join(s.err, ctx.Err())
}

func shuffled[T Nemesis | history.Node](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
