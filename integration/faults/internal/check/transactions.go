package check

import (
	"slices"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// transactions checks that keys which are only ever counted up together read alike.
func transactions(h *history.History, r *Result) {
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.Outcome != history.OK || len(op.Parts) == 0 {
			continue
		}
		low, high := slices.Min(op.Parts), slices.Max(op.Parts)
		if low != high {
			r.violated(op.End, op.Node, "the keys of %s are %v, which is part of a transaction", op.Key, op.Parts)
		}
		if high != 0 {
			r.Checked++
		}
	}
}
