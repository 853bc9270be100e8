package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
)

// leastHeadroom keeps a small heap from being collected over and over.
const leastHeadroom = 32 << 20

// paceCollector keeps the heap close to what is live, unless GOGC is set. Go lets
// a heap double between collections, to spread the cost of tracing it. But the
// cache and badger's buffers hold no pointers, and cost nothing to trace.
func (p Process) paceCollector(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var rest restWatch
	for percent := 100; p.Getenv("GOGC") == "" && concurrent.Sleep(ctx, 250*time.Millisecond); {
		metrics.Read(samples)
		if next := collectorPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		if rest.tick(samples[2].Value.Uint64()) {
			debug.FreeOSMemory()
		}
	}
}

// collectorPercent is in steps of ten, since each change stops the program for a moment.
func collectorPercent(live, traced uint64) int {
	headroom := max(leastHeadroom, 2*traced, live/5)
	return int(min(100, headroom*100/max(live, 1)/10*10))
}

// restWatch finds the times after heavy work at which to give memory back, which Go would put off for
// minutes. There are two, since badger lets go of its buffers one by one.
type restWatch struct {
	allocated, sinceRest uint64
	quiet                int // ticks
}

func (w *restWatch) tick(allocated uint64) bool {
	const little, first, last = 1 << 20, 8, 64
	grown := allocated - w.allocated
	w.allocated, w.quiet = allocated, w.quiet+1
	if grown > little {
		w.quiet, w.sinceRest = 0, w.sinceRest+grown
	}
	due := w.sinceRest > leastHeadroom && (w.quiet == first || w.quiet == last)
	if w.quiet == last {
		w.sinceRest = 0
	}
	return due
}
