package crdt

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluicedb/sluice/internal/codec"
)

// The sweep removes a baseline once no member can still extend its run, and a wipe leaves none.
// But a step can come that no member knew of: one that its own node had lost, or that of a member
// which was removed. The step's total includes the deleted steps before it, so without the baseline
// they would count again. Keeping the baselines for ever would prevent that, but each node that crashed
// would then leave a tombstone for each counter that it had touched.
//
// So the replica on which the late step and the removal meet writes a baseline again, as an ordinary
// mutation of its own, before anybody reads the key. That is exact where it gets the step in a frame,
// or still has the baseline that the sweep takes. Otherwise it has only the run's total and last step, and
// nobody knows any more how much of the rest was deleted. All of the rest then counts as deleted, by a rough baseline.
//
// A baseline's step is its rank among those of its run. It covers at least the run's steps up to that number.
//
// A delete can be late too. Its baseline then outlasts the removal of a later one, and would pass for the
// whole truth. So the replica on which those two meet writes a doubt beside it, which is a baseline of rank zero.

// Guard is a baseline that a key lacks.
type Guard struct {
	runMember []byte
	seen      run
}

// AddGuards writes the baselines. Clients see no change.
func (c *Change) AddGuards(guards []Guard) {
	c.addBest(guards)
	c.quiet = true
}

// addBest writes for each run only the best of some baselines, and one doubt. Replicas
// copy each other's baselines, so more than that would multiply.
func (c *Change) addBest(guards []Guard) {
	byPurpose := func(a, b Guard) int {
		return cmp.Or(bytes.Compare(a.runMember, b.runMember), cmp.Compare(a.seen.id, b.seen.id), count(a.seen.isDoubt())-count(b.seen.isDoubt()))
	}
	guards = slices.SortedStableFunc(slices.Values(guards), func(a, b Guard) int { return cmp.Or(byPurpose(a, b), b.seen.compareRank(a.seen)) })
	for _, g := range slices.CompactFunc(guards, func(a, b Guard) bool { return byPurpose(a, b) == 0 }) {
		c.mutate(adds, baselineMember(g.runMember), g.seen.appendBaseline(nil))
	}
}

func isRun(member []byte) bool {
	if kindOf(member) == None {
		return false
	}
	slot, _, _ := splitSlot(member)
	return len(slot) < len(member)
}

func runOrigin(runMember []byte) Origin {
	r := codec.NewReader(runMember[max(len(runMember)-originSize, 0):])
	return Origin(r.Uint64())
}

// GuardsFor returns the baselines that k must be given, if another replica's edit is
// not to bring deleted increments back. It comes before the edit is applied. frame is the dot at which its frame begins.
func (k *Key) GuardsFor(e *Edit, frame Dot) (guards []Guard) {
	for r := codec.NewReader(e.body); r.More(); {
		m := readMutation(&r)
		switch {
		case m.flags == adds && isBaseline(m.member):
			guards = k.doubtIfLate(guards, m.member[1:], readBaseline(m.payload))
		case len(m.removes) == 0:
		case m.flags == adds && isRun(m.member):
			guards = k.guardStep(guards, m, e.First)
		case m.flags == anywhere:
			k.baselineCells(func(baselines cell) { guards = k.guardSweep(guards, baselines, m, frame) })
		case m.flags == 0 && isBaseline(m.member):
			guards = k.guardSweep(guards, k.cell(m.member), m, frame)
		}
	}
	return guards
}

// guardStep looks at a step that extends a run. first is the dot at which its edit begins.
func (k *Key) guardStep(guards []Guard, m mutation, first Dot) []Guard {
	if k.cell(m.member) != nil {
		return guards
	}
	previous, before := readDotSet(nil, m.removes), beforeLastStep(m.payload)
	if len(previous) != 1 || previous[0].last >= first.Seq { // this very edit adds the step before
		return guards
	}
	if deleted(k.cell(baselineMember(m.member)), before.id).step >= previous[0].last {
		return guards
	}
	before.step = first.Seq - 1 // it is exact, so it takes the highest rank that it can
	return append(guards, Guard{m.member, before})
}

// guardSweep looks at a removal that may take a cell of baselines. A run's own writer may do that.
//
// So may the frame that has added them, which is a transaction that deletes twice, and writes them again. A guard
// goes ahead of the frame, so a copy of such a baseline would show other replicas a part of that transaction.
func (k *Key) guardSweep(guards []Guard, baselines cell, m mutation, frame Dot) []Guard {
	if baselines == nil {
		return guards
	}
	runMember := baselines.member()[1:]
	if runOrigin(runMember) == frame.Origin {
		return guards
	}
	var taken, left []run
	removes := readDotSet(nil, m.removes)
	for e := range baselines.entries {
		if ofFrame := e.Dot.Origin == frame.Origin && e.Dot.Seq >= frame.Seq; !removes.has(e.Dot) {
			left = append(left, readBaseline(e.Payload))
		} else if !ofFrame {
			taken = append(taken, readBaseline(e.Payload))
		}
	}
	alive := runIn(k.cell(runMember)).id
	for _, seen := range taken {
		outlasted, replaced := seen.id == alive, false
		for _, other := range left {
			outlasted = outlasted || other.id == seen.id
			replaced = replaced || other.id == seen.id && other.isDoubt() == seen.isDoubt() && other.compareRank(seen) >= 0
		}
		if outlasted && !replaced {
			guards = append(guards, Guard{bytes.Clone(runMember), seen})
		}
	}
	return guards
}

// doubtIfLate looks at a baseline that another replica has written, before it is added.
func (k *Key) doubtIfLate(guards []Guard, runMember []byte, seen run) []Guard {
	baselines := k.cell(baselineMember(runMember))
	if seen.isDoubt() || runIn(k.cell(runMember)).id == seen.id || deleted(baselines, seen.id).id != 0 || doubted(baselines, seen.id) {
		return guards
	}
	return append(guards, Guard{bytes.Clone(runMember), run{id: seen.id}})
}

// doubted reports whether some baselines hold a doubt for a run.
func doubted(baselines cell, id uint64) bool {
	for e := range baselines.entries {
		if seen := readBaseline(e.Payload); seen.id == id && seen.isDoubt() {
			return true
		}
	}
	return false
}

// vouchesFor reports whether k's baselines tell all that has been deleted of a run.
func (k *Key) vouchesFor(runMember []byte, id uint64) bool {
	baselines := k.cell(baselineMember(runMember))
	return deleted(baselines, id).id != 0 && !doubted(baselines, id)
}

// lacks reports whether k needs a guard. A run needs a baseline of that rank, and a baseline without its run needs a doubt.
func (k *Key) lacks(g Guard) bool {
	alive := runIn(k.cell(g.runMember)).id == g.seen.id
	if g.seen.isDoubt() {
		return !alive && k.vouchesFor(g.runMember, g.seen.id)
	}
	return alive && deleted(k.cell(baselineMember(g.runMember)), g.seen.id).step < g.seen.step
}

func (k *Key) baselineCells(visit func(cell)) {
	if k.tree != nil && k.index.baselines == 0 {
		return
	}
	k.ascend([]byte{baselineTag}, func(c cell) bool {
		if !isBaseline(c.member()) {
			return false
		}
		visit(c)
		return true
	})
}

// StillLacks returns those of some guards that k needs now.
func (k *Key) StillLacks(guards []Guard) (lacking []Guard) {
	for _, g := range guards {
		if k.lacks(g) {
			lacking = append(lacking, g)
		}
	}
	return lacking
}
