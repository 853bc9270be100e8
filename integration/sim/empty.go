package sim

import (
	"slices"
	"strings"

	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/storage"
)

// emptyTries allows for a lost node's last writes, which may still be on their way.
const emptyTries = 3

// empty deletes every key or lets it expire, and checks that the sweep leaves nothing on any node.
func (r *run) empty() {
	for _, n := range r.nodes {
		n.skew = 0
	}
	for try := 1; r.failed == nil; try++ {
		r.settle()
		pick(r, r.nodes).deleteAll()
		for range 2 { // sweeping an expired counter leaves baselines
			r.settle()
			if !r.nodes[0].sweepAll() {
				return
			}
		}
		r.settle()
		i := slices.IndexFunc(r.nodes, func(n *node) bool { return n.leftover() != "" })
		if i < 0 {
			r.tally[emptied]++
			return
		}
		if try == emptyTries {
			r.fail(Sweep, "with all keys deleted and swept, %s still holds %s", r.nodes[i].name, r.nodes[i].leftover())
		}
	}
}

func (n *node) deleteAll() {
	n.lapseHolds()
	for _, key := range n.plan.keys {
		if !n.up() {
			return
		}
		now, command := clockAt(n.session.Now()), oracle.Command{Verb: oracle.Del}
		if key.Type == oracle.Redis && n.disk != nil && n.chance(0.5) {
			command = oracle.Command{Verb: oracle.Expire, Deadline: now.Milli - 1}
		}
		if n.history.Value(key, n.has).Live(now) {
			n.write(key, command)
		}
	}
	if n.up() {
		n.survived("a commit", n.session.Commit())
		n.observe()
	}
}

// sweepAll runs a whole pass, and reports whether the run can go on.
func (n *node) sweepAll() bool {
	n.pass = new(pass)
	if slices.ContainsFunc(n.nodes, func(m *node) bool { return !n.hear(m) }) {
		return false
	}
	keys := n.stretchKeys()
	for more := keys != nil; more; {
		more = n.up() && n.sweepStretch(keys)
	}
	return n.up() && n.survived("a commit", n.session.Commit()) && keys != nil
}

// leftover names something that the node still holds.
func (n *node) leftover() string {
	if !n.up() {
		return ""
	}
	defer n.session.Unlock()
	for _, key := range n.plan.keys {
		if k, err := n.session.Read(keyID(key)); n.survived("a read", err) && !k.Empty() {
			return "an entry of " + key.String()
		}
	}
	n.session.Unlock()
	for _, count := range n.db.Stats().ByDB {
		if count.Keys != 0 || count.Expiring != 0 || count.Littered != 0 {
			return "a count of keys"
		}
	}
	if n.disk == nil {
		return ""
	}
	for range 2 { // the first may have begun before the sweep
		for done := false; !done && n.up(); {
			var err error
			done, err = n.db.StepCheckpoint()
			done = !n.survived("a checkpoint", err) || err != nil || done
		}
	}
	if n.up() {
		n.store.DropImages(func(storage.Image) bool { return true })
		err := n.store.Erase()
		if err != nil && n.tally[failingDisks] > 0 && strings.Contains(err.Error(), "restart the node") { // as an operator is told to
			n.shutDown()
			return "a folder that its disk would not let go"
		}
		n.survived("a purge", err)
	}
	// A power loss can bring back an old epoch, whose removal is not synced.
	if n.up() && n.survived("tidying", n.store.Tidy()) && n.disk.Rows() > 1 { // one holds the vector
		return "rows"
	}
	return ""
}
