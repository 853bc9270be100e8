package replicas

import (
	"context"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

type neverFlushed struct{ cluster.Data }

func (neverFlushed) Epoch() uint64                  { return 0 }
func (neverFlushed) ClientKeys() int64              { return 0 }
func (neverFlushed) HoldsImages() bool              { return false }
func (neverFlushed) Keys() int64                    { return 0 }
func (neverFlushed) Leaving(context.Context)        {}
func (neverFlushed) Level() raftfsm.Level           { return raftfsm.Level1 }
func (neverFlushed) RaiseLevel(raftfsm.Level) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startPair starts two memory-only members with no replication between them, the lower id first.
func startPair(t *testing.T) (low, high *Replicas) {
	t.Helper()
	var pair []*Replicas
	var seeds []string
	for range 2 {
		store, err := storage.Open(storage.Options{CacheSize: 1 << 20})
		must(t, err)
		c, err := cluster.Open(cluster.Config{Addr: "127.0.0.1:0", Seeds: seeds, Data: neverFlushed{}})
		must(t, err)
		t.Cleanup(func() { must(t, c.Close()); must(t, store.Close()) })
		undecided := func(context.Context) (crdt.Frontier, error) { return crdt.Frontier{}, nil }
		pair, seeds = append(pair, New(c, store, func() {}, func() []admin.Problem { return nil }, undecided)), []string{c.Address().String()}
		must(t, c.Start())
	}
	for _, r := range pair {
		for view := r.cluster.View(); len(view.Peers) == 0; view = r.cluster.View() {
			select {
			case <-view.Changed:
			case <-time.After(30 * time.Second):
				t.Fatal("the members did not meet")
			}
		}
	}
	if pair[0].cluster.View().Self.ID > pair[1].cluster.View().Self.ID {
		return pair[1], pair[0]
	}
	return pair[0], pair[1]
}

func write(r *Replicas) error {
	session := r.store.NewSession()
	defer session.Unlock()
	return session.Write(crdt.KeyID{Space: crdt.NewSpace(0, crdt.MVReg), Name: []byte("k")}, func(k *crdt.Key, c *crdt.Change) error {
		crdt.MVRegSet(k, c, []byte("v"))
		return nil
	})
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}
