package crdt

import (
	"bytes"

	"github.com/sluicedb/sluice/internal/codec"
)

// This file applies a state transfer to a key, and finds the guards that it or a wipe calls for. Unlike
// a frame, neither shows the single steps of a run.

// firstStep returns the dot at which the run began that an entry is, or is a baseline for.
func firstStep(e Entry) Dot {
	r := codec.NewReader(e.Payload)
	return Dot{runOrigin(e.Member), r.Uvarint()}
}

// Traces returns the first step of a run, if an entry of k is that run, or a baseline for it that is not in doubt.
func (k *Key) Traces(e Entry) (first Dot, ok bool) {
	if isRun(e.Member) || isBaseline(e.Member) && k.vouchesFor(e.Member[1:], firstStep(e).Seq) {
		return firstStep(e), true
	}
	return Dot{}, false
}

// straddles reports whether an entry is a run that began within a vector, and has gone on beyond it.
func straddles(e Entry, cut Vector) bool {
	return isRun(e.Member) && runOrigin(e.Member) == e.Dot.Origin && !cut.Has(e.Dot) && cut.Has(firstStep(e))
}

// allButLast returns the guard for a run that straddles a vector, and was deleted up to that.
func allButLast(e Entry, cut Vector) Guard {
	before := beforeLastStep(e.Payload)
	before.step, before.rough = cut.Get(e.Dot.Origin), true
	return Guard{bytes.Clone(e.Member), before}
}

// Join adds the encoded entries of a state transfer that are new to a replica at the vector had.
// It returns the guards that k must be given, because an entry belongs to a run of which it has kept no trace.
func (k *Key) Join(entries []byte, had Vector) []Guard {
	var guards []Guard
	for r := codec.NewReader(entries); r.More(); {
		e := ReadEntry(&r)
		if had.Has(e.Dot) { // it is here already, or was deleted
			continue
		}
		// The transfer's baselines come after its runs, so only the replica's own can vouch for one.
		if straddles(e, had) && k.cell(e.Member) == nil && !k.vouchesFor(e.Member, firstStep(e).Seq) {
			guards = append(guards, allButLast(e, had))
		} else if isBaseline(e.Member) && had.Has(firstStep(e)) {
			guards = k.doubtIfLate(guards, e.Member[1:], readBaseline(e.Payload))
		}
		k.editCell(cellEdit{entry: e, adds: true})
	}
	k.settle()
	return k.StillLacks(guards)
}

// Ending says which runs another replica has removed without a trace, by a wipe or the sweep.
type Ending struct {
	Seen  Vector               // what it had applied
	Ended func(first Dot) bool // whether a run that began within Seen is one of them
}

// GuardsAgainst returns the guards that k must be given, because it has later steps or baselines of those runs. It reads the whole key.
func (k *Key) GuardsAgainst(ending Ending) []Guard { return k.guardsAgainst(ending, nil, nil) }

// guardsAgainst looks at the cells with members in [from, to); a nil to is the end.
func (k *Key) guardsAgainst(ending Ending, from, to []byte) (guards []Guard) {
	if k.tree != nil && k.index.runs+k.index.baselines == 0 {
		return nil
	}
	k.ascend(from, func(c cell) bool {
		member := c.member()
		if to != nil && bytes.Compare(member, to) >= 0 {
			return false
		}
		if !isRun(member) && !isBaseline(member) {
			return true
		}
		for e := range c.entries {
			switch first := firstStep(e); {
			case !ending.Seen.Has(first) || !ending.Ended(first):
			case isBaseline(member):
				guards = append(guards, Guard{bytes.Clone(member[1:]), run{id: first.Seq}})
			case straddles(e, ending.Seen):
				guards = append(guards, allButLast(e, ending.Seen))
			}
		}
		return true
	})
	return k.StillLacks(guards)
}

// DropPart removes what a state transfer has doomed from about size bytes of cells, from a member on. It
// returns the member at which to go on, or nil, and the guards that those cells call for.
func (k *Key) DropPart(from []byte, size int, doomed func(Dot) bool, ending Ending) (next []byte, guards []Guard) {
	// A baseline that goes is written again if its run is alive, since an earlier part may have relied on it.
	next = k.dropSome(from, nil, size, doomed, func(c cell) {
		if member := c.member(); isBaseline(member) {
			for e := range c.entries {
				if seen := readBaseline(e.Payload); !seen.isDoubt() {
					guards = append(guards, Guard{bytes.Clone(member[1:]), seen})
				}
			}
		}
	})
	k.settle()
	return next, append(k.StillLacks(guards), k.guardsAgainst(ending, from, next)...)
}
