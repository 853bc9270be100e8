package replication

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

const maxSamples = 256

// lagClock remembers when this node first had each vector that some peer still
// lacks. Lag is then measured on one clock, whatever the peers' clocks say.
type lagClock struct{ samples []sample }

type sample struct {
	at     time.Time
	vector crdt.Vector
}

func (l *lagClock) sample(now time.Time, ours crdt.Vector, peers []*peer) {
	if n := len(l.samples); n == 0 || !l.samples[n-1].vector.Covers(ours) {
		l.samples = append(l.samples, sample{now, ours})
	}
	l.samples = slices.DeleteFunc(l.samples, func(s sample) bool {
		return !slices.ContainsFunc(peers, func(p *peer) bool { return !p.vector.Covers(s.vector) })
	})
	if len(l.samples) > maxSamples { // thin them out, keeping the oldest
		i := -1
		l.samples = slices.DeleteFunc(l.samples, func(sample) bool { i++; return i%2 == 1 })
	}
}

// Lag returns for how long this node has had a write that a peer lacks, to
// within a heartbeat. fresh is the peer's vector, if newer news of it is at hand.
func (r *Receiver) Lag(now time.Time, id string, fresh crdt.Vector) time.Duration {
	r.follow()
	has := fresh.Clone()
	if p := r.peer(id); p != nil && fresh == nil {
		has = p.vector
	}
	for _, s := range r.lag.samples {
		if !has.Covers(s.vector) {
			return now.Sub(s.at)
		}
	}
	return 0
}
