package dr

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodReader = "dr.reader"
	// A reader is live for this long after it was heard from. It is also how long a
	// destination waits for its stream after a restart.
	liveFor = 2500 * time.Millisecond
)

// readers remembers which process last read each stream on this member. A token
// cannot tell a destination from a copy of its disks; this can, while both run.
type readers struct {
	mu   sync.Mutex
	seen map[string]sighting // by stream
}

type sighting struct {
	Process string `json:"process"`
	Addr    string `json:"addr"`
	at      time.Time
}

func (r *readers) saw(req request) {
	if !req.Sure || len(req.Processes) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[string]sighting{}
	}
	maps.DeleteFunc(r.seen, func(_ string, s sighting) bool { return time.Since(s.at) > liveFor })
	r.seen[req.Stream] = sighting{req.Processes[0], req.Reader, time.Now()}
}

func (r *readers) answer(_ context.Context, _ raftfsm.Member, stream string) (sighting, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.seen[stream]; time.Since(s.at) <= liveFor {
		return s, nil
	}
	return sighting{}, nil
}

// uncontested returns a verdict if a process that the caller does not answer for is reading the stream.
func (d *DR) uncontested(ctx context.Context, req request) error {
	for _, a := range cluster.Poll[string, sighting](ctx, d.Cluster, d.members(), glanceTimeout/2, methodReader, req.Stream) {
		if other := a.Reply; other.Process != "" && !slices.Contains(req.Processes, other.Process) {
			return &verdict{Kind: contested, Why: fmt.Sprintf("another destination, at %s, is reading stream %s", other.Addr, req.Stream)}
		}
	}
	return nil
}
