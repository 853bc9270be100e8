// Package sim runs the real crdt, storage, replication and raftfsm code of a whole
// cluster in one goroutine, on a clock, network and disks that a seed controls,
// and checks all that the nodes show against an oracle. It may import those
// packages, internal and integration/internal.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	// settleWithin is how long a healed cluster may take to converge.
	settleWithin = time.Minute
	// A transfer of a key with thousands of entries, in the smallest steps, takes longer. So that
	// time counts from the last chunk that is sent or applied within longestTransfer of the last fault.
	longestTransfer = 5 * time.Minute
)

// Check names a promise that a run can find broken.
type Check string

// The checks.
const (
	Value       Check = "value"       // a key differs from the oracle's
	Listing     Check = "listing"     // SCAN or a key count differs from the oracle's
	Causality   Check = "causality"   // a node has a write without one that it followed
	Atomicity   Check = "atomicity"   // a node has part of a transaction
	Sweep       Check = "sweep"       // the sweep did not wait for the members, or left something
	Durability  Check = "durability"  // a node has lost what it promised to keep
	Flush       Check = "flush"       // a node has flushed data, or is in the wrong epoch
	Convergence Check = "convergence" // healed nodes do not come to agree
	Recovery    Check = "recovery"    // a node cannot start from what a fault left
	Health      Check = "health"      // a call failed or an error was logged, with no fault to explain it
	Panic       Check = "panic"
)

// Violation is the first broken promise of a run.
type Violation struct {
	Check  Check
	Detail string
}

func (v *Violation) Error() string { return string(v.Check) + ": " + v.Detail }

// run is one simulated cluster.
type run struct {
	order    oracle.Order
	elements int // of lists, so far
	random   *rand.Rand
	plan     plan
	trace    io.Writer // may be nil
	tally    Tally
	failed   *Violation

	elapsed time.Duration
	nodes   []*node
	stores  []*storage.Store // of every process so far
	control control
	images

	transfers     map[uint64]crdt.Vector // the sender's vector in each transfer sent, by id
	transferMoved time.Duration          // when a chunk of one was last sent or applied

	history  oracle.History
	writes   []write   // by their numbers in history
	removals []removal // see losses
}

// Run simulates one seed, and describes each step to trace unless that is nil.
func Run(seed uint64, trace io.Writer) (tally Tally, failed *Violation) {
	r := &run{random: rand.New(rand.NewPCG(seed, 0)), trace: trace, transfers: map[uint64]crdt.Vector{}}
	defer func() {
		if cause := recover(); cause != nil {
			r.fail(Panic, "%v\n%s", cause, debug.Stack())
		}
		tally, failed = r.tally, r.failed
		if r.failed == nil {
			r.closeStores()
		}
	}()
	r.images = images{beginnings: map[uint64]raftfsm.Beginning{}, made: map[string]oracle.Writes{}}
	r.plan = r.newPlan()
	r.found()
	for range r.plan.rounds {
		r.round(true)
	}
	r.settle()
	r.finish()
	return r.tally, r.failed
}

// closeStores follows a run. The Store of a process that was killed in a checkpoint has a coroutine, which would keep all the run in memory.
func (r *run) closeStores() {
	r.trace = nil
	for _, n := range r.nodes {
		if n.disk != nil {
			n.disk.HaltAfter(0)
		}
	}
	for _, store := range r.stores {
		_ = store.Close() // its disk has halted
	}
}

// round moves the clock, and gives each node a turn.
func (r *run) round(busy bool) {
	if r.failed != nil {
		return
	}
	r.elapsed += r.duration(r.plan.pace)
	if busy && r.chance(r.plan.faultRate) {
		r.injectFault()
	}
	for _, n := range r.nodes {
		n.turn(busy)
	}
}

// settle ends all faults and waits for the nodes to agree, with no write to prompt them.
func (r *run) settle() {
	if r.failed != nil {
		return
	}
	r.logf("every fault ends")
	r.plan.calm()
	for _, n := range r.nodes {
		n.heal()
	}
	for healed := r.elapsed; r.failed == nil; r.round(false) {
		i := slices.IndexFunc(r.nodes, func(n *node) bool { return !n.agrees(r.nodes[0]) })
		if i < 0 {
			return
		}
		if r.elapsed > max(healed, min(r.transferMoved, healed+longestTransfer))+settleWithin {
			r.fail(Convergence, "%s after the last fault, %s, and %s", r.elapsed-healed, r.nodes[0].describe(), r.nodes[i].describe())
		}
	}
}

// finish checks every key everywhere, and once more as read back from a disk. Then it empties the cluster.
func (r *run) finish() {
	for _, n := range r.nodes {
		if n.up() {
			n.tidy()
		}
		n.audit()
	}
	r.compareReplicas()
	if n := pick(r, r.nodes); r.failed == nil && n.disk != nil && n.sync() {
		n.stop(powerLoss)
		n.restart()
		n.audit()
	}
	r.empty()
	for _, n := range r.nodes {
		if r.failed == nil {
			n.closeSenders()
		}
		if n.disk != nil {
			r.tally[trims] += n.disk.Usage.Trims
			r.tally[cacheMisses] += n.disk.Usage.RowReads
			n.logf("wrote bytes with checksum %08x", n.disk.Usage.Checksum)
		}
	}
}

func (r *run) fail(check Check, format string, args ...any) {
	if r.failed == nil {
		r.failed = &Violation{check, fmt.Sprintf(format, args...)}
		r.logf("VIOLATION %v", r.failed)
	}
}

func (r *run) logf(format string, args ...any) {
	if r.trace != nil {
		_, _ = fmt.Fprintf(r.trace, "%8.3f %s\n", r.elapsed.Seconds(), fmt.Sprintf(format, args...)) // a trace is only an aid
	}
}

// now is the monotonic clock, which is all that replication reads.
func (r *run) now() time.Time { return time.Unix(1_800_000_000, 0).Add(r.elapsed) }

func (r *run) chance(p float64) bool { return r.random.Float64() < p }

func (r *run) duration(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit) + 1))
}

func pick[T any](r *run, from []T) T { return from[r.random.IntN(len(from))] }

func oneOf[T any](r *run, from ...T) T { return pick(r, from) }
