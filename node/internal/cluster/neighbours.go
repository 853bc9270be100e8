package cluster

import (
	"slices"

	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/node/internal/transport"
)

// yields holds for a node that founded a cluster only because it had no seeds,
// and has nothing to lose: typically the first node of a cluster, wiped.
func (l *lifecycle) yields() bool {
	now := l.now()
	return now.active() && len(now.State.Members) == 1 && len(now.State.Ancestors) == 0 &&
		len(l.seeds.others()) == 0 && l.links.ledger.data.Keys() == 0
}

func (l *lifecycle) met(peer transport.Identity, invited bool) {
	now := l.now()
	if peer.Size == 0 || !now.joined() || (peer.Yields && !invited) {
		return
	}
	neighbour := health.Neighbour{Name: peer.Member.Name, Addr: peer.Member.Addr, Cluster: peer.Cluster}
	var fact health.Notice
	switch recovered := recoveredFrom(peer, now); {
	case recovered && l.rejoin.Load(), invited && l.yields():
		l.offer.Store(&peer)
		l.wake.Raise()
		return
	case recovered:
		fact = health.LeftBehind{Neighbour: neighbour}
	case slices.Contains(now.State.Ancestors, peer.Cluster):
		fact = health.OldClusterAlive{Neighbour: neighbour}
	default:
		fact = health.ForeignCluster{Neighbour: neighbour}
	}
	l.links.notices.raise(peer.Member.Addr, fact)
}

func recoveredFrom(peer transport.Identity, now *standing) bool {
	return slices.Contains(peer.Ancestors, now.State.ClusterID)
}
