package main

import (
	"context"
	"strings"
	"testing"
)

func TestAContestAlternatesAndComparesMedians(t *testing.T) {
	var out strings.Builder
	values := []float64{300_400, 100, 0.012345, 200, 250_000, 125_000}
	side := func(name string) contestant {
		return contestant{name, func(context.Context) (servers, error) { return nil, nil }, func(_ servers, note note) error {
			note("rate", values[0])
			values = values[1:]
			return nil
		}}
	}
	if err := (&bench{runs: 3, out: &out}).contest(t.Context(), "Title", side("a"), side("b")); err != nil {
		t.Fatal(err)
	}
	const want = "Title; median (spread) of 3 runs rate a 250,000 (0.0123 to 300,000) rate b 200 (100 to 125,000) a / b = 1,250"
	if got := strings.Join(strings.Fields(out.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
