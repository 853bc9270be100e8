package main

import (
	"encoding/xml"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// measured returns a contest of Sluice and Valkey. The values of each figure are theirs in turn.
func measured(measure string, figures map[string][]float64) outcome {
	o := outcome{Measure: measure, Title: "Title", Contestants: []string{"Sluice", "Valkey"},
		Setup: setup{Machine: "2 cores <of a kind>", Versions: map[string]string{"Valkey": "9.1.0"}}}
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		for i, value := range figures[name] {
			o.add(name, o.Contestants[i%2], value)
		}
	}
	o.compare()
	return o
}

var someResults = results{[]outcome{measured("strings", map[string][]float64{
	"SET, a second":   {400_000, 100_000, 300_000, 200_000, 500_000, 250_000},
	"SET, p99 ms":     {20, 10},
	"GET, a second":   {1000, 100_000},
	"GET, p99 ms":     {1, 4},
	"most memory, MB": {150, 100},
	"alone, ms":       {7},
	"disk, MB":        {3, 0},
})}}

func TestTablesMarkLossesWhicheverWayAFigurePoints(t *testing.T) {
	want := strings.ReplaceAll(`| Measure | Thousands a second | Sluice | Valkey | Ratio | p99 in ms: Sluice, Valkey |
|---|---|---|---|---|---|
| 'strings' | GET | 1.00 | 100 | **0.0100** | 1.00, 4.00 |
| 'strings' | SET | 400 (300–500) | 200 (100–250) | 2.00 | 20.0, 10.0 |

| Measure | | Sluice | Peer | Ratio |
|---|---|---|---|---|
| 'strings' | Title: alone, ms | 7.00 | | |
| 'strings' | Title: disk, MB | 3.00 | | |
| 'strings' | Title: disk, MB | | Valkey: 0 | |
| 'strings' | Title: most memory, MB | 150 | Valkey: 100 | **1.50** |
`, "'", "`")
	if got := someResults.markdown(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestALaterFileReplacesOnlyTheContestsThatItRepeats(t *testing.T) {
	rate := func(measure string, sluice float64) outcome {
		return measured(measure, map[string][]float64{"SET, a second": {sluice, 10}})
	}
	first, second := filepath.Join(t.TempDir(), "new", "1.json"), filepath.Join(t.TempDir(), "2.json")
	err := errors.Join((&results{[]outcome{rate("strings", 1), rate("durable", 2)}}).save(first), (&results{[]outcome{rate("mixed", 3), rate("strings", 4)}}).save(second))
	if err != nil {
		t.Fatal(err)
	}
	got, err := loadResults(first, second)
	if want := []outcome{rate("durable", 2), rate("mixed", 3), rate("strings", 4)}; err != nil || !reflect.DeepEqual(got.Contests, want) {
		t.Errorf("got %+v, with the error %v", got, err)
	}
	if err := os.WriteFile(second, []byte(`{"name": "another program's"}`), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := loadResults(second); err == nil || !strings.Contains(err.Error(), second) {
		t.Errorf("a foreign file gave the error %v", err)
	}
}

func TestTheChartDrawsWinsToTheRightAndLossesToTheLeft(t *testing.T) {
	rows, missing := someResults.chartRows()
	if len(rows) != 3 || len(missing) != len(headlines)-3 {
		t.Fatalf("the rows are %+v", rows)
	}
	if want := (summary{2, 1.5, 4}); rows[0].advantage != want {
		t.Errorf("SET has the advantage %v, not %v", rows[0].advantage, want)
	}
	type element struct {
		X     float64 `xml:"x,attr"`
		Width string  `xml:"width,attr"`
		Class string  `xml:"class,attr"`
		Text  string  `xml:",chardata"`
	}
	var svg struct {
		Bars  []element `xml:"rect"`
		Texts []element `xml:"text"`
	}
	if err := xml.Unmarshal(drawChart(rows), &svg); err != nil {
		t.Fatal(err)
	}
	want := []element{
		{0, "100%", "paper", ""},
		{400, "60.0", "win", ""}, {652, "40.0", "loss", ""}, // twice the rate, with twice the p99
		{280, "120.0", "loss", ""}, {692, "80.0", "win", ""}, // a hundredth of the rate stops at the edge
		{364.9, "35.1", "loss", ""}, // more memory
	}
	if !slices.Equal(svg.Bars, want) {
		t.Errorf("the bars are\n%v, not\n%v", svg.Bars, want)
	}
	for _, text := range []string{"2.00", "0.0100", "0.67", "memory under writes", "2 cores <of a kind>", "Valkey 9.1.0"} {
		if !slices.ContainsFunc(svg.Texts, func(e element) bool { return e.Text == text }) {
			t.Errorf("the chart does not say %q", text)
		}
	}
}

func TestEveryHeadlineNamesAMeasureAndAPeer(t *testing.T) {
	for _, h := range headlines {
		if placeOf(h.measure) < 0 || !isPeer(h.to) {
			t.Errorf("%+v", h)
		}
	}
}
