package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// floor is the least value that each register may show, by the node that writes it.
type floor [history.Nodes]int64

func (f *floor) join(o floor) {
	for i := range f {
		f[i] = max(f[i], o[i])
	}
}

// view is what one node has shown its one client of registers, in one life and epoch.
type view struct {
	life  int
	epoch uint64
	seen  floor // the causal past of all that the client has read and written
}

type assignment struct {
	key   string
	value int64
}

// causal checks that a node that shows a write also shows all that the writer
// had seen, and that no register goes back.
func causal(h *history.History, r *Result) {
	var views [history.Nodes]view
	writers, pasts := map[string]history.Node{}, map[assignment]view{}
	for _, f := range registerFacts(h) {
		v := &views[f.Node]
		if f.life != v.life || f.life == midWipe || f.Outcome == history.OK && f.EpochAfter != v.epoch {
			*v = view{life: f.life, epoch: f.EpochAfter}
		}
		writer, written := writers[f.Key]
		past, known := pasts[assignment{f.Key, f.Value}]
		switch {
		case f.Kind == history.Assign:
			writers[f.Key], pasts[assignment{f.Key, f.Value}] = f.Node, *v
			if f.settled() {
				v.seen[f.Node] = f.Value
			}
		case f.Value != 0 && !known:
			r.violated(f.End, f.Node, "%s is %d, which nobody had written", f.Key, f.Value)
		case f.settled() && written:
			v.read(f, writer, past, r)
		}
	}
}

func (v *view) read(f fact, writer history.Node, past view, r *Result) {
	if v.seen[writer] > 0 && writer != f.Node {
		r.Checked++
	}
	if f.Value < v.seen[writer] {
		r.violated(f.End, f.Node, "%s is %d, but this node has shown %d or a write that depends on it", f.Key, f.Value, v.seen[writer])
	}
	v.seen[writer] = max(v.seen[writer], f.Value)
	if past.epoch == v.epoch {
		v.seen.join(past.seen)
	}
}

// registerFacts puts each write before any read that can have seen it.
func registerFacts(h *history.History) (facts []fact) {
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.Kind == history.Assign && op.Outcome != history.Failed || op.Kind == history.ReadRegister && op.Outcome == history.OK {
			facts = append(facts, place(h, op))
		}
	}
	moment := func(f fact) time.Duration {
		if f.Kind == history.Assign {
			return f.Start
		}
		return f.End
	}
	slices.SortStableFunc(facts, func(a, b fact) int { return cmp.Compare(moment(a), moment(b)) })
	return facts
}
