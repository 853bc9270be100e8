package cluster

import (
	"context"
	"fmt"
	"net"

	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

var _ transport.Host = (*network)(nil)

// Identity implements transport.Host.
func (l *network) Identity() transport.Identity {
	now := l.ledger.now.Load()
	self := transport.Identity{
		Member: now.Self, Instance: l.instance, Cluster: now.State.ClusterID,
		Ancestors: now.State.Ancestors, Epoch: now.Epoch, Yields: l.neighbours.yields(),
		Reads: raftfsm.TopLevel, Level: now.State.Level(), Site: l.atlas.now.Load().own,
	}
	if now.active() {
		self.Size = len(now.State.Members)
	}
	if now.halt != nil {
		self.Member.ID = "" // a fenced copy must not pass for its original
	}
	return self
}

// Admit implements transport.Host.
func (l *network) Admit(ctx context.Context, hello transport.Hello) *transport.Refusal {
	now, peer := l.ledger.now.Load(), hello.From
	turnAway := func(format string, args ...any) *transport.Refusal {
		return &transport.Refusal{Message: now.Self.Name + " at " + now.Self.Addr + " " + fmt.Sprintf(format, args...)}
	}
	switch {
	case hello.Kind == kindProbe || hello.Kind == kindGuest || (hello.Kind == kindSeed && peer.Instance == l.instance):
		return nil
	case now.halt != nil:
		return turnAway("is fenced")
	case !now.joined():
		return turnAway("has not joined a cluster")
	case peer.Cluster != now.State.ClusterID:
		l.neighbours.met(peer, invites(hello, now.Self))
		return turnAway("belongs to another cluster, %s", now.State.ClusterID)
	case hello.Kind != kindSeed && hello.To != now.Self.ID:
		return turnAway("is not the node that was expected there")
	case reads(peer) < now.State.Level():
		refusal := turnAway("is in a cluster at level %d, which this node's release cannot read, so upgrade this node", now.State.Level())
		refusal.Duplicate, refusal.Outdated = true, true
		return refusal
	}
	if refusal := l.vet(ctx, peer); refusal != nil {
		return refusal
	}
	switch hello.Kind {
	case kindSeed, kindCall, kindRaft:
		return nil
	}
	switch {
	case l.stream(hello.Kind) == nil:
		return turnAway("does not serve %q connections", hello.Kind)
	case now.removed():
		return turnAway("was removed from the cluster")
	case hello.Kind != kindHandover && !l.isMember(ctx, peer):
		return turnAway("does not know %s as a member", peer.Member.Name)
	}
	return nil
}

// vet accepts a new process under a member's id only if the last one is gone,
// so that a copy of a data directory never displaces its live original.
func (l *network) vet(ctx context.Context, peer transport.Identity) *transport.Refusal {
	record, ok := l.ledger.now.Load().State.Member(peer.Member.ID)
	if !ok {
		return nil
	}
	if !l.book.knows(peer) {
		addr := l.book.addr(record)
		other, err := l.probe(ctx, addr)
		if err == nil && other.Member.ID == record.ID && other.Instance != peer.Instance {
			l.notices.raise("copy at "+peer.Member.Addr, health.CopyTurnedAway{Addr: peer.Member.Addr, Original: record.Name})
			return &transport.Refusal{Duplicate: true, Message: fmt.Sprintf(
				"this node runs on a copy of the data directory of %s, which is running at %s", record.Name, addr)}
		}
	}
	l.book.saw(peer)
	return nil
}

// isMember asks a stranger for its state before it says no: a node that has
// just joined often arrives ahead of the entry that admitted it.
func (l *network) isMember(ctx context.Context, peer transport.Identity) bool {
	if !l.ledger.now.Load().State.Has(peer.Member.ID) {
		l.refresh(ctx, peer.Member)
	}
	return l.ledger.now.Load().State.Has(peer.Member.ID)
}

// Serve implements transport.Host.
func (l *network) Serve(conn *transport.Conn) {
	if l.outdated(conn) { // the standing changed during the handshake
		return
	}
	switch conn.Kind {
	case kindGuest:
		l.guests.Serve(l.ctx, conn)
	case kindCall:
		l.calls.Serve(l.ctx, conn)
	case kindRaft:
		if raft := l.raft.Load(); raft != nil {
			raft.Serve(conn)
		}
	default:
		if serve := l.stream(conn.Kind); serve != nil {
			serve(conn.Peer.Member, conn)
		}
	}
}

// Mismatch implements transport.Host.
func (l *network) Mismatch(peer string, err *transport.MismatchError) {
	l.notices.raise(peer, health.Mismatch{Addr: peer, How: err.What, Next: err.Next})
}

func (l *network) stream(kind string) func(raftfsm.Member, net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.streams[kind]
}
