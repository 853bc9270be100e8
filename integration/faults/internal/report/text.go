// Package report shows a judged history, as text and as a timeline in one HTML
// file. It may import check and history.
package report

import (
	"fmt"
	"strings"

	"github.com/sluicedb/sluice/integration/faults/internal/check"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

const shownInText = 5 // violations of each checker

// Failures counts the checkers that found a violation.
func Failures(results []check.Result) (failed int) {
	for _, r := range results {
		if r.Count > 0 {
			failed++
		}
	}
	return failed
}

func totals(h *history.History) string {
	ops, flushes := map[history.Outcome]int{}, map[history.Outcome]int{}
	for i := range h.Ops {
		ops[h.Ops[i].Outcome]++
	}
	for _, f := range h.Flushes {
		flushes[f.Outcome]++
	}
	outcomes := func(count map[history.Outcome]int) string {
		return fmt.Sprintf("%d ok, %d failed, %d unknown", count[history.OK], count[history.Failed], count[history.Unknown])
	}
	faults := 0
	for _, f := range h.Faults {
		if len(f.Steps) > 0 {
			faults++
		}
	}
	return fmt.Sprintf("%.0f s, %d faults, %d state transfers; commands: %s; flushes: %s",
		h.Loaded.Seconds(), faults, h.Transfers, outcomes(ops), outcomes(flushes))
}

// Text returns the verdicts for a terminal.
func Text(h *history.History, results []check.Result) string {
	var text strings.Builder
	fmt.Fprintln(&text, totals(h))
	for _, r := range results {
		if r.Count == 0 {
			fmt.Fprintf(&text, "ok    %-12s  %d checked\n", r.Name, r.Checked)
		} else {
			fmt.Fprintf(&text, "FAIL  %-12s  violations: %d\n", r.Name, r.Count)
		}
		for _, v := range r.Violations[:min(len(r.Violations), shownInText)] {
			fmt.Fprintf(&text, "      %.3fs %v: %s\n", v.At.Seconds(), v.Node, v.What)
		}
	}
	failed := Failures(results)
	fmt.Fprintf(&text, "faults: %d passed, %d failed\n", len(results)-failed, failed)
	return text.String()
}
