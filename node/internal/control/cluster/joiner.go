package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodJoin = "cluster.join"
	quietWait  = 2 * time.Second // nodes started together are not worth a warning
)

// joiner finds the cluster of a node that is in none, or founds it.
type joiner struct {
	life    *lifecycle
	network *network
	peers   *peers
	set     atomic.Pointer[[]string]

	since, logged time.Time // of the current wait
}

func newJoiner(life *lifecycle, peers *peers) *joiner {
	j := &joiner{life: life, network: life.network, peers: peers}
	rpc.Handle(&j.network.guests, methodDiscover, j.introduce)
	rpc.Handle(&j.network.guests, methodJoin, j.sponsor)
	return j
}

// sponsor passes a join on to the leader.
func (j *joiner) sponsor(ctx context.Context, _ transport.Identity, request application) (raftfsm.State, error) {
	state, err := askLeader[application, raftfsm.State](ctx, j.peers, nil, methodAdmit, func(bool) application { return request })
	if err == nil {
		j.network.ledger.adopt(state)
	}
	return state, err
}

// try makes one attempt, and returns true if the next should follow soon.
func (j *joiner) try(ctx context.Context) bool {
	now := j.life.now()
	cards, silent := j.explore(ctx, slices.Concat(now.Contacts, j.life.seeds.addrs))
	var err error
	var wait *health.NotJoined
	if sponsor, ok := chooseSponsor(cards, now.Target); ok {
		j.set.Store(nil)
		err = j.join(ctx, sponsor)
	} else {
		wait = j.mayFound(now, cards, silent)
		if wait == nil {
			err = j.life.found()
		}
	}
	if err != nil {
		wait = &health.NotJoined{Reason: health.JoinFailed, Cause: err.Error()}
	}
	if wait == nil || ctx.Err() != nil {
		j.since = time.Time{}
		return true
	}
	j.network.ledger.await(*wait)
	if j.since.IsZero() {
		j.since = time.Now()
	}
	if (err != nil || time.Since(j.since) > quietWait) && time.Since(j.logged) > noticeRelog {
		j.logged = time.Now()
		j.life.log.Warn("not in a cluster yet", "why", health.Describe(*wait))
	}
	return err == nil
}

func (j *joiner) join(ctx context.Context, sponsor transport.Identity) error {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout+time.Second)
	defer cancel()
	data := j.network.ledger.data
	if needed := lowestLevelFor(data); needed > max(sponsor.Level, raftfsm.Level1) {
		return fmt.Errorf("it holds keys of level %d, and the cluster of %s has yet to rise to that; finish the upgrade there, or start this node with an empty --disk-dir",
			needed, sponsor.Member.Name)
	}
	request := application{Member: j.life.now().Self, Epoch: data.Epoch(), Keys: data.Keys()}
	state, err := rpc.Call[application, raftfsm.State](ctx, j.network.guestRoute(sponsor.Member.Addr), methodJoin, request)
	if refusal, ok := errors.AsType[*admin.Error](err); ok {
		err = errors.New(refusal.Message)
	}
	if err == nil {
		err = j.life.enter(state, false)
	}
	if err != nil {
		return fmt.Errorf("joining through %s failed: %w", sponsor.Member.Name, err)
	}
	j.life.log.Info("joined a cluster", "cluster", state.ClusterID, "members", len(state.Members))
	return nil
}
