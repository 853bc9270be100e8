package cli

import "testing"

func TestOnlyAHeapThatIsCheapToTraceIsKeptTight(t *testing.T) {
	for _, test := range []struct {
		live, traced uint64
		want         int
	}{{0, 0, 100}, {20 << 20, 1 << 20, 100}, {1000 << 20, 10 << 20, 20}, {1000 << 20, 200 << 20, 40}, {1000 << 20, 900 << 20, 100}} {
		if got := collectorPercent(test.live, test.traced); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}
