package node

import (
	"context"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/health"
)

const (
	monitorEvery = 2 * time.Second
	// Each member asks every other, so a large cluster is looked at less often.
	monitorPerPeer = 200 * time.Millisecond
)

// monitor keeps the latest verdict for INFO, which must answer at once and so cannot ask the members.
type monitor struct {
	stop func() // nil until start

	mu       sync.Mutex
	problems []admin.Problem
	asOf     time.Time // when the status that found them was begun
}

// start takes a status whenever nobody else has for a while.
func (m *monitor) start(n *Node) {
	m.stop = concurrent.Start(func(ctx context.Context) {
		for ctx.Err() == nil {
			pause := max(monitorEvery, time.Duration(len(n.cluster.View().Peers))*monitorPerPeer)
			if latest := m.summary(); !latest.Known || latest.Age >= pause {
				n.status(ctx)
			}
			concurrent.Sleep(ctx, pause/2)
		}
	})
}

func (m *monitor) close() {
	if m.stop != nil {
		m.stop()
	}
}

// note keeps a verdict, unless a later one has overtaken it.
func (m *monitor) note(problems []admin.Problem, asOf time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if asOf.After(m.asOf) {
		m.problems, m.asOf = problems, asOf
	}
}

func (m *monitor) summary() health.Summary {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.asOf.IsZero() {
		return health.Summary{}
	}
	return health.Summarize(m.problems, time.Since(m.asOf))
}
