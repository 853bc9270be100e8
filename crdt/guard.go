package crdt

import (
	"bytes"

	"github.com/sluicedb/sluice/internal/codec"
)

// The sweep removes a baseline once no member can still extend its run, and a wipe leaves none.
// But a step can come that no member knew of: one that its own node had lost, or that of a member
// which was removed. The step's total includes the deleted steps before it, so without the baseline
// they would count again.
//
// Either the step extends a run that the replica has seen and no longer holds, or the sweep takes
// a baseline whose run is alive here. In both cases the replica writes the baseline again, as an
// ordinary mutation of its own, before anybody reads the key. Keeping the baselines for ever would be
// simpler, but each node that crashed would then leave a tombstone for each counter that it had touched.

// Guard is a baseline that a key lacks.
type Guard struct {
	runMember []byte
	seen      run
}

// AddGuards writes the baselines. Clients see no change.
func (c *Change) AddGuards(guards []Guard) {
	for _, g := range guards {
		c.mutate(adds, baselineMember(g.runMember), g.seen.appendBaseline(nil))
	}
	c.quiet = true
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
		case len(m.removes) == 0:
		case m.flags == adds && isRun(m.member):
			guards = k.guardStep(guards, m, e.First)
		case m.flags == anywhere:
			k.baselineCells(func(baselines cell) { guards = k.guardSweep(guards, baselines, m, frame) })
		case m.flags == 0 && len(m.member) > 0 && m.member[0] == baselineTag:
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
	previous, next := readDotSet(nil, m.removes), readRun(m.payload)
	if len(previous) != 1 || previous[0].last >= first.Seq { // this very edit adds the step before
		return guards
	}
	seen := run{id: next.id, step: previous[0].last, total: next.total.minus(lastStep(m.payload))}
	return k.guardIfLacking(guards, Guard{m.member, seen})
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
	runCell := k.cell(runMember)
	if runCell == nil || runOrigin(runMember) == frame.Origin {
		return guards
	}
	seen, removes := deleted(baselines, runIn(runCell).id), readDotSet(nil, m.removes)
	for e := range baselines.entries {
		ofFrame := e.Dot.Origin == frame.Origin && e.Dot.Seq >= frame.Seq
		if seen.id != 0 && removes.has(e.Dot) && !ofFrame {
			return append(guards, Guard{bytes.Clone(runMember), seen})
		}
	}
	return guards
}

func (k *Key) guardIfLacking(guards []Guard, g Guard) []Guard {
	if deleted(k.cell(baselineMember(g.runMember)), g.seen.id).step >= g.seen.step {
		return guards
	}
	return append(guards, g)
}

func (k *Key) baselineCells(visit func(cell)) {
	if k.tree != nil && k.index.baselines == 0 {
		return
	}
	k.ascend([]byte{baselineTag}, func(c cell) bool {
		if c.member()[0] != baselineTag {
			return false
		}
		visit(c)
		return true
	})
}

// Join adds the encoded entries of a state transfer that are new to a replica at the vector had.
// It returns the baselines that k must be given, because an entry extends a run that had been deleted.
//
// A transfer brings only the last step of a run, so it does not show how many of those
// before it the delete had seen. They all count as deleted, as if the delete had come
// just before the last. That guess names the lowest step, so any true baseline overrides it.
func (k *Key) Join(entries []byte, had Vector) []Guard {
	var guessed []Guard
	for r := codec.NewReader(entries); r.More(); {
		e := ReadEntry(&r)
		if had.Has(e.Dot) { // it is here already, or was deleted
			continue
		}
		if isRun(e.Member) {
			if next := readRun(e.Payload); had.Has(Dot{e.Dot.Origin, next.id}) && k.cell(e.Member) == nil {
				guessed = append(guessed, Guard{bytes.Clone(e.Member), run{id: next.id, step: 1, total: next.total.minus(lastStep(e.Payload))}})
			}
		}
		k.editCell(cellEdit{entry: e, adds: true})
	}
	k.settle()
	return k.StillLacks(guessed)
}

// DropPart removes what a state transfer has doomed from about size bytes of cells, from a member on. It
// returns the member at which to go on, or nil, and the baselines that it has taken from runs which are alive.
func (k *Key) DropPart(from []byte, size int, doomed func(Dot) bool) (next []byte, guards []Guard) {
	next = k.dropSome(from, nil, size, doomed, func(c cell) {
		if member := c.member(); len(member) > 0 && member[0] == baselineTag {
			for e := range c.entries {
				guards = append(guards, Guard{bytes.Clone(member[1:]), readBaseline(e.Payload)})
			}
		}
	})
	k.settle()
	return next, k.StillLacks(guards)
}

// StillLacks returns those of some guards that k needs now.
func (k *Key) StillLacks(guards []Guard) (lacking []Guard) {
	for _, g := range guards {
		if runIn(k.cell(g.runMember)).id == g.seen.id {
			lacking = k.guardIfLacking(lacking, g)
		}
	}
	return lacking
}
