package report

import (
	_ "embed" // for the page
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/check"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// The chart's geometry, in pixels. The template knows the same heights.
const (
	minWidth   = 1180
	perSecond  = 7
	laneTop    = 124
	laneHeight = 84
	laneGap    = 10
	dot        = 3
)

// The ends of the latency axis, which is logarithmic.
const fastest, slowest = 100 * time.Microsecond, 6 * time.Second

//go:embed timeline.html
var pageSource string

var page = template.Must(template.New("timeline").Funcs(template.FuncMap{
	"millis":  func(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) },
	"seconds": func(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) },
}).Parse(pageSource))

// mark is a stretch of the time axis with a caption.
type mark struct {
	X, Width     int
	Class, Label string
	Detail       string
}

type lane struct {
	Node       history.Node
	Top        int
	Dots       map[history.Outcome]string // SVG paths
	Outages    []mark
	Violations []mark
}

type gridLine struct {
	Y     int
	Label string
}

type chart struct {
	*history.History
	Totals         string
	Results        []check.Result
	Failures       int
	Width, Height  int
	Turns, Flushed []mark
	Ticks          []mark
	Grid           []gridLine
	Lanes          [history.Nodes]lane
	Latency        latencyPlot

	length time.Duration
}

// Timeline writes a page that needs no other file and runs no script.
func Timeline(w io.Writer, h *history.History, results []check.Result) error {
	c := chart{History: h, Totals: totals(h), Results: results, Failures: Failures(results), length: h.Loaded}
	if len(h.Ops) > 0 {
		c.length = max(c.length, h.Ops[len(h.Ops)-1].End)
	}
	c.length += time.Second
	c.Width, c.Height = max(minWidth, int(c.length.Seconds()*perSecond)), laneTop+history.Nodes*(laneHeight+laneGap)+16
	c.drawAxes()
	c.drawOps()
	c.drawEvents()
	c.Latency = plotLatency(h, c.x)
	return page.Execute(w, c)
}

func (c *chart) x(t time.Duration) int { return int(float64(t) / float64(c.length) * float64(c.Width)) }

func y(latency time.Duration, height int) int {
	share := math.Log(float64(min(max(latency, fastest), slowest))/float64(fastest)) / math.Log(float64(slowest/fastest))
	return int((1 - share) * float64(height-dot))
}

func (c *chart) mark(s history.Span, class, label, detail string) mark {
	return mark{c.x(s.Start), max(2, c.x(s.End)-c.x(s.Start)), class, label, detail}
}

func (c *chart) drawAxes() {
	for t := time.Duration(0); t < c.length; t += 10 * time.Second {
		c.Ticks = append(c.Ticks, mark{X: c.x(t), Label: fmt.Sprintf("%.0f s", t.Seconds())})
	}
	c.Grid = grid(laneHeight)
}

func grid(height int) (lines []gridLine) {
	for latency := time.Millisecond; latency < slowest; latency *= 10 {
		lines = append(lines, gridLine{y(latency, height), latency.String()})
	}
	return lines
}

// drawOps draws each cell of a grid once, so the page grows with the length of the run and not with its load.
func (c *chart) drawOps() {
	type series struct {
		node    history.Node
		outcome history.Outcome
	}
	type cell struct {
		series
		x, y int
	}
	drawn, paths := map[cell]bool{}, map[series][]byte{}
	for command := range commandsOf(c.History) {
		at := cell{series{command.node, command.outcome}, c.x(command.Start) / dot * dot, y(command.End-command.Start, laneHeight) / dot * dot}
		if !drawn[at] {
			drawn[at], paths[at.series] = true, fmt.Appendf(paths[at.series], "M%d %dh2", at.x, at.y+1)
		}
	}
	for _, n := range history.All() {
		c.Lanes[n] = lane{Node: n, Top: laneTop + int(n)*(laneHeight+laneGap), Dots: map[history.Outcome]string{}}
	}
	for s, path := range paths {
		c.Lanes[s.node].Dots[s.outcome] = string(path)
	}
}

func (c *chart) drawEvents() {
	for _, f := range c.Faults {
		if len(f.Steps) > 0 {
			c.Turns = append(c.Turns, c.mark(f.Span, "fault", f.Nemesis, strings.Join(f.Steps, "\n")))
		}
	}
	for _, f := range c.Flushes {
		detail := f.Error
		if f.Outcome == history.OK {
			detail = fmt.Sprintf("epoch %d, promised for %v", f.Epoch, f.Promised())
		}
		c.Flushed = append(c.Flushed, c.mark(f.Span, string(f.Outcome), f.Node.String(), detail))
	}
	for _, e := range c.Outages {
		c.Lanes[e.Node].Outages = append(c.Lanes[e.Node].Outages, c.mark(e.Span, "outage", e.What, ""))
	}
	for _, r := range c.Results {
		for _, v := range r.Violations {
			l := &c.Lanes[v.Node]
			l.Violations = append(l.Violations, c.mark(history.Span{Start: v.At, End: v.At}, "violation", r.Name, v.What))
		}
	}
}
