package decision

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicedb/sluice/storage"
)

// site is a Site that keeps what it has been asked.
type site struct {
	ask          func(Ticket)
	reservations []storage.KeySet
	ended        bool
}

func (s *site) Ask(ticket Ticket)           { s.ask(ticket) }
func (s *site) Reserve(keys storage.KeySet) { s.reservations = append(s.reservations, keys) }
func (s *site) Unreserve()                  { s.ended = true }

// The nodes' clocks are hours apart, and each has several clients that never rest.
func TestNoTwoNodesHaveTheTurnAndEveryClientGetsIt(t *testing.T) {
	const clientsEach, turnsEach = 4, 500
	nodes := make([]Turns, 3)
	inTurn := make([]atomic.Int64, len(nodes))
	ask := func(from int) func(Ticket) {
		return func(ticket Ticket) {
			var peers sync.WaitGroup
			for peer := range nodes {
				if peer != from {
					peers.Go(func() { _ = nodes[peer].Yield(t.Context(), ticket) }) // it fails only once the test is over
				}
			}
			peers.Wait()
		}
	}
	var clients sync.WaitGroup
	for client := range clientsEach * len(nodes) {
		node := client % len(nodes)
		clients.Go(func() {
			for range turnsEach {
				keys := storage.KeySet{uint32(client)}
				turn := nodes[node].Take(t.Context(), fmt.Sprint(node), time.Unix(int64(node)*3600, 0), keys, &site{ask: ask(node)})
				if asked := turn.site.(*site).reservations; len(asked) != 1 || !asked[0].Covers(keys) {
					t.Errorf("for client %d the turn has reserved %v", client, asked)
				}
				inTurn[node].Add(1)
				runtime.Gosched()
				for other := range nodes {
					if other != node && inTurn[other].Load() > 0 {
						t.Errorf("nodes %d and %d both have the turn", node, other)
					}
				}
				inTurn[node].Add(-1)
				turn.Leave()
			}
		})
	}
	clients.Wait()
}

func TestATurnThatDoesNotEndHoldsNobodyUpForEver(t *testing.T) {
	var node Turns
	asked := 0
	peers := &site{ask: func(Ticket) { asked++ }}
	turn := node.Take(t.Context(), "a", time.Now(), storage.KeySet{2}, peers)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if node.Yield(impatient, Ticket{1, "b"}) == nil {
		t.Error("it yielded during its turn")
	}
	node.Take(impatient, "a", time.Now(), storage.KeySet{1}, peers).Leave()
	if got := fmt.Sprint(peers.reservations); got != "[[2] [1 2]]" || peers.ended {
		t.Errorf("after a late client it has reserved %s, and has ended that: %t", got, peers.ended)
	}
	turn.Leave()
	if !peers.ended {
		t.Error("its keys are still reserved")
	}
	if err := node.Yield(impatient, Ticket{1, "b"}); err != nil || asked != 1 {
		t.Errorf("after its turn it answers %v, and it has asked %d times", err, asked)
	}
}
