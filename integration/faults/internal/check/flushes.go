package check

import (
	"slices"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// promise returns the newest flush whose OK had spoken for op's node before op began.
func promise(h *history.History, op *history.Op) (latest *history.Flush) {
	for i := range h.Flushes {
		f := &h.Flushes[i]
		if f.End < op.Start && (latest == nil || f.Epoch > latest.Epoch) && slices.Contains(f.Promised(), op.Node) {
			latest = f
		}
	}
	return latest
}

// flushes checks both halves of an OK: no later read shows what was written
// before the call, and no later write lands in an epoch that the flush ended.
// The first half goes by the rig's clock alone, whatever epoch a node claims.
func flushes(h *history.History, r *Result) {
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.Outcome != history.OK || op.Kind.Reads() {
			continue
		}
		if f := promise(h, op); f != nil && op.EpochAfter < f.Epoch {
			r.violated(op.End, op.Node, "a write to %s went to epoch %d, and so is lost, after the OK for epoch %d", op.Key, op.EpochAfter, f.Epoch)
		}
	}
	for _, k := range keysOf(h, history.Increment, history.ReadCounter, history.Add, history.ReadSet, history.Assign, history.ReadRegister) {
		byValue := map[int64]fact{}
		for _, write := range k.writes {
			byValue[write.Value] = write
		}
		for _, read := range k.reads {
			f := promise(h, read.Op)
			if f == nil {
				continue
			}
			flushed := func(write fact) bool { return write.Op != nil && write.Outcome == history.OK && write.End < f.Start }
			if !slices.ContainsFunc(k.writes, flushed) {
				continue
			}
			r.Checked++
			if showsFlushed(read, k.writes, byValue, flushed) {
				r.violated(read.End, read.Node, "%s shows data from before the flush to epoch %d, which said OK at %.3fs", read.Key, f.Epoch, f.End.Seconds())
			}
		}
	}
}

func showsFlushed(read fact, writes []fact, byValue map[int64]fact, flushed func(fact) bool) bool {
	switch read.Kind {
	case history.ReadRegister:
		return flushed(byValue[read.Value])
	case history.ReadSet:
		return slices.ContainsFunc(read.Members, func(m int64) bool { return flushed(byValue[m]) })
	}
	var total bounds
	for _, write := range writes {
		if !flushed(write) && write.Outcome != history.Failed && write.Start <= read.End {
			total.possible(write.Value)
		}
	}
	return !total.hold(read.Value)
}
