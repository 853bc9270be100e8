package feed

import (
	"testing"
	"time"

	"github.com/sluicedb/sluice/storage"
)

func TestAReaderPausesLongerUnderHeavyWritesAndNeverWhileBehind(t *testing.T) {
	const ms = time.Millisecond
	var g gathering
	now := time.Now()
	for _, step := range []struct {
		what        string
		after, want time.Duration
		bytes       int
	}{
		{"the first batch", 0, shortestGather, 500_000},
		{"20,000 small writes a second", 8 * ms, shortestGather, 18_000},
		{"twice the calm rate", 125 * ms / 2, 2 * shortestGather, 512 << 10},
		{"a full batch", 20 * ms, 0, storage.FollowBatch},
		{"the little that it left", ms, longestGather, 100},
		{"one large write after a lull", time.Second, shortestGather, 900_000},
	} {
		now = now.Add(step.after)
		g.read(step.bytes, now)
		if got, again := g.takePause(), g.takePause(); got != step.want || again != 0 {
			t.Errorf("after %s the pauses are %v and %v, not %v and 0", step.what, got, again, step.want)
		}
	}
}
