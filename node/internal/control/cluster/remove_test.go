package cluster

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

func TestRemoveDownToOne(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	a, b, c := nodes[0], nodes[1], nodes[2]
	wantRefusal(t, b.Remove(t.Context(), tester, "z"), admin.Failed, "the members are a, b, c")

	must(t, a.Remove(t.Context(), tester, "a"))
	if view := a.View(); !view.Removed || view.Refusal.Code != admin.Fenced || len(view.Peers) != 2 {
		t.Fatalf("the removed leader's view: %+v", view)
	}
	settle(t, b, c)

	voter, other := b, c
	if c.voters()[0] == "c" {
		voter, other = c, b
	}
	must(t, other.Remove(t.Context(), tester, voter.name))
	voter.close()
	settle(t, other)
	wantRefusal(t, other.Remove(t.Context(), tester, other.name), admin.Failed, "last member")
}

func TestRemoveKeepsAQuorum(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 2)
	nodes[1].close()
	wantRefusal(t, nodes[0].Remove(t.Context(), tester, "a"), admin.Unavailable, "no quorum")
	must(t, nodes[0].Remove(t.Context(), tester, "b"))
}

func TestMemoryOnlyNodesLeave(t *testing.T) {
	t.Parallel()
	t.Run("one by one", func(t *testing.T) {
		t.Parallel()
		for nodes := startCluster(t, 3, inMemory); len(nodes) > 1; nodes = nodes[1:] {
			nodes[0].close()
			if !nodes[0].store.handedOver {
				t.Fatalf("%s left without handing over", nodes[0].name)
			}
			settle(t, nodes[1:]...)
		}
	})
	t.Run("all but one at once", func(t *testing.T) {
		t.Parallel()
		nodes := startCluster(t, 4, inMemory)
		var stopping sync.WaitGroup
		for _, n := range nodes[:3] {
			stopping.Go(n.close)
		}
		stopping.Wait()
		settle(t, nodes[3])
	})
}

func TestRemovedNodeKeepsItsDataAndMayOnlyHandOver(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	a, c := nodes[0], nodes[2]
	for _, kind := range []string{"frames", "handover"} {
		a.HandleStream(kind, func(from raftfsm.Member, conn net.Conn) {
			_, _ = io.WriteString(conn, from.Name)
			_, _ = io.Copy(io.Discard, conn)
		})
	}
	Handle(a.Cluster, "name", func(_ context.Context, from raftfsm.Member, _ struct{}) (string, error) { return from.Name, nil })
	stream, err := c.DialStream(t.Context(), a.View().Self, "frames")
	must(t, err)
	c.store.put(5)

	must(t, a.Remove(t.Context(), tester, "c"))
	_, _ = io.ReadAll(stream) // returns only because the removal closes it
	_, err = a.flush(false)
	must(t, err)
	c.close()
	c.start().awaitRefusal(admin.Fenced, "--rejoin")
	if c.store.Keys() != 5 {
		t.Fatal("the removed node followed a flush")
	}
	if _, err := c.DialStream(t.Context(), a.View().Self, "frames"); err == nil {
		t.Fatal("the removed node opened a stream")
	}
	_, err = Call[struct{}, string](t.Context(), c.Cluster, a.View().Self, "name", struct{}{})
	wantRefusal(t, err, admin.Fenced, "removed")
	handover, err := c.DialStream(t.Context(), a.View().Self, "handover")
	must(t, err)
	name := make([]byte, 1)
	if _, err := io.ReadFull(handover, name); err != nil || string(name) != "c" {
		t.Fatalf("handover from %q: %v", name, err)
	}

	oldID := c.View().Self.ID
	c.close()
	c.cfg.Rejoin = true
	c.start()
	settle(t, nodes...)
	if c.View().Self.ID == oldID {
		t.Fatal("c rejoined under its old id")
	}
	must(t, a.Remove(t.Context(), tester, "c"))
	c.awaitRefusal(admin.Fenced, "removed")
}

func TestRecover(t *testing.T) {
	t.Parallel()
	for name, recoverFrom := range map[string]func(*testNode) (admin.Recovery, error){
		"online": func(n *testNode) (admin.Recovery, error) { return n.Recover(n.t.Context(), tester) },
		"offline": func(n *testNode) (admin.Recovery, error) {
			n.close()
			defer n.start()
			return RecoverOffline(n.cfg.Dir, n.store.Epoch(), tester)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes := startCluster(t, 3)
			a, b, c := nodes[0], nodes[1], nodes[2]
			_, err := c.Recover(t.Context(), tester)
			wantRefusal(t, err, admin.Failed, "has a leader")
			_, err = a.flush(false)
			must(t, err)
			b.store.put(3)
			old := a.View().ClusterID
			b.close()
			c.close()

			result, err := recoverFrom(a)
			must(t, err)
			wantNames(t, "dropped", result.Dropped, "b", "c")
			if result.ClusterID == old || result.Epoch != 1 || len(raftFiles(a.cfg.Dir)) != 1 {
				t.Fatalf("recovery: %+v, files %v", result, raftFiles(a.cfg.Dir))
			}
			settle(t, a)

			b.start().awaitProblem("--rejoin")
			a.awaitProblem("recovered from")
			b.close()
			b.cfg.Rejoin, c.cfg.Rejoin = true, true
			settle(t, a, b.start(), c.start())
			history, err := c.History(t.Context())
			must(t, err)
			if events := history.Events; len(events) != 2 || events[0].Action != "flush" || events[1].Action != "recover" || b.store.Keys() != 3 {
				t.Fatalf("history %+v, and b holds %d keys", events, b.store.Keys())
			}
		})
	}
}
