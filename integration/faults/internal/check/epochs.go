package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

const searchTimeout = 2 * time.Minute

// register is the sequential model: one epoch, which only flushes raise, and
// which each node follows without ever going back.
type register struct {
	epoch uint64
	// doubtful counts flushes of unknown outcome that nothing has needed yet.
	// Spending them late spares the search a branch for each.
	doubtful uint64
	floors   [history.Nodes]uint64
}

// reach raises the epoch with doubtful flushes.
func (s *register) reach(epoch uint64) bool {
	if epoch > s.epoch+s.doubtful {
		return false
	}
	if epoch > s.epoch {
		s.epoch, s.doubtful = epoch, s.doubtful-(epoch-s.epoch)
	}
	return true
}

// step is one atomic action on the register. It reports whether it is legal.
type step struct {
	history.Span
	node  history.Node
	what  string
	epoch uint64
	apply func(*register) bool
}

// flushSteps splits an OK in two, because readers may see both epochs between
// the commit and the last confirmation.
func flushSteps(f history.Flush) []step {
	switch f.Outcome {
	case history.Failed:
		return nil
	case history.Unknown:
		return []step{{f.Span, f.Node, "a flush of unknown outcome", 0, func(s *register) bool { s.doubtful++; return true }}}
	}
	commit := func(s *register) bool {
		legal := f.Epoch > s.epoch && s.reach(f.Epoch-1)
		s.epoch = f.Epoch
		return legal
	}
	confirm := func(s *register) bool {
		for _, n := range f.Promised() {
			s.floors[n] = max(s.floors[n], f.Epoch)
		}
		return s.epoch >= f.Epoch
	}
	return []step{{f.Span, f.Node, "a flush", f.Epoch, commit}, {f.Span, f.Node, "the OK of a flush", f.Epoch, confirm}}
}

// sightings returns, for each node and epoch, the report that ended first and
// the one that began last. Any order that suits those two suits the rest.
func sightings(h *history.History) (steps []step) {
	type sight struct {
		node  history.Node
		epoch uint64
	}
	index := map[sight]int{}
	for _, op := range h.Ops {
		if op.Outcome != history.OK {
			continue
		}
		at := sight{op.Node, op.EpochAfter}
		i, known := index[at]
		if !known {
			first := step{op.Span, at.node, "a command", at.epoch, func(s *register) bool {
				legal := at.epoch >= s.floors[at.node] && s.reach(at.epoch)
				s.floors[at.node] = at.epoch
				return legal
			}}
			i, index[at], steps = len(steps), len(steps), append(steps, first, first)
		}
		if op.End < steps[i].End {
			steps[i].Span = op.Span
		}
		if op.Start > steps[i+1].Start {
			steps[i+1].Span = op.Span
		}
	}
	return steps
}

// epochs checks that flushes, and the epochs that nodes report, are linearizable.
func epochs(h *history.History, r *Result) {
	steps := sightings(h)
	r.Checked = len(steps)
	if r.Checked == 0 {
		return
	}
	for _, f := range h.Flushes {
		steps = append(steps, flushSteps(f)...)
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.Start, b.Start) })
	ops := make([]porcupine.Operation, len(steps))
	for i, s := range steps {
		ops[i] = porcupine.Operation{Input: s, Call: int64(s.Start), Return: int64(s.End)}
	}
	verdict, info := porcupine.CheckOperationsVerbose(porcupine.Model{
		Init: func() any { return register{epoch: h.FirstEpoch} },
		Step: func(state, input, _ any) (bool, any) {
			next := state.(register)
			legal := input.(step).apply(&next)
			return legal, next
		},
	}, ops, searchTimeout)
	switch verdict {
	case porcupine.Ok:
	case porcupine.Illegal:
		s := firstLeftOut(ops, info).Input.(step)
		r.violated(s.End, s.node, "no order of the flushes explains %s in epoch %d", s.what, s.epoch)
	default:
		r.violated(h.Loaded, 0, "porcupine reached no verdict in %v", searchTimeout)
	}
}

// firstLeftOut returns the operation at which the longest legal order is stuck.
func firstLeftOut(ops []porcupine.Operation, info porcupine.LinearizationInfo) porcupine.Operation {
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	stuck := -1
	for i, op := range ops {
		if !slices.Contains(longest, i) && (stuck < 0 || op.Return < ops[stuck].Return) {
			stuck = i
		}
	}
	return ops[stuck]
}
