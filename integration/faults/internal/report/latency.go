package report

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

const plotHeight = 180 // pixels, as in the template

// command is what the plots need of a plain command or a decided one.
type command struct {
	history.Span
	node    history.Node
	outcome history.Outcome
	decided bool
}

func commandsOf(h *history.History) iter.Seq[command] {
	return func(yield func(command) bool) {
		for i := range h.Ops {
			if op := &h.Ops[i]; !yield(command{op.Span, op.Node, op.Outcome, false}) {
				return
			}
		}
		for i := range h.Calls {
			if call := &h.Calls[i]; !yield(command{call.Span, call.Node, call.Outcome, true}) {
				return
			}
		}
	}
}

// latencyPlot shows how long answered commands took, over all nodes.
type latencyPlot struct {
	Grid   []gridLine
	Curves []curve
}

// curve is one kind of command. Its paths are SVG, with a point for each second and a gap where none was answered.
type curve struct {
	Kind                string
	Count               int
	MedianPath, P99Path string
	Median, P99, Most   time.Duration // of the whole run
}

func plotLatency(h *history.History, x func(time.Duration) int) latencyPlot {
	plain, decided := bySecond{}, bySecond{}
	for c := range commandsOf(h) {
		samples := plain
		if c.decided {
			samples = decided
		}
		if second := c.Start.Truncate(time.Second); c.outcome == history.OK {
			samples[second] = append(samples[second], c.End-c.Start)
		}
	}
	curves := []curve{plain.curve("plain", x), decided.curve("decided", x)}
	return latencyPlot{grid(plotHeight), slices.DeleteFunc(curves, func(c curve) bool { return c.Count == 0 })}
}

// bySecond holds latencies by the second in which their commands began.
type bySecond map[time.Duration][]time.Duration

func (samples bySecond) curve(kind string, x func(time.Duration) int) curve {
	var all []time.Duration
	var median, p99 []byte
	for _, second := range slices.Sorted(maps.Keys(samples)) {
		latencies, pen := samples[second], 'L'
		slices.Sort(latencies)
		all = append(all, latencies...)
		if samples[second-time.Second] == nil {
			pen = 'M'
		}
		at := x(second + time.Second/2)
		median = fmt.Appendf(median, "%c%d %dh1", pen, at, y(quantile(latencies, 0.5), plotHeight))
		p99 = fmt.Appendf(p99, "%c%d %dh1", pen, at, y(quantile(latencies, 0.99), plotHeight))
	}
	if len(all) == 0 {
		return curve{}
	}
	slices.Sort(all)
	return curve{kind, len(all), string(median), string(p99), quantile(all, 0.5), quantile(all, 0.99), quantile(all, 1)}
}

func quantile(sorted []time.Duration, share float64) time.Duration {
	return sorted[min(int(share*float64(len(sorted))), len(sorted)-1)]
}
