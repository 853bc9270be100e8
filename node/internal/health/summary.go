package health

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/node/admin"
)

// A verdict that could not be renewed for this long says nothing about the present.
const verdictLife = time.Minute

// Summary is a verdict in brief. The zero Summary is that of a node that has none yet.
type Summary struct {
	Known    bool
	Age      time.Duration
	Problems int
	Critical bool
	Codes    []string // sorted, each once
}

// Summarize sums up the problems that were found some time ago.
func Summarize(problems []admin.Problem, age time.Duration) Summary {
	summary := Summary{Known: age < verdictLife, Age: age, Problems: len(problems)}
	for _, problem := range problems {
		summary.Critical = summary.Critical || problem.Severity == admin.Critical
		summary.Codes = append(summary.Codes, problem.Code)
	}
	slices.Sort(summary.Codes)
	summary.Codes = slices.Compact(summary.Codes)
	return summary
}

// Word is ok, unknown, or the severity of the worst problem.
func (s Summary) Word() string {
	switch {
	case !s.Known:
		return "unknown"
	case s.Critical:
		return string(admin.Critical)
	case s.Problems > 0:
		return string(admin.Warning)
	}
	return "ok"
}
