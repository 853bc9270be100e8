package check

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

const (
	never    = time.Duration(math.MaxInt64)
	midWipe  = -1 // the life of an op that may have met either disk
	noneEver = time.Duration(-1)
)

// fact is an op, placed among the wipes and syncs of its history.
type fact struct {
	*history.Op
	life int // how often its node had been wiped
	// spread is the start of the first sync that gave every node what this op
	// wrote or saw. It is never if a wipe came first.
	spread time.Duration
	// synced is the start of the last sync that its node had completed in this life.
	synced time.Duration
}

func place(h *history.History, op *history.Op) fact {
	f := fact{Op: op, spread: never, synced: noneEver}
	born, dies := noneEver, never
	for _, wipe := range h.Wipes {
		switch {
		case wipe.Node != op.Node:
		case wipe.Overlaps(op.Span):
			f.life = midWipe
			return f
		case wipe.End < op.Start:
			f.life, born = f.life+1, wipe.End
		default:
			dies = min(dies, wipe.Start)
		}
	}
	next, _ := slices.BinarySearchFunc(h.Syncs, op.End, func(s history.Span, t time.Duration) int { return cmp.Compare(s.Start, t) })
	if next < len(h.Syncs) && h.Syncs[next].End < dies {
		f.spread = h.Syncs[next].Start
	}
	done, _ := slices.BinarySearchFunc(h.Syncs, op.Start, func(s history.Span, t time.Duration) int { return cmp.Compare(s.End, t) })
	if done > 0 && h.Syncs[done-1].Start > born {
		f.synced = h.Syncs[done-1].Start
	}
	return f
}

// settled reports whether the op is known to have run, and in which epoch and life.
func (f fact) settled() bool {
	return f.Outcome == history.OK && f.EpochBefore == f.EpochAfter && f.life != midWipe
}

// binds reports whether later must reflect all that f wrote or saw.
func (f fact) binds(later fact) bool {
	if !f.settled() || !later.settled() || f.EpochAfter != later.EpochAfter {
		return false
	}
	return f.Node == later.Node && f.life == later.life && f.End < later.Start || f.spread <= later.synced
}

// reaches reports whether read may reflect the write f.
func (f fact) reaches(read fact) bool {
	switch {
	case f.Outcome == history.Failed || f.Start > read.End:
		return false
	case f.Outcome == history.Unknown:
		return true
	}
	return f.EpochBefore <= read.EpochAfter && read.EpochBefore <= f.EpochAfter
}

// key is the traffic of one key: all its writes, and the reads that were answered.
type key struct{ writes, reads []fact }

// keysOf groups the ops of some kinds. Keys are short-lived, which keeps
// checks that are quadratic in one key's ops linear in the length of a run.
func keysOf(h *history.History, kinds ...history.Kind) []*key {
	var keys []*key
	named := map[string]*key{}
	for i := range h.Ops {
		op := &h.Ops[i]
		if !slices.Contains(kinds, op.Kind) {
			continue
		}
		k := named[op.Key]
		if k == nil {
			k = new(key)
			named[op.Key], keys = k, append(keys, k)
		}
		if !op.Kind.Reads() {
			k.writes = append(k.writes, place(h, op))
		} else if op.Outcome == history.OK {
			k.reads = append(k.reads, place(h, op))
		}
	}
	return keys
}
