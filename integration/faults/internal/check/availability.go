package check

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// MaxSilence is how long a running node may go without answering a read, or a
// write. It is long so that a busy machine fails nothing. That hides no node
// that waits for its peers, because a nemesis holds its fault for longer than
// this unless every running node answers.
const MaxSilence = 15 * time.Second

// availability checks that running nodes neither refuse, fall silent nor crash.
func availability(h *history.History, r *Result) {
	for _, incident := range h.Incidents {
		r.violated(incident.End, incident.Node, "%s", incident.What)
	}
	for _, n := range history.All() {
		outages := slices.DeleteFunc(slices.Clone(h.Outages), func(e history.Event) bool { return e.Node != n })
		var reads, writes []time.Duration
		for _, op := range h.Ops {
			switch {
			case op.Node != n:
			case op.Outcome == history.OK && op.Kind.Reads():
				reads = append(reads, op.End)
			case op.Outcome == history.OK:
				writes = append(writes, op.End)
			case op.Refusal != "" && !slices.ContainsFunc(outages, func(e history.Event) bool { return e.Overlaps(op.Span) }):
				r.violated(op.End, n, "a running node refused to %s %s: %s", op.Kind, op.Key, op.Refusal)
			}
		}
		r.Checked += len(reads) + len(writes)
		for _, gap := range silences(reads, outages, h.Loaded) {
			r.violated(gap.End, n, "a running node answered no read since %.3fs", gap.Start.Seconds())
		}
		for _, gap := range silences(writes, outages, h.Loaded) {
			r.violated(gap.End, n, "a running node answered no write since %.3fs", gap.Start.Seconds())
		}
	}
}

// silences returns the gaps between answers that are too long, outages aside.
func silences(answers []time.Duration, outages []history.Event, loaded time.Duration) (gaps []history.Span) {
	answers = append(answers, 0, loaded)
	slices.Sort(answers)
	for i := 1; i < len(answers) && answers[i] <= loaded; i++ {
		gap := history.Span{Start: answers[i-1], End: answers[i]}
		silent := gap.End - gap.Start
		for j := 0; j < len(outages) && silent > MaxSilence; j++ {
			silent -= max(0, min(gap.End, outages[j].End)-max(gap.Start, outages[j].Start))
		}
		if silent > MaxSilence {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}
