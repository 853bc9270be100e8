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

func TestMemoryIsGivenBackTwiceAfterHeavyWork(t *testing.T) {
	var w restWatch
	allocated := uint64(0)
	for _, c := range []struct{ work, want uint64 }{{0, 0}, {leastHeadroom / 2, 0}, {2 * leastHeadroom, 2}, {0, 0}} {
		allocated += c.work
		var got uint64
		for range 200 {
			allocated += 1000
			if w.tick(allocated) {
				got++
			}
		}
		if got != c.want {
			t.Errorf("after %d bytes: %d times, want %d", c.work, got, c.want)
		}
	}
}
