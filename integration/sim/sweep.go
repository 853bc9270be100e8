package sim

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/storage"
)

// stretches is how many parts the sweep cuts a keyspace into. Its cursor counts them.
const stretches = 16384

// pass is one round of the sweep. Any work or fault may come between two members'
// reports, and between two of its steps.
type pass struct {
	storage.Horizon
	reports int
	cursor  uint64

	stable, known oracle.Writes // the Horizon's, as the oracle names them
	orphans       []int         // writes that their own node had lost when it reported
	writers       []crdt.Origin // of the members that have reported
	pressed       bool          // the sweeper is short of room, and waits for no absent member
	absent        []int         // those members
	full          bool          // it has no room at all, and keeps no baseline for them
}

// sweep is the turn of a member's sweeper.
func (n *node) sweep() {
	if n.batch != nil && !n.commit() || n.full() || n.pass == nil && !n.db.SweepDue() {
		return
	}
	if n.pass == nil {
		n.pass = &pass{pressed: n.chance(0.3), full: n.chance(0.2)}
	}
	for n.pass.reports+len(n.pass.absent) < len(n.nodes) {
		if !n.hear(n.nodes[(n.index+n.pass.reports+len(n.pass.absent))%len(n.nodes)]) {
			n.pass = nil
			return
		}
		if n.chance(0.1) {
			return
		}
	}
	if len(n.pass.absent) > 0 && !n.pass.full {
		n.pass.Writers = n.pass.writers
	}
	n.observe()
	keys := n.stretchKeys()
	if !n.up() {
		return
	}
	first := len(n.writes)
	for left := oneOf(n.run, 1, 4); keys != nil && left > 0; left-- {
		if !n.up() || !n.sweepStretch(keys) {
			break
		}
	}
	if !n.up() {
		return
	}
	if n.pass.cursor == 0 && n.chance(0.5) { // or it waits on, for what the members had
		n.pass = nil
	}
	n.session.Unlock()
	n.batch = &batch{n.holding(), len(n.writes) > first}
	n.commit()
}

// hear adds a member's report to the pass, and reports whether the pass can go on.
func (n *node) hear(m *node) bool {
	if !m.up() || n.elapsed < m.links[n.index].cutUntil {
		n.pass.absent = append(n.pass.absent, m.index)
		return n.pass.pressed && m != n
	}
	p, now := n.pass, crdt.TimeOf(m.opts.World.Now())
	m.observe()
	if p.reports == 0 {
		p.Epoch, p.Stable, p.Time, p.stable = m.db.Epoch(), m.vector, now, m.has
	}
	p.reports++
	p.Known.Join(m.vector)
	p.Stable, p.Time = p.Stable.Meet(m.vector), min(p.Time, now)
	p.stable, p.known = p.stable.Common(m.has), p.known.Union(m.has)
	p.orphans, p.writers = append(p.orphans, m.orphans()...), append(p.writers, m.db.Writers()...)
	return m.db.Epoch() == p.Epoch
}

// stretchKeys maps the cursor that follows each stretch to its key. It returns nil if
// two keys share one, since the oracle could not be told which write was to which.
func (n *node) stretchKeys() map[uint64]oracle.Key {
	keys := map[uint64]oracle.Key{}
	if n.merge != nil { // a scan would wait for the transfer, and the sweep must do nothing
		return keys
	}
	listed := n.scan()
	for key, found := range listed {
		keys[uint64(keyID(key).Space)*stretches+found.Position/(storage.ScanEnd/stretches)+1] = key
	}
	if len(keys) < len(listed) {
		return nil
	}
	return keys
}

// sweepStretch takes one step, and reports whether the pass goes on.
func (n *node) sweepStretch(keys map[uint64]oracle.Key) bool {
	n.session.Unlock()
	n.lapseHolds()
	p, before := n.pass, n.db.Vector()
	var err error
	p.cursor, err = n.session.Sweep(p.cursor, p.Horizon)
	n.session.Unlock()
	written := n.db.Vector().Beyond(before)
	if len(written) == 0 {
		return n.survived("a sweep", err) && p.cursor != 0
	}
	key, found := keys[p.cursor]
	if id, lacking := n.has.Lacks(p.known); lacking {
		n.fail(Sweep, "%s swept %v without %s, which a member had", n.name, key, n.describeWrite(id))
	} else if !found || n.merge != nil || n.db.Epoch() != p.Epoch {
		n.fail(Sweep, "%s swept an unlisted key, during a transfer or in another epoch", n.name)
	}
	if v := n.history.Value(key, n.has); v.Live(clockAt(p.Time)) || !v.Exists {
		n.tally[sweptLitter]++
		n.removals = append(n.removals, removal{len(n.writes), n.has, p.orphans, n.joins(), p.full && len(p.absent) > 0})
	} else {
		n.tally[sweptKeys]++
	}
	if len(p.absent) > 0 {
		n.tally[pressedSweeps]++
	}
	edit := crdt.Edit{First: written[0], Count: 1} // only its last dot matters
	n.recordWrite(key, oracle.Command{Verb: oracle.Sweep, Clock: clockAt(p.Time), Stable: new(p.stable)}, n.has, edit)
	return n.survived("a sweep", err) && n.read(key) != nil
}
