// Package history holds the record of a fault test: what clients asked and were
// told, and what was done to the cluster meanwhile. It imports the standard
// library only.
package history

import (
	"fmt"
	"slices"
	"time"
)

// Nodes is the size of the cluster.
const Nodes = 5

// Node is a position in the cluster, from 0. It outlasts restarts and wipes.
type Node int

func (n Node) String() string { return fmt.Sprintf("node%d", int(n)+1) }

// All returns every node.
func All() []Node { return []Node{0, 1, 2, 3, 4} }

// Two lone nodes run beside the cluster when a run keeps copies of it.
const (
	Standby Node = Nodes + iota // its DR destination
	Scratch                     // where its backup is restored
	Places  = Nodes + 2
)

// Everywhere returns every node, and those two.
func Everywhere() []Node { return append(All(), Standby, Scratch) }

// Span is a stretch of the rig's monotonic clock, which starts with the load.
type Span struct {
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
}

// Overlaps reports whether the two share an instant.
func (s Span) Overlaps(o Span) bool { return s.Start <= o.End && o.Start <= s.End }

// Outcome is what a caller knows of its call.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Failed  Outcome = "failed"  // it had no effect
	Unknown Outcome = "unknown" // it may take effect, even after the span has ended
)

// Kind is a data command.
type Kind string

// The kinds. Members of sets are added once, and a register's values only rise.
const (
	Increment    Kind = "increment"
	ReadCounter  Kind = "read-counter"
	Add          Kind = "add"
	Remove       Kind = "remove"
	ReadSet      Kind = "read-set"
	Assign       Kind = "assign"
	ReadRegister Kind = "read-register"

	Lease     Kind = "lease"      // sets a key, once; Value is its deadline on the rig's clock
	Extend    Kind = "extend"     // gives it a long or endless life; once OK, Value is 1 if it did
	ReadLease Kind = "read-lease" // Value is 1 if the key has such a life
)

// Reads reports whether the command changes nothing.
func (k Kind) Reads() bool {
	return k == ReadCounter || k == ReadSet || k == ReadRegister || k == ReadLease
}

// Op is one data command.
type Op struct {
	Span
	Node    Node    `json:"node"`
	Kind    Kind    `json:"kind"`
	Key     string  `json:"key"`
	Value   int64   `json:"value,omitempty"`   // the argument of a write, or the reply to a read
	Members []int64 `json:"members,omitempty"` // the reply to ReadSet, ascending
	Parts   []int64 `json:"parts,omitempty"`   // of a counter that transactions keep in several keys
	Mortal  bool    `json:"mortal,omitempty"`  // ReadLease found the key, with its first deadline
	Outcome Outcome `json:"outcome"`
	Refusal string  `json:"refusal,omitempty"` // the node's error reply, if it gave one
	Final   bool    `json:"final,omitempty"`   // read after the last write had settled

	// What the node said of itself around a command that was OK.
	EpochBefore uint64 `json:"epoch_before,omitempty"`
	EpochAfter  uint64 `json:"epoch_after,omitempty"`
}

// Flush is one call of SYSTEM FLUSH.
type Flush struct {
	Span
	Node      Node    `json:"node"`
	Forced    bool    `json:"forced,omitempty"`
	Outcome   Outcome `json:"outcome"`
	Epoch     uint64  `json:"epoch,omitempty"`
	Confirmed []Node  `json:"confirmed,omitempty"` // counts only if forced: a plain OK speaks for all
	Error     string  `json:"error,omitempty"`
}

// Promised returns the nodes that an OK says have switched.
func (f Flush) Promised() []Node {
	switch {
	case f.Outcome != OK:
		return nil
	case f.Forced:
		return f.Confirmed
	}
	return All()
}

// Event is something that happened to one node.
type Event struct {
	Span
	Node Node   `json:"node"`
	What string `json:"what"`
}

// Removed is the What of an outage in which a node left the cluster, to join it anew.
const Removed = "removed"

// Copy is one look at the backup or the standby.
type Copy struct {
	Span
	What  string `json:"what"`
	Keys  int    `json:"keys"`            // compared with the source's
	Fault string `json:"fault,omitempty"` // what was wrong
}

// Skew is the Nemesis of a Fault in which clocks were wrong.
const Skew = "skew"

// Fault is one turn of a nemesis, up to when the cluster had settled again.
type Fault struct {
	Span
	Nemesis string   `json:"nemesis"`
	Steps   []string `json:"steps"`
}

// Comparison is one answer of SYSTEM VERIFY.
type Comparison struct {
	Span
	Identical bool     `json:"identical"`
	Differing []string `json:"differing,omitempty"`
}

// History is the record of one run. Each list is in the order of recording.
type History struct {
	Settings   []string      `json:"settings"` // for the reader
	FirstEpoch uint64        `json:"first_epoch"`
	Transfers  int           `json:"transfers"` // state transfers applied
	Loaded     time.Duration `json:"loaded"`    // when the clients stopped
	// ClockError bounds how far a node's clock was from the rig's, unless a nemesis moved it. It is zero where they share a machine.
	ClockError time.Duration `json:"clock_error"`

	Ops         []Op         `json:"-"`
	Calls       []Call       `json:"calls"`
	Flushes     []Flush      `json:"flushes"`
	Merges      []uint64     `json:"merges"` // the epochs that kept all of the one before, as the cluster numbered them
	Syncs       []Span       `json:"syncs"`  // SYSTEM SYNC said OK, with all five as members
	Comparisons []Comparison `json:"comparisons"`
	Copies      []Copy       `json:"copies"`
	Resets      []Event      `json:"resets"` // of the streams
	Faults      []Fault      `json:"faults"`
	Outages     []Event      `json:"outages"`   // the rig kept the node from serving
	Wipes       []Event      `json:"wipes"`     // from before the kill until the disk was empty
	Incidents   []Event      `json:"incidents"` // the node crashed, or did not recover in time
}

// HideMerges numbers the epochs as if only flushes began one. The checkers then allow a merge nothing that they allow a flush.
func (h *History) HideMerges() {
	renumber := func(epoch *uint64) {
		merges, _ := slices.BinarySearch(h.Merges, *epoch+1)
		*epoch -= uint64(merges)
	}
	for i := range h.Ops {
		renumber(&h.Ops[i].EpochBefore)
		renumber(&h.Ops[i].EpochAfter)
	}
	for i := range h.Flushes {
		renumber(&h.Flushes[i].Epoch)
	}
}
