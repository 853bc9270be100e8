package check

import (
	"maps"
	"slices"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// identical checks that all nodes give the same final answer for every key, and
// that SYSTEM VERIFY found them alike after each fault.
func identical(h *history.History, r *Result) {
	for _, c := range h.Comparisons {
		if !c.Identical {
			r.violated(c.End, 0, "SYSTEM VERIFY found that replicas differ: %v", c.Differing)
		}
	}
	answers := map[string]*[history.Nodes]*history.Op{}
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.Final && answers[op.Key] == nil {
			answers[op.Key] = new([history.Nodes]*history.Op)
		}
		if op.Final && op.Outcome == history.OK {
			answers[op.Key][op.Node] = op
		}
	}
	for _, key := range slices.Sorted(maps.Keys(answers)) {
		first := answers[key][0]
		for n, op := range answers[key] {
			switch {
			case op == nil:
				r.violated(h.Loaded, history.Node(n), "there is no final answer for %s", key)
			case first == nil:
			case op.Value != first.Value || !slices.Equal(op.Members, first.Members):
				r.violated(op.End, op.Node, "%s ends as %d %v here, but as %d %v on %v", key, op.Value, op.Members, first.Value, first.Members, first.Node)
			case op.Value != 0 || len(op.Members) > 0:
				r.Checked++
			}
		}
	}
}
