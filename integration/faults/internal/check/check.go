// Package check judges a history. Each checker is a pure function of it. The
// package may import history and porcupine.
package check

import (
	"fmt"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// One bug can spoil every later read, and the first few say it all.
const maxListed = 50

// Checker is one promise of the product.
type Checker struct {
	Name   string
	Allows string // the losses that it accepts
	judge  func(*history.History, *Result)
}

// The checkers.
var (
	Counters     = Checker{"counters", "a flush; a wiped disk's writes since the last sync", counters}
	Sets         = Checker{"sets", "a flush; a wiped disk's writes since the last sync that no other node had shown", sets}
	Causal       = Checker{"causal", "a fresh start after a flush or a wipe", causal}
	Transactions = Checker{"transactions", "nothing", transactions}
	Expiry       = Checker{"expiry", "a flush; a wipe; a wrong clock; a removed node's extensions since the last sync", expiry}
	Locks        = Checker{"locks", "a flush", linearizable(history.Acquire, history.Release)}
	Queues       = Checker{"queues", "a flush; a job that was added by a plain write, and has yet to arrive", linearizable(history.Offer, history.Drop, history.Pop)}
	Swaps        = Checker{"swaps", "a flush", linearizable(history.Swap)}
	IDs          = Checker{"ids", "a flush", linearizable(history.NextID)}
	Registers    = Checker{"registers", "a flush", linearizable(history.Put, history.Get)}
	Copies       = Checker{"copies", "writes in a copy that a wipe has taken from the cluster", copies}
	Identical    = Checker{"identical", "nothing", identical}
	Epochs       = Checker{"epochs", "an old epoch on a node that no OK has spoken for", epochs}
	Flushes      = Checker{"flushes", "old data and lost writes on a node that a forced flush names as unconfirmed", flushes}
	Availability = Checker{"availability", "a node that is killed, paused, removed or joining", availability}
)

// Violation is one broken promise.
type Violation struct {
	At   time.Duration
	Node history.Node
	What string
}

// Result is a checker's verdict.
type Result struct {
	Checker
	Checked    int // observations that could have been wrong
	Count      int
	Violations []Violation // the first few
}

// Run judges h. A history with nothing to check fails, since it shows nothing.
func (c Checker) Run(h *history.History) Result {
	r := Result{Checker: c}
	c.judge(h, &r)
	if r.Checked == 0 && r.Count == 0 {
		r.violated(h.Loaded, 0, "the run gave this checker nothing to check")
	}
	return r
}

func (r *Result) violated(at time.Duration, n history.Node, format string, args ...any) {
	r.Count++
	if r.Count <= maxListed {
		r.Violations = append(r.Violations, Violation{at, n, fmt.Sprintf(format, args...)})
	}
}
