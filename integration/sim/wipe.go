package sim

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/storage"
)

// flushing is a FLUSHDB under way. Any work or fault may come between two members' answers, and before the wipe.
type flushing struct {
	id       uint64
	database int
	tenures  []storage.Tenure // by member, as last answered
	answers  int              // in this round
	began    bool             // one of them named another tenure than in the last
	reported crdt.Frontier    // in this round
	cut      crdt.Frontier    // in the one before
	agreed   bool             // every member has held its writes since before the cut
	orphans  []int            // writes that their own node had lost when it answered
}

// beginFlushDB is a client's call.
func (n *node) beginFlushDB() {
	if n.flushing == nil && n.atLevel2() {
		n.flushing = &flushing{id: n.random.Uint64(), database: pick(n.run, n.plan.keys).DB, tenures: make([]storage.Tenure, len(n.nodes))}
	}
}

// flushDB takes the FLUSHDB further, and reports whether it has wiped the database.
func (n *node) flushDB() bool {
	n.session.Unlock()
	for f := n.flushing; !f.agreed; {
		m := n.nodes[f.answers]
		if !m.up() || n.elapsed < m.links[n.index].cutUntil {
			n.flushing = nil
			return false
		}
		f.hold(m)
		if n.chance(0.05) {
			return false
		}
	}
	if n.merge != nil || n.chance(0.3) { // it would wait for the transfer
		return false
	}
	return n.wipe()
}

// hold asks the next member to hold its writes.
func (f *flushing) hold(m *node) {
	m.observe()
	held, lapse := m.db.Hold(f.id, f.database)
	m.holds = append(m.holds, lapse)
	f.began, f.tenures[m.index] = f.began || held.Tenure != f.tenures[m.index], held.Tenure
	if shown := m.holding().writes; m.writesIn(held.Vector).Common(shown) != shown {
		m.fail(Flush, "%s holds its writes at %x, and shows more", m.name, held.Vector)
	}
	f.reported.Join(held.Frontier)
	f.orphans = append(f.orphans, m.orphans()...)
	f.answers++
	if f.answers < len(m.nodes) {
		return
	}
	if f.agreed = !f.began; f.began {
		f.answers, f.began, f.cut, f.reported = 0, false, f.reported, crdt.Frontier{}
	}
}

// lapseHolds comes before any local write. So every hold runs out, and any write can be concurrent with a wipe.
func (n *node) lapseHolds() {
	for _, lapse := range n.holds {
		lapse()
	}
	n.holds = nil
}

func (n *node) wipe() bool {
	n.observe()
	f := n.flushing
	_, _, err := n.session.Wipe(f.database, f.cut)
	if errors.Is(err, storage.ErrBehind) && n.chance(0.8) {
		return false
	}
	n.flushing = nil
	if errors.Is(err, storage.ErrBehind) {
		return false
	}
	last := crdt.Dot{Origin: n.db.Origin(), Seq: n.session.Written().Vector.Get(n.db.Origin())}
	if err != nil || len(f.cut.Vector) == 0 {
		n.survived("a wipe", err)
		return false
	}
	wiped := n.writesIn(f.cut.Vector).Common(n.has)
	id := n.history.RecordWipe(f.database, wiped)
	n.writes = append(n.writes, write{
		node: n.index, key: oracle.Key{DB: f.database}, command: oracle.Command{Verb: oracle.Wipe}, epoch: n.db.Epoch(), last: last, past: n.has,
	})
	n.has.Add(id)
	n.tally[flushedDatabases]++
	n.removals = append(n.removals, removal{id, wiped, f.orphans, n.joins(), false})
	n.logf("makes %s of %x, up to dot %x", n.describeWrite(id), f.cut.Vector, last)
	return true
}

// purge is the turn of the walk that follows a wipe.
func (n *node) purge() {
	for left := oneOf(n.run, 1, 3, 20); left > 0 && n.up() && n.db.Wiping(); left-- {
		_, err := n.db.StepWipe()
		n.survived("a purge", err)
	}
}
