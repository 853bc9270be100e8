// Package pubsub knows who has subscribed to what, on this node and on its peers, and hands each
// message to them. It has no goroutine and no socket. It may import crdt and the packages under internal.
package pubsub

import (
	"context"
	"slices"
	"sync"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
)

// Subscriber is one connection.
type Subscriber interface {
	// Receive must not wait, nor keep the slices. pattern is nil unless the message has matched one.
	Receive(m Message, pattern []byte)
}

// Peers is the other members, as a Hub needs them.
type Peers interface {
	// Subscribers tells them how many this node has now. It does not wait.
	Subscribers(kind Kind, name string, count int)
	// AwaitHeard returns once those of this site know that, or have been waited for long enough.
	AwaitHeard(ctx context.Context)
	// Forward has a peer deliver some messages, once it has applied some writes. It does not wait.
	Forward(peer string, b Batch, after crdt.Frontier)
	// Congested reports whether messages come faster than a peer takes them, and AwaitRoom waits a while for that to end.
	Congested() bool
	AwaitRoom(ctx context.Context)
}

// Hub is safe for concurrent use.
type Hub struct {
	peers  Peers // nil on a node that cannot have any
	recent recent

	mu     sync.RWMutex
	topics [Kinds]map[string]*topic
}

// topic is a channel or a pattern that somebody has subscribed to.
type topic struct {
	name   []byte
	local  []Subscriber
	remote map[string]int // by peer
}

func (t *topic) size() (n int) {
	for _, count := range t.remote {
		n += count
	}
	return n + len(t.local)
}

// NewHub returns a Hub with no subscriber.
func NewHub() *Hub { return &Hub{topics: [Kinds]map[string]*topic{{}, {}, {}}} }

// Connect gives the Hub its Peers, before its first subscriber or message.
func (h *Hub) Connect(peers Peers) { h.peers = peers }

func (h *Hub) edit(kind Kind, name string, change func(*topic)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[kind][name]
	if t == nil {
		t = &topic{name: []byte(name), remote: map[string]int{}}
		h.topics[kind][name] = t
	}
	before := len(t.local)
	change(t)
	if h.peers != nil && len(t.local) != before {
		h.peers.Subscribers(kind, name, len(t.local))
	}
	if t.size() == 0 {
		delete(h.topics[kind], name)
	}
}

// Subscribe adds a subscription that is not there. AwaitHeard follows.
func (h *Hub) Subscribe(s Subscriber, kind Kind, name string) {
	h.edit(kind, name, func(t *topic) { t.local = append(t.local, s) })
}

// Unsubscribe ends one. Once it has returned, s receives no more for it.
func (h *Hub) Unsubscribe(s Subscriber, kind Kind, name string) {
	h.edit(kind, name, func(t *topic) {
		t.local = slices.DeleteFunc(t.local, func(other Subscriber) bool { return other == s })
	})
}

// AwaitHeard returns once the nodes of this site know of the changes so far.
func (h *Hub) AwaitHeard(ctx context.Context) {
	if h.peers != nil {
		h.peers.AwaitHeard(ctx)
	}
}

// SetRemote says how many subscribers a peer has.
func (h *Hub) SetRemote(peer string, kind Kind, name string, count int) {
	h.edit(kind, name, func(t *topic) {
		t.remote[peer] = count
		if count == 0 {
			delete(t.remote, peer)
		}
	})
}

// audience visits the topics that a message belongs to. It needs h.mu.
func (h *Hub) audience(kind Kind, channel []byte, visit func(t *topic, pattern []byte)) {
	if t := h.topics[kind][string(channel)]; t != nil {
		visit(t, nil)
	}
	if kind != Channel || len(h.topics[Pattern]) == 0 {
		return
	}
	for _, t := range h.topics[Pattern] {
		if glob.Match(t.name, channel) {
			visit(t, t.name)
		}
	}
}

// Reach returns how many subscriptions in the cluster a message would go to.
func (h *Hub) Reach(kind Kind, channel []byte) (n int) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	h.audience(kind, channel, func(t *topic, _ []byte) { n += t.size() })
	return n
}

// Subscribers returns how many the cluster has for one name.
func (h *Hub) Subscribers(kind Kind, name []byte) int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if t := h.topics[kind][string(name)]; t != nil {
		return t.size()
	}
	return 0
}

// Names returns all that the cluster has subscribed to. The caller does not change them.
func (h *Hub) Names(kind Kind) (names [][]byte) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, t := range h.topics[kind] {
		names = append(names, t.name)
	}
	return names
}

// Count returns the number of Names.
func (h *Hub) Count(kind Kind) int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.topics[kind])
}

// Congested reports whether a publisher should call AwaitRoom first.
func (h *Hub) Congested() bool { return h.peers != nil && h.peers.Congested() }

// AwaitRoom slows a publisher down to what the peers take.
func (h *Hub) AwaitRoom(ctx context.Context) { h.peers.AwaitRoom(ctx) }

// Publish sends messages to the whole cluster. written returns the writes that a subscriber must be able to see first.
func (h *Hub) Publish(b Batch, written func() crdt.Frontier) {
	var forwards map[string]Batch
	var listening []string
	h.mu.RLock()
	for m := range b.Messages {
		listening = h.deliver(m, listening[:0])
		for _, peer := range listening {
			if forwards == nil {
				forwards = map[string]Batch{}
			}
			forwards[peer] = forwards[peer].Add(m)
		}
	}
	h.mu.RUnlock()
	for peer, part := range forwards {
		h.peers.Forward(peer, part, written())
	}
}

// Deliver hands a peer's messages to this node's subscribers.
func (h *Hub) Deliver(b Batch) {
	var listening []string
	h.mu.RLock()
	defer h.mu.RUnlock()
	for m := range b.Messages {
		listening = h.deliver(m, listening[:0])
	}
}

// deliver appends the peers that have subscribers for m too.
func (h *Hub) deliver(m Message, peers []string) []string {
	if m.Once != 0 && h.recent.repeats(m) {
		return peers
	}
	h.audience(m.Kind, m.Channel, func(t *topic, pattern []byte) {
		for _, s := range t.local {
			s.Receive(m, pattern)
		}
		if len(t.remote) == 0 {
			return
		}
		for peer := range t.remote {
			if !slices.Contains(peers, peer) {
				peers = append(peers, peer)
			}
		}
	})
	return peers
}
