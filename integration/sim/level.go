package sim

import (
	"slices"

	"github.com/sluicedb/sluice/storage"
)

// raiseRate is the chance in each round that a node of format 1 leaves it.
const raiseRate = 0.01

// raiseFormat is a member's pledge to stay at level 2. Its large keys then move into pages.
func (n *node) raiseFormat() {
	if n.opts.InitialFormat == storage.Format2 {
		return
	}
	n.logf("raises its format")
	n.tally[raisedFormats]++
	n.opts.InitialFormat = storage.Format2 // a simulated disk has no FORMAT file
	n.survived("raising the format", n.store.RaiseFormat(storage.Format2))
}

// atLevel2 reports whether every member has pledged.
func (r *run) atLevel2() bool {
	return !slices.ContainsFunc(r.nodes, func(n *node) bool { return n.opts.InitialFormat != storage.Format2 })
}
