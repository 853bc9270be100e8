package decision

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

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
				end := nodes[node].Take(t.Context(), fmt.Sprint(node), time.Unix(int64(node)*3600, 0), ask(node))
				inTurn[node].Add(1)
				runtime.Gosched()
				for other := range nodes {
					if other != node && inTurn[other].Load() > 0 {
						t.Errorf("nodes %d and %d both have the turn", node, other)
					}
				}
				inTurn[node].Add(-1)
				end()
			}
		})
	}
	clients.Wait()
}

func TestATurnThatDoesNotEndHoldsNobodyUpForEver(t *testing.T) {
	var node Turns
	asked := 0
	ask := func(Ticket) { asked++ }
	end := node.Take(t.Context(), "a", time.Now(), ask)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if node.Yield(impatient, Ticket{1, "b"}) == nil {
		t.Error("it yielded during its turn")
	}
	node.Take(impatient, "a", time.Now(), ask)()
	end()
	if err := node.Yield(impatient, Ticket{1, "b"}); err != nil || asked != 1 {
		t.Errorf("after its turn it answers %v, and it has asked %d times", err, asked)
	}
}
