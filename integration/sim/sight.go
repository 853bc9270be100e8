package sim

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// write ties a write in the oracle's history to the product's name for it.
type write struct {
	node    int
	key     oracle.Key
	command oracle.Command
	epoch   uint64
	last    crdt.Dot      // zero if it changed nothing
	past    oracle.Writes // what its node had
	whole   oracle.Writes // its transaction, if it is in one
}

func (r *run) describeWrite(id int) string {
	return fmt.Sprintf("write %d (%v %v)", id, r.writes[id].key, r.writes[id].command)
}

// sight is which writes a node claims to have. Its vector is taken only as that
// claim: the checks hold it to causality and to the node's promises, and hold
// every reply to it.
type sight struct {
	db     *storage.DB
	vector crdt.Vector
	has    oracle.Writes
	merge  *merge // nil unless a transfer is being applied

	holds    []func()          // each lets the hold of a FLUSHDB lapse
	snapshot *storage.Snapshot // open, and yet to be read
}

// merge is a transfer that has been accepted, and that the vector does not show yet.
type merge struct{ brings oracle.Writes }

// holding is some writes of one epoch.
type holding struct {
	epoch  uint64
	writes oracle.Writes
}

func (h *holding) raise(to holding) {
	if to.epoch == h.epoch {
		h.writes = h.writes.Union(to.writes)
	} else if to.epoch > h.epoch {
		*h = to
	}
}

// durable is what a node's disk must give back.
type durable struct {
	logged holding // after a kill
	synced holding // after power loss
	state  raftfsm.State
}

func (d *durable) promise(h holding, synced bool) {
	d.logged.raise(h)
	if synced {
		d.synced.raise(h)
	}
}

// holding returns all that the node has, a transfer that it has accepted included.
func (n *node) holding() holding {
	if n.merge != nil {
		return holding{n.db.Epoch(), n.has.Union(n.merge.brings)}
	}
	return holding{n.db.Epoch(), n.has}
}

// observe brings the node's sight up to date, after a step that could change it.
func (n *node) observe() {
	if db := n.store.DB(); db != n.db {
		n.logf("is in epoch %d as origin %x", db.Epoch(), db.Origin())
		n.sight = sight{db: db}
	}
	if n.merge != nil && !n.db.Stats().Merging {
		n.merge = nil
	}
	vector := n.db.Vector()
	if slices.Equal(vector, n.vector) {
		return
	}
	if !vector.Covers(n.vector) {
		n.fail(Durability, "%s went back from vector %x to %x", n.name, n.vector, vector)
	}
	n.vector = vector
	n.has = n.covered(vector)
}

// covered adds the writes that a vector names to those that the node has, and
// checks that they belong in its epoch and come with their pasts.
func (n *node) covered(vector crdt.Vector) oracle.Writes {
	has, needs, whole := n.has, oracle.Writes{}, oracle.Writes{}
	for id := range n.writes {
		if w := &n.writes[id]; !has.Has(id) && w.last.Seq > 0 && vector.Has(w.last) {
			if !n.admits(n.db.Epoch(), id) {
				n.fail(Flush, "%s is in epoch %d, and has %s of epoch %d", n.name, n.db.Epoch(), n.describeWrite(id), w.epoch)
			}
			has.Add(id)
			needs, whole = needs.Union(w.past), whole.Union(w.whole)
		}
	}
	if id, lacking := has.Lacks(whole); lacking {
		n.fail(Atomicity, "%s has part of a transaction, without %s", n.name, n.describeWrite(id))
	}
	if id, lacking := has.Union(n.holding().writes).Lacks(needs); lacking {
		n.fail(Causality, "%s lacks %s, and has a write that followed it", n.name, n.describeWrite(id))
	}
	return has
}

func (n *node) beginMerge(vector crdt.Vector) {
	n.tally[transfers]++
	n.merge = &merge{brings: n.covered(vector)}
}

// checkKept holds a node that has just booted to its promises.
func (n *node) checkKept(after string) {
	promised := n.saved.logged
	if epoch := n.db.Epoch(); epoch < promised.epoch {
		n.fail(Flush, "%s confirmed epoch %d, and is in %d after %s", n.name, promised.epoch, epoch, after)
	} else if id, lost := n.has.Lacks(promised.writes); lost && n.keeps(epoch, promised.epoch) {
		n.fail(Durability, "%s lost %s in %s", n.name, n.describeWrite(id), after)
	}
}

// agrees reports whether two nodes are at rest with the same writes, in the last epoch.
func (n *node) agrees(other *node) bool {
	return n.up() && other.up() && n.merge == nil && n.db.Epoch() == n.control.epoch && n.has == other.has && slices.Equal(n.db.Vector(), other.db.Vector())
}

func (n *node) describe() string {
	if !n.up() {
		return n.name + " is down"
	}
	return fmt.Sprintf("%s is in epoch %d of %d at %x (merging: %t)", n.name, n.db.Epoch(), n.control.epoch, n.vector, n.merge != nil)
}
