package sim

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/replication"
)

// connect gives n a new connection on which peer serves it.
func (n *node) connect(peer *node) {
	if !n.up() || !peer.up() {
		return
	}
	peer.closeSender(n.index)
	peer.senders[n.index] = peer.replica.NewSender(n.name, n.name)
	n.receiver.SetConnected(peer.name, true)
	n.nextTick = time.Time{}
	n.survived("connecting", nil)
}

func (n *node) disconnect(peer *node) {
	n.closeSender(peer.index)
	n.receiver.SetConnected(peer.name, false)
	n.survived("disconnecting", nil)
}

func (n *node) closeSender(peer int) {
	if s := n.senders[peer]; s != nil {
		s.Close()
		n.senders[peer] = nil
	}
}

func (n *node) closeSenders() {
	for peer := range n.senders {
		n.closeSender(peer)
	}
}

// ask sends for the Receiver.
func (n *node) ask(peer string, m replication.Message) {
	n.send(n.nodes[slices.IndexFunc(n.nodes, func(p *node) bool { return p.name == peer })], m)
}

// serve lets each Sender say a little, so that other work falls inside a transfer.
func (n *node) serve() {
	for peer, sender := range n.senders {
		for left := 1 + n.random.IntN(8); sender != nil && left > 0; left-- {
			m, ok, _ := sender.Next(n.now())
			if !n.survived("sending", nil) {
				return
			}
			if !ok {
				break
			}
			n.send(n.nodes[peer], m)
		}
	}
}

func (n *node) handle(from *node, m replication.Message) {
	if m.Kind != replication.Have && m.Kind != replication.Fetch {
		if n.receiver.Handle(n.now(), from.name, m) {
			n.nextTick = time.Time{}
		}
	} else if sender := n.senders[from.index]; sender != nil {
		sender.Handle(m)
	}
	if !n.survived("receiving", nil) {
		return
	}
	flushed := n.db != n.store.DB()
	if flushed || m.Kind == replication.Frames {
		n.observe()
	}
	if m.Kind == replication.TransferEnd && n.merge == nil && n.db.Stats().Merging {
		n.beginMerge(n.transfers[m.ID])
	}
	if flushed {
		n.afterLoss()
	}
}
