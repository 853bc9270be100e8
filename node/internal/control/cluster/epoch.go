package cluster

import (
	"context"
	"time"

	"github.com/sluicedb/sluice/raftfsm"
)

const (
	// News of an epoch comes by itself within this time, as a rule, from the member that began it.
	newsDelay    = 5 * time.Millisecond
	adoptTimeout = 500 * time.Millisecond
)

// era is an epoch that is known to be committed, with what a node must know before it moves its data there.
// A number alone would not do: a node that took an unflush for a flush would drop the writes that it should keep.
type era struct {
	Epoch     uint64            `json:"epoch"`
	Beginning raftfsm.Beginning `json:"beginning,omitzero"` // as in a record
}

func (r *record) era() era { return era{r.Epoch, r.Beginning} }

func (e era) later(other era) era {
	beginning := e.Beginning.Later(other.Beginning)
	return era{max(e.Epoch, other.Epoch, beginning.Epoch), beginning}
}

// reach takes the record to an era, unless it is past that.
func (r *record) reach(e era) {
	e = e.later(r.era())
	r.Epoch, r.Beginning = e.Epoch, e.Beginning
}

// Beginning describes the latest epoch that did not begin empty, of those up to View().Epoch. It is zero if there is none.
func (c *Cluster) Beginning() raftfsm.Beginning { return c.ledger.now.Load().Beginning }

// BeganEmpty reports whether an epoch is known to have begun with no data.
func (c *Cluster) BeganEmpty(epoch uint64) bool {
	now := c.ledger.now.Load()
	if epoch > now.Beginning.Epoch {
		return epoch <= now.Epoch
	}
	event, known := now.State.FlushOf(epoch - 1)
	return known && event.Action == raftfsm.ActionFlush
}

// AdoptEpoch is told of an epoch that a member is in. It returns once the data is there too, or the node is
// fenced, unless no member says in time how that epoch began.
func (c *Cluster) AdoptEpoch(epoch uint64) {
	now := c.ledger.now.Load()
	if epoch <= now.Epoch {
		return
	}
	if c.data.Level() < raftfsm.Level2 { // every epoch begins empty
		c.ledger.adoptEra(now.State.ClusterID, era{Epoch: epoch})
		return
	}
	ask, giveUp := time.After(newsDelay), time.After(adoptTimeout)
	for ; now.active() && now.Epoch < epoch; now = c.ledger.now.Load() {
		select {
		case <-now.outdated:
		case <-ask:
			c.behind.Raise()
		case <-giveUp:
			return
		case <-c.network.ctx.Done():
			return
		}
	}
}

// askWhenBehind pings the members for AdoptEpoch, which cannot wait for the next heartbeat.
func (c *Cluster) askWhenBehind(ctx context.Context) {
	for {
		select {
		case <-c.behind:
			c.peers.pingAll(ctx)
		case <-ctx.Done():
			return
		}
	}
}
