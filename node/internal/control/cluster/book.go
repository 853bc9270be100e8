package cluster

import (
	"maps"
	"sync"

	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/raftfsm"
)

// book says where members are now. A record changes only through a quorum, and
// a quorum whose addresses have changed must find each other first.
type book struct {
	mu        sync.Mutex
	hints     map[string]string // by node id; tried before the record's address
	instances map[string]string // by node id: the process last known to run under it
}

// saw notes where a member's process runs.
func (b *book) saw(peer transport.Identity) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hints[peer.Member.ID], b.instances[peer.Member.ID] = peer.Member.Addr, peer.Instance
}

// heard notes where another member reaches one that this node cannot.
func (b *book) heard(id, addr string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hints[id] = addr
}

func (b *book) knows(peer transport.Identity) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.instances[peer.Member.ID] == peer.Instance
}

func (b *book) addr(m raftfsm.Member) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if hint, ok := b.hints[m.ID]; ok {
		return hint
	}
	return m.Addr
}

// failed drops a hint that led nowhere.
func (b *book) failed(id, addr string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.hints[id] == addr {
		delete(b.hints, id)
	}
}

func (b *book) retain(keep func(id string) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	gone := func(id, _ string) bool { return !keep(id) }
	maps.DeleteFunc(b.hints, gone)
	maps.DeleteFunc(b.instances, gone)
}
