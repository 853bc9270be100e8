package links

import (
	"maps"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
)

// KnowSite comes before the first client, whose writes must wait for peers that have yet to connect.
func (l *Links) KnowSite() { l.setSite(l.cluster.View(), l.cluster.Sites()) }

// followSite tells replication.Rounds which peers are at this node's site.
func (l *Links) followSite() {
	for {
		view, sites := l.cluster.View(), l.cluster.Sites()
		l.setSite(view, sites)
		select {
		case <-view.Changed:
		case <-sites.Changed:
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *Links) setSite(view *cluster.View, sites *cluster.Sites) {
	var near []string
	for _, m := range view.Peers {
		if sites.Near(m.ID) {
			near = append(near, m.ID)
		}
	}
	l.replica.Rounds.SetPeers(near, func(id string) func() { return l.asksOf(id).Raise })
	l.mu.Lock()
	defer l.mu.Unlock()
	members := l.cluster.View().Peers
	maps.DeleteFunc(l.asks, func(id string, _ concurrent.Signal) bool {
		return !slices.ContainsFunc(members, func(m raftfsm.Member) bool { return m.ID == id })
	})
}

// asksOf returns the signal that a peer's Sender has something to ask.
func (l *Links) asksOf(id string) concurrent.Signal {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.asks[id] == nil {
		l.asks[id] = concurrent.NewSignal()
	}
	return l.asks[id]
}

func (l *Links) hear(from raftfsm.Member, m replication.Message) {
	if l.replica.Rounds.Hear(time.Now(), from.ID, m, func() crdt.Vector { return l.replica.Store.DB().Vector() }) {
		l.replica.Log.Info("a peer has caught up, and writes wait for it again", "peer", from.Name)
	}
}
