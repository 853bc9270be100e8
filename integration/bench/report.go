package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// report is the subcommand that merges files of results, and prints their tables.
func report(args []string) error {
	flags := flag.NewFlagSet("bench report", flag.ExitOnError)
	merged := flags.String("results", "", "a JSON `file` to write the merged figures to")
	chart := flags.String("chart", "", "an SVG `file` to draw the headline ratios in")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() == 0 {
		return errors.New("report needs the files that -results wrote, oldest first")
	}
	all, err := loadResults(flags.Args()...)
	if err != nil {
		return err
	}
	fmt.Print(all.markdown())
	if *merged != "" {
		if err := all.save(*merged); err != nil {
			return err
		}
	}
	if *chart == "" {
		return nil
	}
	rows, missing := all.chartRows()
	if len(rows) == 0 {
		return errors.New("the files hold no headline figure to draw; `make bench-quick` takes them")
	}
	if len(missing) > 0 {
		fmt.Fprintln(os.Stderr, "bench: the chart lacks these rows, which were not measured:", strings.Join(missing, "; "))
	}
	return writeFile(*chart, drawChart(rows))
}

// text lays a contest out for a terminal.
func (o *outcome) text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, f := range o.Figures {
		for _, s := range f.Scores {
			var ratios []string
			for _, r := range f.Ratios {
				if r.Of == s.Contestant {
					ratios = append(ratios, rounded(r.Median)+" of "+r.To)
				}
			}
			_, _ = fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", f.Name, s.Contestant, s.in(1), strings.Join(ratios, "; "))
		}
	}
	_ = table.Flush() // a Builder takes all
	return text.String()
}

// p99Of returns the figure that has the p99 of a rate, or nil.
func (o *outcome) p99Of(f *figure) *figure {
	if load, isRate := strings.CutSuffix(f.Name, rateSuffix); isRate {
		return o.figure(load + p99Suffix)
	}
	return nil
}

// markdown returns tables in the form of docs/reference/performance.md: for each peer
// one of the rates that have a p99, and then one of all other figures.
func (r *results) markdown() string {
	rates, others := map[string][]string{}, []string(nil)
	byMeasure := func(a, b outcome) int { return cmp.Compare(placeOf(a.Measure), placeOf(b.Measure)) }
	for _, o := range slices.SortedStableFunc(slices.Values(r.Contests), byMeasure) {
		for _, f := range o.Figures {
			load, isP99 := strings.CutSuffix(f.Name, p99Suffix)
			switch p99 := o.p99Of(&f); {
			case p99 != nil && len(f.Ratios) > 0:
				for _, ratio := range f.Ratios {
					rates[ratio.To] = append(rates[ratio.To], o.rateRow(&f, p99, ratio))
				}
			case isP99 && o.figure(load+rateSuffix) != nil && len(f.Ratios) > 0: // it is in its rate's row
			default:
				others = append(others, o.plainRows(&f)...)
			}
		}
	}
	var tables []string
	for _, peer := range slices.Sorted(maps.Keys(rates)) {
		head := row("Measure", "Thousands a second", "Sluice", peer, "Ratio", "p99 in ms: Sluice, "+peer)
		tables = append(tables, head+"|---|---|---|---|---|---|\n"+strings.Join(rates[peer], ""))
	}
	if len(others) > 0 {
		tables = append(tables, row("Measure", "", "Sluice", "Peer", "Ratio")+"|---|---|---|---|---|\n"+strings.Join(others, ""))
	}
	return strings.Join(tables, "\n")
}

func row(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += strings.TrimSuffix(" "+cell, " ") + " |"
	}
	return line + "\n"
}

func (o *outcome) rateRow(f, p99 *figure, r ratio) string {
	var latencies []string
	for _, s := range []*score{p99.score(r.Of), p99.score(r.To)} {
		if s != nil {
			latencies = append(latencies, rounded(s.Median))
		}
	}
	return row("`"+o.Measure+"`", labelled(strings.TrimSuffix(f.Name, rateSuffix), r.Of),
		f.score(r.Of).in(1000), f.score(r.To).in(1000), f.ratioCell(r), strings.Join(latencies, ", "))
}

// plainRows returns a row for each ratio, and for each score that is in none.
func (o *outcome) plainRows(f *figure) (rows []string) {
	measure, name := "`"+o.Measure+"`", o.Title+": "+f.Name
	for _, r := range f.Ratios {
		rows = append(rows, row(measure, labelled(name, r.Of), f.score(r.Of).in(1), r.To+": "+f.score(r.To).in(1), f.ratioCell(r)))
	}
	for _, s := range f.Scores {
		switch {
		case slices.ContainsFunc(f.Ratios, func(r ratio) bool { return r.Of == s.Contestant || r.To == s.Contestant }):
		case isPeer(s.Contestant):
			rows = append(rows, row(measure, name, "", s.Contestant+": "+s.in(1), ""))
		default:
			rows = append(rows, row(measure, labelled(name, s.Contestant), s.in(1), "", ""))
		}
	}
	return rows
}

// labelled adds a contestant's name to that of a row, unless the column's head says as much.
func labelled(name, contestant string) string {
	if contestant == "Sluice" {
		return name
	}
	return name + " (" + contestant + ")"
}

// ratioCell is bold for a loss.
func (f *figure) ratioCell(r ratio) string {
	if f.advantage(r).Median < 1 {
		return "**" + times(r.Median) + "**"
	}
	return times(r.Median)
}

// times writes a ratio with two decimals, unless that would be too many digits or too few.
func times(ratio float64) string {
	if ratio >= 10 || ratio < 0.1 {
		return rounded(ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}
