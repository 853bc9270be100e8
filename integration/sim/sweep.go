package sim

import (
	"slices"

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
	pressed       bool          // the sweeper is short of room, and waits for no absent member
	absent        []int         // those members
}

// earlySweep is a sweep of bookkeeping that could not wait for some writes.
type earlySweep struct {
	write           int
	orphans, absent []int // as in its pass
	transfers       int   // that the run had seen by then
}

// sweep is the turn of a member's sweeper.
func (n *node) sweep() {
	if n.batch != nil && !n.commit() || n.full() || n.pass == nil && !n.db.SweepDue() {
		return
	}
	if n.pass == nil {
		n.pass = &pass{pressed: n.chance(0.3)}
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
	for id := range n.writes {
		if n.writes[id].node == m.index && !m.has.Has(id) {
			p.orphans = append(p.orphans, id)
		}
	}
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
		n.earlySweeps = append(n.earlySweeps, earlySweep{len(n.writes), p.orphans, p.absent, n.joins()})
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

// revives reports whether a view holds what a replica cannot count exactly: an increment that the sweep
// did not wait for, if a state transfer has run since. The transfer may have skipped the
// steps, or the baseline, that tell what had been deleted. The other case is outlivesWipe.
func (r *run) revives(key oracle.Key, view oracle.Writes) bool {
	for _, early := range r.earlySweeps {
		sweep := &r.writes[early.write]
		if sweep.key != key || early.transfers == r.joins() {
			continue
		}
		for id := range r.writes {
			unheard := !r.admits(sweep.epoch, id) || slices.Contains(early.orphans, id) || slices.Contains(early.absent, r.writes[id].node)
			if r.countsConcurrently(id, key, early.write) && view.Has(id) && unheard {
				return true
			}
		}
	}
	return r.outlivesWipe(key, view)
}

// joins counts the times that a node may have got writes by state transfer.
func (r *run) joins() int { return r.tally[transfers] + r.tally[keptWrites] }

// countsConcurrently reports whether a write is an increment of a key, and is concurrent with another write.
func (r *run) countsConcurrently(id int, key oracle.Key, other int) bool {
	w := &r.writes[id]
	return w.key == key && (w.command.Verb == oracle.Inc || w.command.Verb == oracle.Dec) && !r.writes[other].past.Has(id) && !w.past.Has(other)
}
