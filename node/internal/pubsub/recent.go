package pubsub

import (
	"sync"

	"github.com/zeebo/xxh3"
)

// remembered is the fewest messages that recent keeps. Two nodes that notice one expiry do so within moments.
const remembered = 1 << 17

// recent is the latest messages that have Once set, as hashes.
type recent struct {
	mu           sync.Mutex
	newer, older map[uint64]struct{}
}

// repeats reports whether a message has been here before.
func (r *recent) repeats(m Message) bool {
	id := xxh3.HashSeed(m.Text, xxh3.HashSeed(m.Channel, m.Once))
	r.mu.Lock()
	defer r.mu.Unlock()
	_, inNewer := r.newer[id]
	if _, inOlder := r.older[id]; inNewer || inOlder {
		return true
	}
	if r.newer == nil || len(r.newer) == remembered {
		r.newer, r.older = map[uint64]struct{}{}, r.newer
	}
	r.newer[id] = struct{}{}
	return false
}
