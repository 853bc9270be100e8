package words

import "testing"

func TestSpansHaveAtMostTwoUnits(t *testing.T) {
	for seconds, want := range map[float64]string{
		0: "0s", 0.0124: "12ms", 1.26: "1.3s", 61.4: "1m1s", 3725: "1h2m", 200_000: "2d7h",
	} {
		if got := Span(seconds); got != want {
			t.Errorf("%v seconds: got %s, want %s", seconds, got, want)
		}
	}
}

func TestModesNamesOnlyTheExceptions(t *testing.T) {
	modes := []string{"strict", "ordered", "local", "ordered", "local", "ordered"}
	if got, want := Modes(modes), "ordered; local in databases 2, 4; strict in database 0"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}
