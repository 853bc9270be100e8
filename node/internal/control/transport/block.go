package transport

import (
	"errors"
	"slices"
)

var errBlocked = errors.New("a test has cut this link")

// Block cuts the links to the nodes with these names, and mends all others.
func (t *Transport) Block(names []string) {
	t.blocked.Store(new(slices.Clone(names)))
	t.CloseIf(func(c *Conn) bool { return t.blocks(c.Peer) })
}

func (t *Transport) blocks(peer Identity) bool {
	names := t.blocked.Load()
	return names != nil && slices.Contains(*names, peer.Member.Name)
}
