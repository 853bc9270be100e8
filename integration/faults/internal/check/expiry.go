package check

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// clockSlack covers the rounding of a deadline, and drift between the rig's clock and the time of day.
const clockSlack = 50 * time.Millisecond

// expiry checks that a key shows until its deadline and no longer, and that one
// whose life was extended is never lost.
func expiry(h *history.History, r *Result) {
	slack := clockSlack + h.ClockError
	for _, k := range keysOf(h, history.Lease, history.Extend, history.ReadLease) {
		i := slices.IndexFunc(k.writes, func(f fact) bool { return f.Kind == history.Lease })
		if i < 0 {
			continue
		}
		lease, deadline := k.writes[i], time.Duration(k.writes[i].Value)
		extensions := slices.DeleteFunc(k.writes, func(f fact) bool { return f.Kind == history.Lease || f.Outcome == history.OK && f.Value == 0 })
		safe := slices.DeleteFunc(slices.Clone(extensions), func(f fact) bool { return sweepMayMiss(h, f, deadline) })
		for _, read := range k.reads {
			extended, kept := read.Value != 0, anyBinds(safe, read)
			over := read.Start > deadline+slack && !skewed(h, read.Span)
			due := read.End < deadline-slack && lease.binds(read) && !skewed(h, history.Span{Start: lease.Start, End: read.End})
			if kept || over || due {
				r.Checked++
			}
			switch {
			case kept && !extended:
				r.violated(read.End, read.Node, "%s has lost the longer life that it was given", read.Key)
			case extended && !slices.ContainsFunc(extensions, func(f fact) bool { return f.reaches(read) }):
				r.violated(read.End, read.Node, "%s has a longer life that nobody gave it", read.Key)
			case over && read.Mortal:
				r.violated(read.End, read.Node, "%s shows after its deadline at %.3fs", read.Key, deadline.Seconds())
			case due && !extended && !read.Mortal:
				r.violated(read.End, read.Node, "%s is gone before its deadline at %.3fs", read.Key, deadline.Seconds())
			}
		}
	}
}

func skewed(h *history.History, during history.Span) bool {
	return slices.ContainsFunc(h.Faults, func(f history.Fault) bool { return f.Nemesis == history.Skew && f.Overlaps(during) })
}

// sweepMayMiss reports whether the sweep need not wait for an extension: only a clock
// that was set back let it succeed, or its node was removed before the next sync.
func sweepMayMiss(h *history.History, f fact, deadline time.Duration) bool {
	return f.End > deadline-clockSlack && skewed(h, f.Span) || slices.ContainsFunc(h.Outages, func(e history.Event) bool {
		return e.What == history.Removed && e.Node == f.Node && e.Overlaps(history.Span{Start: f.Start, End: f.spread})
	})
}
