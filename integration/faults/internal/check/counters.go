package check

import "github.com/sluicedb/sluice/integration/faults/internal/history"

// bounds is the range of totals that some increments can add up to.
type bounds struct{ low, high int64 }

func (b *bounds) certain(delta int64) { b.low, b.high = b.low+delta, b.high+delta }

func (b *bounds) possible(delta int64) { b.low, b.high = b.low+min(delta, 0), b.high+max(delta, 0) }

func (b bounds) hold(total int64) bool { return b.low <= total && total <= b.high }

// counters checks that each read lies between the increments that it must
// reflect and those that it may.
func counters(h *history.History, r *Result) {
	for _, k := range keysOf(h, history.Increment, history.ReadCounter) {
		for _, read := range k.reads {
			var total bounds
			owed := false
			for _, write := range k.writes {
				if write.binds(read) {
					total.certain(write.Value)
					owed = true
				} else if write.reaches(read) {
					total.possible(write.Value)
				}
			}
			if owed {
				r.Checked++
			}
			if !total.hold(read.Value) {
				r.violated(read.End, read.Node, "%s is %d in epoch %d, but its increments allow only %d to %d",
					read.Key, read.Value, read.EpochAfter, total.low, total.high)
			}
		}
	}
}
