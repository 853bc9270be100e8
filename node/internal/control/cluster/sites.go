package cluster

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/node/internal/control/transport"
)

// Sites is where the members are, as each last said in a handshake. That is never put on record, so
// that giving a node a site needs no quorum and no level. It is immutable.
type Sites struct {
	own     string
	members map[string]string // by id
	// Changed is closed when there is a newer one.
	Changed chan struct{}
}

// Of returns a member's site, which is empty if it has none or has yet to be heard from.
func (s *Sites) Of(id string) string { return s.members[id] }

// Near reports whether a member is at this node's site. One that has yet to be heard from may be, and so counts as near.
func (s *Sites) Near(id string) bool {
	site, known := s.members[id]
	return !known || site == s.own
}

// Sites returns the current ones. It costs one atomic load.
func (c *Cluster) Sites() *Sites { return c.network.atlas.now.Load() }

// atlas keeps Sites up to date.
type atlas struct {
	mu  sync.Mutex
	now atomic.Pointer[Sites]
}

func (a *atlas) change(edit func(members map[string]string)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.now.Load()
	members := maps.Clone(before.members)
	edit(members)
	if !maps.Equal(members, before.members) {
		a.now.Store(&Sites{own: before.own, members: members, Changed: make(chan struct{})})
		close(before.Changed)
	}
}

func (a *atlas) saw(peer transport.Identity) {
	a.change(func(members map[string]string) { members[peer.Member.ID] = peer.Site })
}

func (a *atlas) retain(keep func(id string) bool) {
	a.change(func(members map[string]string) {
		maps.DeleteFunc(members, func(id, _ string) bool { return !keep(id) })
	})
}
