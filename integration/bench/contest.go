package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
)

// samples is one figure from each run.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// percentile returns the least sample that so many per cent of them do not exceed.
func (s samples) percentile(percent float64) float64 {
	const slack = 1e-9 // 99.9% of 1,000 must not round up to 1,000
	rank := int(math.Ceil(percent/100*float64(len(s)) - slack))
	return slices.Sorted(slices.Values(s))[max(rank, 1)-1]
}

// rounded keeps three digits.
func rounded(value float64) string {
	if value == 0 {
		return "0"
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // 9.999 has two digits before its point
	digits := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	if digits <= 0 {
		return humanize.Comma(int64(value))
	}
	return fmt.Sprintf("%.*f", digits, value)
}

// note records one figure of a run. The end of its name says whether more is better: see higherIsBetter.
type note func(figure string, value float64)

// contestant is one side of a contest. Each run gets new servers, which are stopped after it.
type contestant struct {
	name  string
	start starter
	run   func(s servers, note note) error
}

// contest has the contestants take turns, so that a change in the machine falls on all. It prints and keeps the figures.
func (b *bench) contest(ctx context.Context, title string, contestants ...contestant) error {
	return b.takeTurns(ctx, title, b.lineUp(title, contestants))
}

// lineUp leaves out what -skip names. With -against, it has the other build follow each of Sluice's contestants.
func (b *bench) lineUp(title string, contestants []contestant) (chosen []contestant) {
	for _, c := range contestants {
		if b.skips(title) || b.skips(c.name) {
			continue
		}
		chosen = append(chosen, c)
		if b.against != "" && !isPeer(c.name) {
			chosen = append(chosen, b.onOtherBuild(c))
		}
	}
	return chosen
}

// onOtherBuild returns a contestant that does as c does, with the binary of -against.
func (b *bench) onOtherBuild(c contestant) contestant {
	swap := func() { b.sluice, b.against = b.against, b.sluice }
	start := func(ctx context.Context) (servers, error) {
		swap()
		defer swap()
		return c.start(ctx)
	}
	run := func(s servers, note note) error {
		swap()
		defer swap()
		return c.run(s, note)
	}
	return contestant{c.name + otherBuild, start, run}
}

func (b *bench) takeTurns(ctx context.Context, title string, contestants []contestant) error {
	if len(contestants) == 0 {
		return nil
	}
	found := outcome{Measure: b.measure, Title: title, Setup: b.setup}
	for _, c := range contestants {
		found.Contestants = append(found.Contestants, c.name)
	}
	for range b.runs {
		for _, c := range contestants {
			s, err := c.start(ctx)
			if err == nil {
				err = c.run(s, func(figure string, value float64) { found.add(figure, c.name, value) })
			}
			s.stop()
			if err != nil {
				b.print(title+"; up to its failure", found.text())
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	found.compare()
	b.results.merge(found)
	b.print(fmt.Sprintf("%s; median (spread) of %d runs", title, b.runs), found.text())
	return nil
}
