package check

import "github.com/sluicedb/sluice/integration/faults/internal/history"

// copies reports each restore or standby that did not hold exactly the source's data.
func copies(h *history.History, r *Result) {
	for _, c := range h.Copies {
		r.Checked += c.Keys
		if c.Fault != "" {
			r.violated(c.End, 0, "%s: %s", c.What, c.Fault)
		}
	}
}
