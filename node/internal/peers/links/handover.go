package links

import (
	"context"
	"net"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
)

// handOver gives a removed node's last writes to a member. Nobody dials a removed
// node, so it dials, and the two swap roles. It keeps looking, because a write can
// have been under way as the node learned of its removal.
func (l *Links) handOver(ctx context.Context) {
	var given crdt.Vector
	for turn := 0; turn == 0 || sleep(ctx, lastRedial, nil); turn++ {
		view, db := l.cluster.View(), l.replica.Store.DB()
		ours := db.Vector()
		if given.Covers(ours) || db.Epoch() < view.Epoch || len(view.Peers) == 0 {
			continue
		}
		m := view.Peers[turn%len(view.Peers)]
		conn, err := l.dial(ctx, m, handoverKind)
		if err != nil {
			continue
		}
		l.serve(ctx, m, conn, func(view *cluster.View, sender *replication.Sender) bool {
			if sender.Delivered() {
				given = ours
				l.replica.Log.Info("handed this removed node's writes to a member", "peer", m.Name)
				return false
			}
			return db.Epoch() >= view.Epoch
		})
	}
}

// takeHandover is the member's side.
func (l *Links) takeHandover(from raftfsm.Member, conn net.Conn) {
	if l.cluster.View().Refusal != nil {
		return
	}
	id := handoverKind + "/" + from.ID
	if _, leave := l.enlist(id, from.Name); leave != nil {
		defer leave()
		_ = l.receive(l.ctx, id, conn, nil) // the removed node hangs up when it is done
	}
}
