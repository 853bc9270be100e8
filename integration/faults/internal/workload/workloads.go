// Package workload owns the clients of a fault test, and pairs each kind with
// its checker. It may import check, cluster and history, and of the product node/admin.
package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/check"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

const (
	keyLife        = 2 * time.Second // all nodes write one key for this long, then the next
	signedCounters = "pncount/"
)

// Workload is one kind of client. Each node gets one of each.
type Workload struct {
	Name    string
	Checker check.Checker
	witness bool          // it has plain reads and writes, of keys that last until a flush
	pace    time.Duration // mean time between steps
	step    func(*worker) // nil if it needs no client
}

// Copies is the workload that keeps a backup and a standby of what the others write.
const Copies = "copies"

// All returns every workload.
func All() []Workload {
	return []Workload{
		{"counter", check.Counters, true, 25 * time.Millisecond, counterStep},
		{"set", check.Sets, true, 60 * time.Millisecond, setStep},
		{"causal", check.Causal, true, 100 * time.Millisecond, causalStep},
		{"transaction", check.Transactions, true, 100 * time.Millisecond, transactionStep},
		{"expiry", check.Expiry, false, 100 * time.Millisecond, expiryStep},
		{"lock", check.Locks, false, 100 * time.Millisecond, lockStep},
		{"queue", check.Queues, false, 100 * time.Millisecond, queueStep},
		{"compare-and-set", check.Swaps, false, 100 * time.Millisecond, swapStep},
		{"unique-id", check.IDs, false, 100 * time.Millisecond, idStep},
		{"register", check.Registers, false, 100 * time.Millisecond, registerStep},
		{Name: Copies, Checker: check.Copies},
	}
}

// WithWitness adds the counters to a choice that has no witness. It takes one to show that the nodes
// serve under a fault, which epoch they are in, that a flush has emptied them, and that they end up alike.
func WithWitness(chosen []Workload) []Workload {
	if slices.ContainsFunc(chosen, func(w Workload) bool { return w.witness }) {
		return chosen
	}
	return append(All()[:1], chosen...)
}

// worker is one client with its choices.
type worker struct {
	client
	random *rand.Rand
	serial int64
}

// fresh returns a value that rises, and that no other node's worker uses.
func (w *worker) fresh() int64 {
	w.serial++
	return w.serial*history.Nodes + int64(w.node)
}

// key picks mostly the current key, but also recent ones and long-evicted ones.
func (w *worker) key(prefix string) string {
	number := int(w.load.recorder.Now() / keyLife)
	switch w.random.IntN(8) {
	case 0:
		number = w.random.IntN(number + 1)
	case 1, 2:
		number = max(0, number-w.random.IntN(8))
	}
	return fmt.Sprintf("%s%d", prefix, number)
}

func (w *worker) write(kind, read history.Kind, key string, value int64) {
	w.load.touch(key, read)
	w.do(history.Op{Kind: kind, Key: key, Value: value})
}

func counterStep(w *worker) {
	prefixes := []string{"gcount/", signedCounters, stringCounters, fieldCounters, scoreCounters}
	prefix, delta := prefixes[w.random.IntN(len(prefixes))], 1+w.random.Int64N(9)
	if prefix != prefixes[0] && w.random.IntN(2) == 0 {
		delta = -delta
	}
	if w.random.IntN(2) == 0 {
		w.write(history.Increment, history.ReadCounter, w.key(prefix), delta)
	} else {
		w.do(history.Op{Kind: history.ReadCounter, Key: w.key(prefix)})
	}
}

// setStep removes only what it has just seen, so that the removal must stick.
func setStep(w *worker) {
	prefix := []string{"set/", redisSets}[w.random.IntN(2)]
	w.write(history.Add, history.ReadSet, w.key(prefix), w.fresh())
	read := w.do(history.Op{Kind: history.ReadSet, Key: w.key(prefix)})
	if len(read.Members) > 0 && w.random.IntN(2) == 0 {
		w.write(history.Remove, history.ReadSet, read.Key, read.Members[w.random.IntN(len(read.Members))])
	}
}

// causalStep reads every node's register and then raises its own, so that each
// write depends on writes of all the others.
func causalStep(w *worker) {
	register := func(n history.Node) string { return "register/" + n.String() }
	for _, n := range w.random.Perm(history.Nodes) {
		if w.do(history.Op{Kind: history.ReadRegister, Key: register(history.Node(n))}).Outcome != history.OK {
			return
		}
	}
	w.write(history.Assign, history.ReadRegister, register(w.node), w.fresh())
}
