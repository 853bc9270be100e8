package storage

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestABusyNodePutsOffACheckpointWithinBounds(t *testing.T) {
	value := strings.Repeat("v", 1000)
	for name, c := range map[string]struct {
		keys        int
		least, most float64 // log at which it is due, in usual dues
	}{
		"few dirty keys are cheap to write": {10, 1, 1.1},
		"some wait in proportion":           {250, 1.8, 2.8},
		"many wait up to the limit":         {5000, busyLogFactor, busyLogFactor + 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			f, now := start(t, true, 64<<20), time.Now().Add(time.Second)
			f.opts.World.Now = func() time.Time { return now }
			db := f.DB()
			f.checkpoint()
			dues := func() float64 {
				return float64(db.log.Written()-db.stored.Position) / float64(f.opts.checkpointEvery())
			}
			for i := 0; !db.checkpointDue(); i++ {
				f.set(fmt.Sprint("key", i%c.keys), value)
				now = now.Add(lull + time.Millisecond)
				if db.checkpointDue() != (dues() > 1) {
					t.Fatalf("in a lull after %.2f dues, due is %v", dues(), db.checkpointDue())
				}
				now = now.Add(-lull)
			}
			if dues() < c.least || dues() > c.most {
				t.Errorf("due after %.2f times the usual log, want %v to %v", dues(), c.least, c.most)
			}
		})
	}
}
