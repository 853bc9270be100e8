package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// results is what a JSON file holds.
type results struct {
	Contests []outcome `json:"contests"`
}

// outcome is the figures of one contest. It has its own setup, since a file can hold several runs.
type outcome struct {
	Measure     string   `json:"measure"`
	Title       string   `json:"title"`
	Contestants []string `json:"contestants"`
	Setup       setup    `json:"setup"`
	Figures     []figure `json:"figures"`
}

// figure is one thing that was measured.
type figure struct {
	Name           string  `json:"name"`
	HigherIsBetter bool    `json:"higher_is_better"`
	Scores         []score `json:"scores"`
	Ratios         []ratio `json:"ratios,omitempty"`
}

// score is one contestant's samples of a figure.
type score struct {
	Contestant string `json:"contestant"`
	summary
	Samples samples `json:"samples"`
}

// ratio is one contestant's median over another's. Its spread is that of the ratios within each round of turns.
type ratio struct {
	Of string `json:"of"`
	To string `json:"to"`
	summary
}

// summary is a median and a spread.
type summary struct {
	Median float64 `json:"median"`
	Least  float64 `json:"least"`
	Most   float64 `json:"most"`
}

func summarize(s samples) summary { return summary{s.median(), slices.Min(s), slices.Max(s)} }

// in gives the median and any spread as multiples of a unit.
func (s summary) in(unit float64) string {
	if s.Least == s.Most {
		return rounded(s.Median / unit)
	}
	return fmt.Sprintf("%s (%s–%s)", rounded(s.Median/unit), rounded(s.Least/unit), rounded(s.Most/unit))
}

// The ends of the names of figures that belong together, such as "SET, a second" and "SET, p99 ms".
const (
	rateSuffix = ", a second"
	p99Suffix  = ", p99 ms"
	cpuSuffix  = ", CPU µs a command"
)

// higherIsBetter tells rates and shares from times and sizes, by the end of a figure's name.
func higherIsBetter(figure string) bool {
	return slices.ContainsFunc([]string{"a second", "%", "share", "held"}, func(end string) bool { return strings.HasSuffix(figure, end) })
}

// otherBuild ends the name of a contestant that runs the binary of -against.
const otherBuild = " (the other build)"

// isPeer reports whether a contestant is one that the others are compared with.
func isPeer(name string) bool {
	return slices.ContainsFunc([]string{"Valkey", "Kvrocks", "etcd", noStream}, func(peer string) bool { return strings.HasPrefix(name, peer) })
}

func (o *outcome) figure(name string) *figure {
	if i := slices.IndexFunc(o.Figures, func(f figure) bool { return f.Name == name }); i >= 0 {
		return &o.Figures[i]
	}
	return nil
}

// score returns nil if the contestant has none, or if f is nil.
func (f *figure) score(contestant string) *score {
	if f == nil {
		return nil
	}
	if i := slices.IndexFunc(f.Scores, func(s score) bool { return s.Contestant == contestant }); i >= 0 {
		return &f.Scores[i]
	}
	return nil
}

// add takes one sample. A run that failed to measure, and so divided by zero, leaves none.
func (o *outcome) add(name, contestant string, value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return
	}
	if o.figure(name) == nil {
		o.Figures = append(o.Figures, figure{Name: name, HigherIsBetter: higherIsBetter(name)})
	}
	f := o.figure(name)
	if f.score(contestant) == nil {
		f.Scores = append(f.Scores, score{Contestant: contestant})
	}
	s := f.score(contestant)
	s.Samples = append(s.Samples, value)
	s.summary = summarize(s.Samples)
}

// compares reports whether the ratio of one contestant to another is of interest. Each of Sluice's is compared
// with each peer and with its other build. Where there is no peer, the first is compared with the rest.
func (o *outcome) compares(of, to string) bool {
	switch {
	case of == to || isPeer(of) || strings.HasSuffix(of, otherBuild):
		return false
	case strings.HasSuffix(to, otherBuild):
		return to == of+otherBuild
	case slices.ContainsFunc(o.Contestants, isPeer):
		return isPeer(to)
	}
	return of == o.Contestants[0]
}

// compare works out the ratios, once all samples are in.
func (o *outcome) compare() {
	for i := range o.Figures {
		f := &o.Figures[i]
		for _, of := range f.Scores {
			for _, to := range f.Scores {
				if o.compares(of.Contestant, to.Contestant) && to.Least > 0 {
					f.Ratios = append(f.Ratios, ratioOf(of, to))
				}
			}
		}
	}
}

func ratioOf(of, to score) ratio {
	var rounds samples
	for i := range min(len(of.Samples), len(to.Samples)) {
		rounds = append(rounds, of.Samples[i]/to.Samples[i])
	}
	return ratio{of.Contestant, to.Contestant, summary{of.Median / to.Median, slices.Min(rounds), slices.Max(rounds)}}
}

// advantage turns a ratio so that more than 1 is a win, whichever way the figure points.
func (f *figure) advantage(r ratio) summary {
	if f.HigherIsBetter {
		return r.summary
	}
	return summary{1 / r.Median, 1 / r.Most, 1 / r.Least}
}

// merge adds contests, each in place of an earlier run of the same. A contest is
// replaced whole, so that every ratio stays one between figures of the same run.
func (r *results) merge(contests ...outcome) {
	for _, c := range contests {
		r.Contests = slices.DeleteFunc(r.Contests, func(old outcome) bool {
			return old.Measure == c.Measure && old.Title == c.Title && slices.Equal(old.Contestants, c.Contestants)
		})
		r.Contests = append(r.Contests, c)
	}
}

func (r *results) save(file string) error {
	text, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	return writeFile(file, append(text, '\n'))
}

func writeFile(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o644)
}

// loadResults merges files in the order given.
func loadResults(files ...string) (merged results, err error) {
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return merged, err
		}
		var part results
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&part); err != nil {
			return merged, fmt.Errorf("%s is not a file that -results wrote: %w", file, err)
		}
		merged.merge(part.Contests...)
	}
	return merged, nil
}
