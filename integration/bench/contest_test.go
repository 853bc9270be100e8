package main

import (
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// scripted returns contestants that note the next of some values, as a figure, in each run.
func scripted(figure string, values []float64, names ...string) (all []contestant) {
	for _, name := range names {
		all = append(all, contestant{name, nothing, func(_ servers, note note) error {
			note(figure, values[0])
			values = values[1:]
			return nil
		}})
	}
	return all
}

func TestAContestAlternatesAndComparesMedians(t *testing.T) {
	var out strings.Builder
	b := &bench{runs: 3, out: &out}
	if err := b.contest(t.Context(), "Title", scripted("rate", []float64{300_400, 100, 0.012345, 200, 250_000, 125_000}, "a", "b")...); err != nil {
		t.Fatal(err)
	}
	const want = "Title; median (spread) of 3 runs rate a 250,000 (0.0123–300,000) 1,250 of b rate b 200 (100–125,000)"
	if got := strings.Join(strings.Fields(out.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMediansAndPercentiles(t *testing.T) {
	var thousand samples
	for i := range 1000 {
		thousand = append(thousand, float64(1000-i))
	}
	got := []float64{samples{9, 1, 2}.median(), samples{4, 1}.median(), samples{7}.percentile(99),
		thousand.percentile(0), thousand.percentile(50), thousand.percentile(99), thousand.percentile(99.9), thousand.percentile(100)}
	if want := []float64{2, 2.5, 7, 1, 500, 990, 999, 1000}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheOtherBuildTakesTurnsAndSkippedContestantsDoNot(t *testing.T) {
	b := &bench{sluice: "new", against: "old", runs: 2, out: io.Discard, measure: "strings", skip: regexp.MustCompile("^strings/Kv|Unwanted")}
	var turns []string
	side := func(name string) contestant {
		start := func(context.Context) (servers, error) {
			turns = append(turns, name+" starts "+b.sluice)
			return nil, nil
		}
		return contestant{name, start, func(_ servers, note note) error {
			note("a second", map[string]float64{"new": 30, "old": 20}[b.sluice])
			return nil
		}}
	}
	err := errors.Join(b.contest(t.Context(), "Wanted", side("Sluice"), side("Valkey"), side("Kvrocks")), b.contest(t.Context(), "Unwanted", side("Sluice")))
	if want := slices.Repeat([]string{"Sluice starts new", "Sluice starts old", "Valkey starts new"}, 2); err != nil || !slices.Equal(turns, want) {
		t.Fatalf("the turns were %q, with the error %v", turns, err)
	}
	want := []ratio{{"Sluice", "Sluice" + otherBuild, summary{1.5, 1.5, 1.5}}, {"Sluice", "Valkey", summary{1, 1, 1}}}
	if got := b.results.Contests; len(got) != 1 || !slices.Equal(got[0].Figures[0].Ratios, want) {
		t.Errorf("the results are %+v", got)
	}
}

func TestSluiceRunsToACheckpointAndAPeerIsSentAsMuch(t *testing.T) {
	// lasts sends so many requests each second, and returns the seconds until the turn is over.
	lasts := func(turn *turn, rate int, second *int) int {
		for *second = 1; ; *second++ {
			if over, err := turn.over(t.Context(), progress{*second * rate, time.Duration(*second) * time.Second}); over || err != nil {
				return *second
			}
		}
	}
	var second int
	writes := (&bench{least: 10 * time.Second, peerMost: time.Minute}).untilCheckpoint()
	check := func(what string, turn *turn, rate, want int) {
		t.Helper()
		if got := lasts(turn, rate, &second); got != want {
			t.Errorf("%s ran for %d s, not %d", what, got, want)
		}
	}
	everyEight := func(context.Context) float64 { return float64(second / 8) }
	check("a peer that follows nobody", &turn{length: writes}, 100, 10)
	check("Sluice", &turn{length: writes, checkpoints: everyEight}, 100, 16)
	check("a faster peer", &turn{length: writes}, 200, 8)
	check("a slower peer", &turn{length: writes}, 10, 16)
	if got := (&turn{length: writes}).left(progress{400, 2 * time.Second}); got != 6*time.Second {
		t.Errorf("a faster peer has %v left after 2 of its 8 seconds", got)
	}
	writes.peerMost = 12 * time.Second
	check("a slower peer with a limit", &turn{length: writes}, 10, 12)
	reads := &length{least: 3 * time.Second}
	check("Sluice's reads", &turn{length: reads, checkpoints: everyEight}, 100, 3)
	check("a peer's reads", &turn{length: reads}, 500, 3)
}
