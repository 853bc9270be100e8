package cluster

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/internal/health"
)

const (
	noticeLife  = 5 * time.Second // a problem that lasts is met again on every heartbeat
	noticeRelog = time.Minute
	maxNotices  = 64
)

// notices holds the problems met on connections, which no state records. Each
// is logged once a minute at most, and shown in status for as long as it recurs.
type notices struct {
	log  *slog.Logger
	mu   sync.Mutex
	open map[string]notice // by the address it is about
}

type notice struct {
	fact         health.Notice
	seen, logged time.Time
}

func (n *notices) raise(about string, fact health.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(n.open, func(_ string, old notice) bool { return now.Sub(old.seen) > noticeRelog })
	entry, known := n.open[about]
	if !known && len(n.open) >= maxNotices {
		return
	}
	if since := now.Sub(entry.logged); since > noticeRelog || (entry.fact != fact && since > noticeLife) {
		n.log.Warn(health.Describe(fact))
		entry.logged = now
	}
	entry.fact, entry.seen = fact, now
	n.open[about] = entry
}

func (n *notices) resolve(about string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.open, about)
}

func (n *notices) list() []health.Notice {
	n.mu.Lock()
	defer n.mu.Unlock()
	var facts []health.Notice
	for _, about := range slices.Sorted(maps.Keys(n.open)) {
		if entry := n.open[about]; time.Since(entry.seen) < noticeLife {
			facts = append(facts, entry.fact)
		}
	}
	return facts
}
