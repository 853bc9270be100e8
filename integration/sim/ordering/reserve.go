package ordering

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage"
)

// grant is one process's reservation for one batch.
type grant struct {
	storage.Reservation
	by     *process
	db     *storage.DB
	lapses time.Duration
	// kept says that the decider has had the process's writes in time, and that the reservation has not
	// ended early. No write of that process may then be concurrent with the batch.
	kept bool
}

// Reserve implements decision.World.
func (w world) Reserve(r storage.Reservation) {
	deadline := w.elapsed + w.replica.Rounds.Patience
	waiting := slices.DeleteFunc(slices.Clone(w.nodes), func(m *node) bool { return m.site != w.site || !m.up() })
	grants, made := map[*node]*grant{}, map[*node]crdt.Frontier{}
	w.asked, w.grants = r.ID, nil
	w.errands = append(w.errands, func() bool {
		if w.asked != r.ID || w.db().Epoch() != r.Epoch {
			w.decider.Reserved(r.ID)
			return true
		}
		waiting = slices.DeleteFunc(waiting, func(m *node) bool {
			if grants[m] == nil && w.reaches(m) && w.chance(0.7) {
				grants[m], made[m] = m.grant(r)
			}
			if grants[m] == nil || !w.db().Frontier().Covers(made[m]) {
				return false
			}
			w.grants = append(w.grants, grants[m])
			return true
		})
		if len(waiting) > 0 && w.elapsed < deadline {
			return false
		}
		w.decider.Reserved(r.ID)
		return true
	})
}

// grant returns nil if the node is not yet able to.
func (n *node) grant(r storage.Reservation) (*grant, crdt.Frontier) {
	if n.db().Epoch() != r.Epoch {
		return nil, crdt.Frontier{}
	}
	made, busy := n.db().Reserve(r)
	if busy != nil {
		return nil, crdt.Frontier{}
	}
	n.logf("%s reserves the keys of %x", n.id, r.Until)
	n.granted = &grant{Reservation: r, by: n.process, db: n.db(), lapses: n.elapsed + n.replica.Rounds.Patience, kept: true}
	return n.granted, made
}

// Unreserve implements decision.World. A member that it misses waits for the lapse.
func (w world) Unreserve(id uint64) {
	for _, m := range w.nodes {
		if w.reaches(m) && m.granted != nil && m.granted.ID == id {
			m.endGrant()
		}
	}
}

func (n *node) endGrant() {
	g := n.granted
	g.kept, n.granted = !g.db.Unreserve(g.ID), nil
}

func (n *node) tendGrant() {
	if g := n.granted; g != nil && (n.elapsed >= g.lapses || g.db != n.db() || g.db.Vector().Has(g.Until)) {
		n.endGrant()
	}
}

// plainWrite is a write of jobs, with all that its node had applied.
type plainWrite struct {
	node string
	dot  crdt.Dot
	seen crdt.Frontier
}

// reservedBatch is a committed batch that has written.
type reservedBatch struct {
	first  crdt.Dot
	seen   crdt.Frontier
	grants []*grant
}

// checkOverlaps fails if a write and a batch that were meant to be kept apart have missed each other.
func (h *history) checkOverlaps(r *run) {
	for _, b := range h.batches {
		for _, g := range b.grants {
			r.tally["kept reservations"] += count(g.kept)
			for _, w := range h.writes[g.by] {
				if g.kept && w.seen.Epoch == b.seen.Epoch && !w.seen.Vector.Has(b.first) && !b.seen.Vector.Has(w.dot) {
					r.fail("overlap: the write %x of %s and the decision %x have missed each other", w.dot, w.node, b.first)
				}
			}
		}
	}
}
