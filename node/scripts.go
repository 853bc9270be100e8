package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/scripting"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodScripts = "scripts.order"
	// scriptsTimeout is room for a round trip to another site.
	scriptsTimeout = 500 * time.Millisecond
)

func (n *Node) tellScripts(ctx context.Context, order scripting.Order) (answers []scripting.Obeyed) {
	peers := n.cluster.View().Peers
	for _, a := range cluster.Poll[scripting.Order, scripting.Obeyed](ctx, n.cluster, peers, scriptsTimeout, methodScripts, order).Answered() {
		answers = append(answers, a.Reply)
	}
	return answers
}

func (n *Node) obeyScripts(_ context.Context, _ raftfsm.Member, order scripting.Order) (scripting.Obeyed, error) {
	return n.scripts.Obey(order), nil
}

// savedLibraries is the functions of one epoch. They are data, so that backups and DR copy
// them, but Redis keeps them through a flush. The node that is asked for one therefore writes them again.
type savedLibraries struct {
	epoch uint64
	items []crdt.Item
}

// saveLibraries finds none in data that cannot be used, since a flush is one way out of that.
func (n *Node) saveLibraries() (saved savedLibraries, err error) {
	if n.refusesData() != nil {
		return saved, nil
	}
	session := n.store.NewSession()
	err = session.Atomically(storage.Intent{Keys: []crdt.KeyID{crdt.Libraries}}, func() error {
		k, err := session.Read(crdt.Libraries)
		if err == nil {
			saved.items = slices.Collect(crdt.Items(k.Clone(), crdt.Library))
			saved.epoch = session.Seen().Epoch
		}
		return err
	})
	return saved, errors.Join(err, session.Commit())
}

// carryLibraries does nothing unless the node has left the epoch in which they were saved.
func (n *Node) carryLibraries(ctx context.Context, saved savedLibraries) error {
	if saved.items == nil || n.store.DB().Epoch() == saved.epoch {
		return nil
	}
	session := n.store.NewSession()
	err := session.Atomically(storage.Intent{Keys: []crdt.KeyID{crdt.Libraries}, Writes: true}, func() error {
		return session.Write(crdt.Libraries, func(k *crdt.Key, c *crdt.Change) error {
			return crdt.Transplant(k, c, crdt.Library, saved.items, false)
		})
	})
	session.Unlock()
	n.ordering.Expect(session.Written())
	if err := errors.Join(err, session.Commit()); err != nil {
		n.log.Error("the functions were lost in a flush", "error", err)
		return admin.Errorf(admin.Unconfirmed, "the data was flushed, but the functions could not be kept, so load them again: %v", err)
	}
	n.ordering.Await(ctx, session.Written(), false)
	return nil
}
