package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chartRow is one line of the chart. Its ratios are turned so that more than 1 is a win.
type chartRow struct {
	group, label string
	advantage    summary
	p99          *summary // nil if the figure has none
	setup        setup
}

// The layout, in pixels. The width is about that of a README.
const (
	chartWidth  = 830
	chartMargin = 16
	rowHeight   = 20
	headHeight  = 112
	// A bar is as long for a half as for double. It stops at this ratio or its inverse, and its label says the rest.
	widestRatio = 4
)

// panel is a column of bars that grow from a line at 1.
type panel struct {
	title         string
	centre, reach float64
}

var (
	figurePanel = panel{"Rate, time or size", 400, 120}
	p99Panel    = panel{"Its p99 latency", 692, 80}
)

// The chart paints its own background, so it can be read on a page whose theme is not the browser's.
// Blue and orange stay apart for readers who confuse red and green.
const chartStyle = `<style>
svg { --paper: #ffffff; --ink: #1f2328; --faint: #59636e; --grid: #d8dee4; --win: #0969da; --loss: #c2410c; }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9198a1; --grid: #30363d; --win: #4493f8; --loss: #fb8f44; } }
text { font: 13px -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: var(--ink); }
.paper { fill: var(--paper); } .title { font-size: 16px; } .title, .head, .loss { font-weight: 600; } .faint { fill: var(--faint); font-size: 12px; }
.win { fill: var(--win); } .loss { fill: var(--loss); } .grid { stroke: var(--grid); } .even, .spread { stroke: var(--ink); }
</style>
`

// x returns where a ratio lies.
func (p panel) x(ratio float64) float64 {
	return p.centre + p.reach*min(max(math.Log(ratio)/math.Log(widestRatio), -1), 1)
}

// canvas collects SVG elements.
type canvas struct{ bytes.Buffer }

func (c *canvas) text(x, y float64, anchor, class, text string) {
	fmt.Fprintf(&c.Buffer, `<text x="%.1f" y="%.1f" text-anchor="%s" class="%s">%s</text>`+"\n", x, y, anchor, class, html.EscapeString(text))
}

func (c *canvas) line(x1, y1, x2, y2 float64, class string) {
	fmt.Fprintf(&c.Buffer, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" class="%s"/>`+"\n", x1, y1, x2, y2, class)
}

// drawChart returns an SVG image of some rows, of which there is at least one.
func drawChart(rows []chartRow) []byte {
	var c canvas
	c.text(chartMargin, 28, "start", "title", "How many times better Sluice does than its peer")
	c.text(chartMargin, 48, "start", "faint", "Orange bars, left of 1, are losses. For a time or a size, 2 means half the peer's. A thin line is the spread of several runs.")
	for _, p := range []panel{figurePanel, p99Panel} {
		c.text(p.centre, 78, "middle", "head", p.title)
		for ratio := 1.0 / widestRatio; ratio <= widestRatio; ratio *= 2 {
			c.text(p.x(ratio), 96, "middle", "faint", fmt.Sprint(ratio))
		}
	}
	y := float64(headHeight) // the middle of the next row
	for i, r := range rows {
		if i == 0 || r.group != rows[i-1].group {
			c.text(chartMargin, y+8, "start", "head", r.group)
			y += rowHeight + 4
		}
		c.text(chartMargin+10, y+4, "start", "label", r.label)
		c.bar(figurePanel, y, r.advantage)
		if r.p99 != nil {
			c.bar(p99Panel, y, *r.p99)
		}
		y += rowHeight
	}
	for _, line := range captions(rows) {
		y += 16
		c.text(chartMargin, y, "start", "faint", line)
	}
	const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f" role="img">
<title>Ratios of Sluice to its peers</title>
%s<rect width="100%%" height="100%%" rx="6" class="paper"/>
%s</svg>
`
	return fmt.Appendf(nil, frame, chartWidth, y+chartMargin, chartStyle, c.Bytes())
}

// bar draws one ratio around y, on its part of the grid.
func (c *canvas) bar(p panel, y float64, advantage summary) {
	for ratio := 1.0 / widestRatio; ratio <= widestRatio; ratio *= 2 {
		c.line(p.x(ratio), y-rowHeight/2, p.x(ratio), y+rowHeight/2, "grid")
	}
	end, least, most := p.x(advantage.Median), p.x(advantage.Least), p.x(advantage.Most)
	class, anchor, labelAt := "win", "start", max(end, most)+5
	if advantage.Median < 1 {
		class, anchor, labelAt = "loss", "end", min(end, least)-5
	}
	fmt.Fprintf(&c.Buffer, `<rect x="%.1f" y="%.1f" width="%.1f" height="12" class="%s"/>`+"\n", min(end, p.centre), y-6, math.Abs(end-p.centre), class)
	if least != most {
		c.line(least, y, most, y, "spread")
	}
	c.line(p.centre, y-rowHeight/2, p.centre, y+rowHeight/2, "even")
	c.text(labelAt, y+4, anchor, class, times(advantage.Median))
}

// captions names each machine and set of versions that the rows come from.
func captions(rows []chartRow) (lines []string) {
	for _, r := range rows {
		var versions []string
		for _, program := range []string{"Sluice", "Valkey", "Kvrocks", "etcd"} {
			if version := r.setup.Versions[program]; version != "" {
				versions = append(versions, program+" "+version)
			}
		}
		for _, line := range []string{r.setup.Machine, strings.Join(versions, ", ")} {
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
