package chunk

import "github.com/sluicedb/sluice/crdt"

// A transfer's live dots also name the runs of counters that the sender holds an entry or a baseline of. A receiver
// that has a later step of a run cannot otherwise tell whether the sender has deleted the earlier ones.
//
// Each run stands as its first dot, under the complement of its origin. No entry has such a dot.

// namesRuns is in the set if the runs are. The transfers of format 1 lack them.
var namesRuns = crdt.Dot{}

// NewLive returns the live dots of a sender that holds nothing.
func NewLive() Dots {
	s := Dots{}
	s.Add(namesRuns)
	return s
}

// AddEntry notes that the sender holds an entry of a key.
func (s Dots) AddEntry(k *crdt.Key, e crdt.Entry) {
	s.Add(e.Dot)
	if first, ok := k.Traces(e); ok {
		s.Add(asRun(first))
	}
}

// LacksRun reports whether the sender is known to have no trace of the run that began at a dot.
func (s Dots) LacksRun(first crdt.Dot) bool { return s.Has(namesRuns) && !s.Has(asRun(first)) }

func asRun(first crdt.Dot) crdt.Dot { return crdt.Dot{Origin: ^first.Origin, Seq: first.Seq} }
