package links

import (
	"net"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

func TestASenderAtSlowWorkShowsSignsOfLife(t *testing.T) {
	store, err := storage.Open(storage.Options{CacheSize: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	c, err := cluster.Open(cluster.Config{Addr: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()
	l := New(c, &replication.Replica{Store: store}, nil)

	near, far := net.Pipe()
	var serving sync.WaitGroup
	defer serving.Wait()
	defer func() { _ = near.Close() }()
	// The session's lock holds the sender up, as a long checkpoint does.
	session := store.NewSession()
	defer session.Unlock()
	if _, err := session.Read(crdt.KeyID{Space: crdt.NewSpace(0, crdt.MVReg)}); err != nil {
		t.Fatal(err)
	}
	serving.Go(func() {
		l.serve(t.Context(), raftfsm.Member{ID: "b", Name: "b"}, far, func(*cluster.View, *replication.Sender) bool { return true })
	})
	if m, err := replication.NewDecoder(dial.Watchful(near, silence)).Decode(); err != nil || m.Kind != replication.Frames {
		t.Errorf("the receiver got %+v, %v", m, err)
	}
}
