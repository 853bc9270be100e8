package sim

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
)

// An orphan is a write that its own node has lost. It can come back, in an old message or on an old copy of a disk,
// after the members have agreed that nothing more can come. A counter then never shows a deleted increment
// again, but some of the orphans may stay lost. This file says which.

// removal is a sweep of bookkeeping, or a wipe. Neither leaves a baseline.
type removal struct {
	write   int
	seen    oracle.Writes
	orphans []int // when their nodes answered for the removal
	joins   int   // that the run had seen by then
	blind   bool  // it was for want of room, and took the baselines of an absent member. Any step that it had not seen is then as an orphan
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

// strandWrites leaves some writes that no peer has heard of on a copy of the node's disk, and wipes the disk.
func (n *node) strandWrites() {
	for left := oneOf(n.run, 1, 3, 5); left > 0 && n.up(); left-- {
		n.client()
	}
	if n.up() && n.disk != nil && (n.batch == nil || n.commit()) {
		n.takeBackup()
		n.stop(wipe)
	}
}

// joins counts the times that a node may have got writes by state transfer.
func (r *run) joins() int { return r.tally[transfers] + r.tally[keptWrites] }

// lateOrphans returns the increments of a key that a view holds, and that were orphans at a removal of the key, or were then in another epoch.
// After a sweep, it also takes a state transfer, which may have skipped the steps that tell what had been deleted.
func (r *run) lateOrphans(key oracle.Key, view oracle.Writes, gone removal) (late []int) {
	w := &r.writes[gone.write]
	swept := w.command.Verb == oracle.Sweep && w.key == key && view.Has(gone.write) && gone.joins != r.joins()
	wiped := w.command.Verb == oracle.Wipe && w.key.DB == key.DB
	if !swept && !wiped {
		return nil
	}
	for _, id := range r.steps(key, view) {
		concurrent := !gone.seen.Has(id) && !r.writes[id].past.Has(gone.write)
		if concurrent && (slices.Contains(gone.orphans, id) || !r.admits(w.epoch, id)) || gone.blind && !gone.seen.Has(id) {
			late = append(late, id)
		}
	}
	return late
}

func (r *run) steps(key oracle.Key, view oracle.Writes) (ids []int) {
	for id := range r.writes {
		if w := &r.writes[id]; w.key == key && (w.command.Verb == oracle.Inc || w.command.Verb == oracle.Dec) && view.Has(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// stream is the increments of one field by one origin.
type stream struct {
	origin crdt.Origin
	field  string
}

func (r *run) streamOf(id int) stream {
	return stream{r.writes[id].last.Origin, r.writes[id].command.Path}
}

// losses lists the sets of a key's increments that a view may count as zero. The first is empty. Any
// other has, of some streams that the removal had seen a part of, all that came before a late orphan.
func (r *run) losses(key oracle.Key, view oracle.Writes) []oracle.Writes {
	choices := map[stream][]oracle.Writes{}
	var streams []stream
	for _, gone := range r.removals {
		for _, late := range r.lateOrphans(key, view, gone) {
			s := r.streamOf(late)
			var earlier oracle.Writes
			for _, id := range r.steps(key, view) {
				if id < late && r.streamOf(id) == s {
					earlier.Add(id)
				}
			}
			if earlier.Common(gone.seen) == (oracle.Writes{}) || slices.Contains(choices[s], earlier) {
				continue
			}
			if choices[s] == nil {
				streams = append(streams, s)
			}
			choices[s] = append(choices[s], earlier)
		}
	}
	all := []oracle.Writes{{}}
	for _, s := range streams {
		for _, others := range all {
			for _, choice := range choices[s] {
				all = append(all, others.Union(choice))
			}
		}
	}
	return all
}

// expected returns the oracle's value of a key. If a replica shows another, and lost orphans account for
// that, the oracle takes them as lost, also for a write that the replica makes next.
func (r *run) expected(key oracle.Key, view oracle.Writes, got oracle.Value) oracle.Value {
	r.history.Mute(key, oracle.Writes{})
	whole := r.history.Value(key, view)
	if whole.Equal(got) {
		return whole
	}
	for _, lost := range r.losses(key, view)[1:] {
		r.history.Mute(key, lost)
		if without := r.history.Value(key, view); without.Equal(got) {
			r.tally[runsWithLostOrphans] = 1
			return without
		}
	}
	return whole
}
