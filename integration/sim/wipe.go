package sim

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
)

// flushDB wipes a database with no member held, as if every hold had run out, so that any write can be concurrent.
func (n *node) flushDB() bool {
	if n.merge != nil || !n.atLevel2() { // it would wait for the transfer
		return false
	}
	n.session.Unlock()
	n.observe()
	database := pick(n.run, n.plan.keys).DB
	_, _, err := n.session.Wipe(database, crdt.Frontier{})
	last := crdt.Dot{Origin: n.db.Origin(), Seq: n.session.Written().Vector.Get(n.db.Origin())}
	if err != nil || len(n.vector) == 0 {
		n.survived("a wipe", err)
		return false
	}
	id := n.history.RecordWipe(database, n.has)
	n.writes = append(n.writes, write{
		node: n.index, key: oracle.Key{DB: database}, command: oracle.Command{Verb: oracle.Wipe}, epoch: n.db.Epoch(), last: last, past: n.has,
	})
	n.has.Add(id)
	n.tally[flushedDatabases]++
	n.logf("makes %s, up to dot %x", n.describeWrite(id), last)
	return true
}

// purge is the turn of the walk that follows a wipe.
func (n *node) purge() {
	for left := oneOf(n.run, 1, 3, 20); left > 0 && n.up() && n.db.Wiping(); left-- {
		_, err := n.db.StepWipe()
		n.survived("a purge", err)
	}
}

// outlivesWipe reports whether a view holds an increment that was concurrent with a wipe. The total
// that it carries includes wiped steps, until a replica that had seen their run end writes a baseline.
func (r *run) outlivesWipe(key oracle.Key, view oracle.Writes) bool {
	for wipe := range r.writes {
		if w := &r.writes[wipe]; w.command.Verb != oracle.Wipe || w.key.DB != key.DB || !view.Has(wipe) {
			continue
		}
		for id := range r.writes {
			if r.countsConcurrently(id, key, wipe) && view.Has(id) {
				return true
			}
		}
	}
	return false
}
