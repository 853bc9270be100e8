package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// samples is one figure from each run.
type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

// String gives the median and the spread.
func (s samples) String() string {
	if len(s) == 1 {
		return rounded(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", rounded(s.median()), rounded(slices.Min(s)), rounded(slices.Max(s)))
}

// rounded keeps three digits.
func rounded(value float64) string {
	if value == 0 {
		return "0"
	}
	digits := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	if unit := math.Pow10(-digits); digits <= 0 {
		return humanize.Comma(int64(math.Round(value/unit) * unit))
	}
	return fmt.Sprintf("%.*f", digits, value)
}

// note records one figure of a run.
type note func(figure string, value float64)

// contestant is one side of a contest. Each run gets new servers, which are stopped after it.
type contestant struct {
	name  string
	start starter
	run   func(s servers, note note) error
}

// contest has the contestants take turns, so that a change in the machine falls on all. It
// prints each figure with the ratio of the first contestant's median to each other's.
func (b *bench) contest(ctx context.Context, title string, contestants ...contestant) error {
	type cell struct{ figure, name string }
	var figures []string
	results := map[cell]samples{}
	for range b.runs {
		for _, c := range contestants {
			s, err := c.start(ctx)
			if err == nil {
				err = c.run(s, func(figure string, value float64) {
					if !slices.Contains(figures, figure) {
						figures = append(figures, figure)
					}
					results[cell{figure, c.name}] = append(results[cell{figure, c.name}], value)
				})
			}
			s.stop()
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, figure := range figures {
		first := results[cell{figure, contestants[0].name}]
		for i, c := range contestants {
			ratio, own := "", results[cell{figure, c.name}]
			if i > 0 && first != nil && own != nil && own.median() != 0 {
				ratio = fmt.Sprintf("%s / %s = %s", contestants[0].name, c.name, rounded(first.median()/own.median()))
			}
			if own != nil {
				_, _ = fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", figure, c.name, own, ratio)
			}
		}
	}
	err := table.Flush()
	b.print(fmt.Sprintf("%s; median (spread) of %d runs", title, b.runs), text.String())
	return err
}
