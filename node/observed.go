package node

import (
	"context"
	"errors"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/node/internal/web"
)

// observed is the node as the HTTP port sees it.
type observed struct{ n *Node }

func (o observed) Unready() error {
	if problem, unfit := facts(o).unfitness(); unfit {
		if refusal := o.n.cluster.View().Refusal; refusal != nil {
			return refusal // the same cause, in the words that clients get
		}
		return errors.New(problem.String())
	}
	if !o.n.caughtUp.Load() {
		return errors.New("this node has yet to catch up with its peers")
	}
	return nil
}

func (o observed) Status(ctx context.Context) admin.Status { return o.n.status(ctx) }

func (o observed) Figures() web.Figures {
	n := o.n
	return web.Figures{
		Version: Version, Storage: n.store.DB().Stats(), CacheSize: n.config.CacheSize, FreeDisk: n.store.FreeDisk(),
		Expired: n.store.Expired(), Usage: n.service.Usage(), Traffic: n.traffic(), Resets: n.resets.counts(), Ordering: n.ordering.Counts(),
		Evicted: n.store.Evicted(), MaxMemory: n.config.bound(), Policy: n.config.policy(),
	}
}

func (o observed) Pulse() (calls int64, lag time.Duration) {
	for _, m := range o.n.cluster.View().Peers {
		lag = max(lag, o.n.links.Lag(m.ID, nil))
	}
	return o.n.commands.Calls(), lag
}

func (n *Node) traffic() (t client.Traffic) {
	t.Sent, t.Received = n.cluster.Traffic()
	t.TransferSent, t.TransferReceived = n.replica.Sent.Load(), n.replica.Received.Load()
	return t
}

// catchUp ends once the node has had what the peers that answer had. It is for a member that
// restarts, which serves at once but is better left without clients until then.
func (n *Node) catchUp(ctx context.Context) {
	for pause := time.Duration(0); !n.caughtUp.Load() && concurrent.Sleep(ctx, pause); pause = 100 * time.Millisecond {
		if view := n.cluster.View(); view.Refusal == nil {
			_, err := n.replicas.Refill(ctx)
			n.caughtUp.Store(err == nil)
		}
	}
}
