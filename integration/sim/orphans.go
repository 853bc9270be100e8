package sim

import (
	"slices"

	"github.com/sluicedb/sluice/integration/internal/oracle"
)

// An orphan is a write that its own node has lost. It can come back, in an old message or on an old copy of a disk,
// after the members have agreed that nothing more can come. This file says when a counter may then be wrong.

// removal is a sweep of bookkeeping, or a wipe. Neither leaves a baseline.
type removal struct {
	write   int
	seen    oracle.Writes
	orphans []int // when their nodes answered for the removal
	joins   int   // that the run had seen by then
}

// orphans lists the writes that the node has made, and does not have.
func (n *node) orphans() (lost []int) {
	for id := range n.writes {
		if n.writes[id].node == n.index && !n.has.Has(id) {
			lost = append(lost, id)
		}
	}
	return lost
}

// joins counts the times that a node may have got writes by state transfer.
func (r *run) joins() int { return r.tally[transfers] + r.tally[keptWrites] }

// holdsLateOrphan reports whether a view holds what a replica cannot count exactly: an increment of
// a key that was an orphan at the key's removal, or was then in another epoch. After a sweep,
// it also takes a state transfer, which may have skipped the steps that tell what had been deleted.
func (r *run) holdsLateOrphan(key oracle.Key, view oracle.Writes) bool {
	for _, gone := range r.removals {
		w := &r.writes[gone.write]
		swept := w.command.Verb == oracle.Sweep && w.key == key && gone.joins != r.joins()
		wiped := w.command.Verb == oracle.Wipe && w.key.DB == key.DB && view.Has(gone.write)
		if !swept && !wiped {
			continue
		}
		for id := range r.writes {
			step := &r.writes[id]
			counts := step.key == key && (step.command.Verb == oracle.Inc || step.command.Verb == oracle.Dec) && view.Has(id)
			concurrent := !gone.seen.Has(id) && !step.past.Has(gone.write)
			if counts && concurrent && (slices.Contains(gone.orphans, id) || !r.admits(w.epoch, id)) {
				return true
			}
		}
	}
	return false
}
