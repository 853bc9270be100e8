// Package ordering simulates how a cluster decides commands and waits for its site. It runs the real decision,
// replication, storage and raftfsm code in one goroutine, under a model of Raft, on a clock, network and
// disks that a seed controls. It may import those packages, crdt and integration/internal.
package ordering

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sluicedb/sluice/decision"
)

const (
	rounds   = 500
	patience = time.Second
	// settleWithin is how long a majority may take to decide again, and a healed cluster to converge.
	settleWithin = time.Minute
)

// Tally counts what runs have exercised, by name.
type Tally map[string]int

// Events is what a few hundred runs must reach.
var Events = []string{
	"decided", "refused", "unknown", "reads", "pops", "lost watches", "terms", "deposed batches", "commits taken for failures",
	"jumps", "secured writes", "narrowed batches", "flushes", "kills", "power losses", "site waits", "late peers", "recounts",
	"kept reservations", "held writes", "calls that were run again",
}

// run is one simulated cluster.
type run struct {
	random  *rand.Rand
	trace   io.Writer // may be nil
	tally   Tally
	failure string

	elapsed time.Duration
	pace    time.Duration // the longest round
	// Chances in each round, for a node to call and for a fault to strike; and for a message to be lost.
	callRate, faultRate, lossRate float64
	latency                       time.Duration
	lead                          int // see decision.Lead

	nodes   []*node
	raft    raft
	history history
	network network
}

// Run simulates one seed, and describes each step to trace unless that is nil. failure is the first broken promise.
func Run(seed uint64, trace io.Writer) (tally Tally, failure string) {
	r := &run{random: rand.New(rand.NewPCG(seed, 0)), trace: trace, tally: Tally{}, history: history{writes: map[*process][]plainWrite{}}}
	defer func() {
		if cause := recover(); cause != nil {
			r.fail("panic: %v\n%s", cause, debug.Stack())
		}
		tally, failure = r.tally, r.failure
	}()
	r.pace = oneOf(r, 5*time.Millisecond, 20*time.Millisecond, 60*time.Millisecond)
	r.callRate, r.faultRate, r.lossRate = oneOf(r, 0.05, 0.3), oneOf(r, 0.005, 0.03, 0.1), oneOf(r, 0, 0, 0.05)
	r.latency, r.lead = oneOf(r, 0, r.pace, 3*r.pace), oneOf(r, 0, 600, decision.Lead)
	r.found(oneOf(r, 3, 3, 5), oneOf(r, 1, 1, 3))
	for range rounds {
		r.round(true)
	}
	r.outliveTheDecider()
	r.heal()
	r.await("a healed cluster does not decide", r.decides)
	r.await("a healed cluster does not converge", r.converged)
	r.history.checkEnd(r)
	return r.tally, r.failure
}

func (r *run) round(busy bool) {
	if r.failure != "" {
		return
	}
	r.elapsed += r.duration(r.pace)
	if busy && r.chance(r.faultRate) {
		r.injectFault()
	}
	r.raft.turn(r)
	r.network.deliver(r)
	for _, n := range r.nodes {
		n.turn(busy)
	}
}

func (r *run) injectFault() {
	victim, until := oneOf(r, r.nodes...), r.elapsed+r.duration(60*r.pace)
	if r.raft.leader != nil && r.chance(0.5) {
		victim = r.raft.leader
	}
	switch r.random.IntN(8) {
	case 0:
		victim.stop(false, until)
	case 1:
		victim.stop(true, until)
	case 2:
		r.logf("%s is cut off until %.3f", victim.id, until.Seconds())
		victim.cutUntil = until
	case 3:
		r.logf("%s pauses until %.3f", victim.id, until.Seconds())
		victim.pausedUntil = until
	case 4:
		r.logf("%s sends no frames until %.3f", victim.id, until.Seconds())
		victim.mutedUntil = until
	case 5:
		r.network.breakLink(r, oneOf(r, r.nodes...))
	case 6:
		r.raft.elect(r)
	case 7:
		if r.chance(0.3) {
			r.raft.flush(r)
		}
	}
}

// outliveTheDecider takes the leader away with whatever only it has, and mends the others. They must go on without it.
func (r *run) outliveTheDecider() {
	gone := r.raft.leader
	r.heal()
	if gone != nil {
		gone.stop(false, r.elapsed+2*settleWithin)
		r.await("a majority does not decide without the last decider", r.decides)
	}
}

func (r *run) heal() {
	r.logf("every fault ends")
	r.lossRate = 0
	for _, n := range r.nodes {
		n.downUntil, n.cutUntil, n.pausedUntil, n.mutedUntil = 0, 0, 0, 0
	}
}

func (r *run) await(complaint string, done func(since time.Duration) bool) {
	for since := r.elapsed; r.failure == "" && !done(since); r.round(false) {
		if r.elapsed > since+settleWithin {
			r.fail("liveness: %s; %s", complaint, r.describe())
		}
	}
}

// decides keeps a call going on each node, and reports whether each has had one decided that it began after a time.
func (r *run) decides(since time.Duration) bool {
	all := true
	for _, n := range r.nodes {
		if n.up() && n.decidedAt <= since && len(n.calls) == 0 {
			n.call(pop)
		}
		all = all && (n.downUntil > r.elapsed || n.up() && n.decidedAt > since)
	}
	return all
}

func (r *run) converged(time.Duration) bool {
	return !slices.ContainsFunc(r.nodes, func(n *node) bool {
		return !n.up() || len(n.calls)+len(n.waits) > 0 || n.applied < len(r.raft.log) || !n.docket.Empty() ||
			len(n.replica.Rounds.Skipped()) > 0 || !slices.Equal(n.db().Vector(), r.nodes[0].db().Vector())
	}) && len(r.raft.proposals) == 0
}

func (r *run) fail(format string, args ...any) {
	if r.failure == "" {
		r.failure = fmt.Sprintf(format, args...)
		r.logf("VIOLATION %s", r.failure)
	}
}

func (r *run) check(err error) {
	if err != nil {
		r.fail("health: %v", err)
	}
}

func (r *run) logf(format string, args ...any) {
	if r.trace != nil {
		_, _ = fmt.Fprintf(r.trace, "%8.3f %s\n", r.elapsed.Seconds(), fmt.Sprintf(format, args...)) // a trace is only an aid
	}
}

func (r *run) now() time.Time { return time.Unix(1_800_000_000, 0).Add(r.elapsed) }

func (r *run) chance(p float64) bool { return r.random.Float64() < p }

func (r *run) duration(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit) + 1))
}

func (r *run) node(id string) *node {
	return r.nodes[slices.IndexFunc(r.nodes, func(n *node) bool { return n.id == id })]
}

func oneOf[T any](r *run, from ...T) T { return from[r.random.IntN(len(from))] }

// describe says how far each node has come.
func (r *run) describe() (text string) {
	for _, n := range r.nodes {
		if n.up() {
			text += fmt.Sprintf("\n%s is at entry %d and %x (merging: %t)", n.id, n.applied, n.db().Frontier(), n.db().Merging())
		}
	}
	return text
}
