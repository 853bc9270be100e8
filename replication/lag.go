package replication

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage"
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

// Lags is what a Receiver knew at one moment of how far its peers are behind. It is immutable.
type Lags struct {
	DB      *storage.DB // that it speaks of
	samples []sample
	vectors map[string]crdt.Vector
}

// Lags returns the peers' lags as they are now.
func (r *Receiver) Lags() *Lags {
	lags := &Lags{DB: r.db, samples: slices.Clone(r.lag.samples), vectors: map[string]crdt.Vector{}}
	for _, p := range r.peers {
		lags.vectors[p.id] = p.vector
	}
	return lags
}

// Of returns for how long this node has had a write that a peer lacks, to
// within a heartbeat. fresh is the peer's vector, if newer news of it is at hand.
func (l *Lags) Of(now time.Time, id string, fresh crdt.Vector) time.Duration {
	has := fresh
	if has == nil {
		has = l.vectors[id]
	}
	for _, s := range l.samples {
		if !has.Covers(s.vector) {
			return now.Sub(s.at)
		}
	}
	return 0
}
