package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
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
	who := peer.Member.Name + " at " + peer.Member.Addr
	var problem admin.Problem
	switch recovered := recoveredFrom(peer, now); {
	case recovered && l.rejoin.Load(), invited && l.yields():
		l.offer.Store(&peer)
		l.wake.Raise()
		return
	case recovered:
		problem = admin.Problem{
			What: fmt.Sprintf("%s has recovered this cluster as the new cluster %s, %s", who, peer.Cluster, leftBehind),
			Next: rejoinWayOut,
		}
	case slices.Contains(now.State.Ancestors, peer.Cluster):
		problem = admin.Problem{What: who + " is still in the cluster that this one was recovered from", Next: rejoinWayOut}
	default:
		problem = admin.Problem{
			What: fmt.Sprintf("%s belongs to a different cluster, %s, and two clusters never merge", who, peer.Cluster),
			Next: "correct --seed-addrs; or stop the node that should move, and start it with seeds and an empty --disk-dir " +
				"(to bring its data along, delete only the control folder there; --rejoin does not apply)",
		}
	}
	l.links.notices.raise(peer.Member.Addr, problem)
}

func recoveredFrom(peer transport.Identity, now *standing) bool {
	return slices.Contains(peer.Ancestors, now.State.ClusterID)
}

const leftBehind = "which this node is not in"

// isLeftBehind picks the notice that another node has recovered this one's cluster.
func isLeftBehind(p admin.Problem) bool { return strings.HasSuffix(p.What, leftBehind) }
