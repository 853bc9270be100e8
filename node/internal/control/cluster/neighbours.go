package cluster

import (
	"slices"

	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

// yields holds for a node that founded a cluster only because it had no seeds,
// and has nothing to lose: typically the first node of a cluster, wiped.
func (l *lifecycle) yields() bool {
	now, data := l.now(), l.network.ledger.data
	return now.active() && len(now.State.Members) == 1 && len(now.State.Ancestors) == 0 &&
		len(l.seeds.others()) == 0 && data.Keys() == 0 && !data.HoldsImages()
}

func (l *lifecycle) met(peer transport.Identity, invited bool) {
	now := l.now()
	neighbour := health.Neighbour{Name: peer.Member.Name, Addr: peer.Member.Addr, Cluster: peer.Cluster}
	switch {
	case !now.joined():
	case slices.Contains(now.State.Ancestors, peer.Cluster):
		l.network.notices.raise(peer.Member.Addr, health.OldClusterAlive{Neighbour: neighbour})
	case peer.Size == 0: // it is not an active member, so it speaks for no cluster
	case slices.Contains(peer.Ancestors, now.State.ClusterID) && (now.leftBehind() || l.rejoin.Load() || !l.offshoot(peer, now.State)):
		l.network.ledger.supersede(now.State.ClusterID, successor{Cluster: peer.Cluster, Addr: peer.Member.Addr})
	case invited && l.yields():
		l.offer.Store(&peer)
		l.wake.Raise()
	default:
		l.network.notices.raise(peer.Member.Addr, health.ForeignCluster{Neighbour: neighbour})
	}
}

// offshoot reports whether peer, whose cluster was recovered from this one, runs on the
// directory of a removed node, or on a copy of a running member's. That makes a second
// cluster out of this one's data, and is no reason for this one to stop.
func (l *lifecycle) offshoot(peer transport.Identity, state raftfsm.State) bool {
	member, known := state.Member(peer.Member.ID)
	if !known {
		member, known = state.Named(peer.Member.Name) // a node that has rejoined has a new id
	}
	if !known {
		return peer.Size == 1
	}
	original, err := l.network.probe(l.network.ctx, l.network.book.addr(member))
	return err == nil && original.Member.ID == member.ID && original.Cluster == state.ClusterID
}
