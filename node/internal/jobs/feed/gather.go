package feed

import (
	"time"

	"github.com/sluicedb/sluice/storage"
)

const (
	shortestGather = 5 * time.Millisecond
	longestGather  = 25 * time.Millisecond
	// Up to calmRate bytes of frames a second, the pause is the shortest. Above that it grows in proportion.
	calmRate = 4 << 20
)

// gathering has a reader that has reached the end of the log pause, so that frames pile up. Each batch costs
// the node a wake-up and, for DR, a sync and a reply. A calm node can spare those often, and so keeps the lag
// short. A busy one takes them from its writers.
type gathering struct {
	since time.Time // when the reader last reached the end
	bytes int       // that it has read since
	pause time.Duration
}

// read notes a batch of frames.
func (g *gathering) read(bytes int, now time.Time) {
	g.bytes += bytes
	if bytes >= storage.FollowBatch { // more is waiting
		return
	}
	rate := float64(g.bytes) / max(now.Sub(g.since), shortestGather).Seconds()
	pause := time.Duration(float64(shortestGather) * rate / calmRate)
	*g = gathering{since: now, pause: min(max(pause, shortestGather), longestGather)}
}

// takePause returns how long to wait before the next read, once.
func (g *gathering) takePause() (pause time.Duration) {
	pause, g.pause = g.pause, 0
	return pause
}
