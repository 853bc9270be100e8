package network

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// The ports of a node that has an address to itself.
const (
	ClientPort  = 6379
	clusterPort = 9720
)

// table is the lab's own, so that its `heal` also ends these faults.
const table = "table ip sluice_lab"

// Rules returns the input of `nft -f` that gives n these faults in place of any others.
// It drops packets as they arrive. Dropped on the way out, they would give the sender an error.
func (f Faults) Rules(n history.Node, host func(history.Node) string) string {
	var rules strings.Builder
	drop := func(port, condition string) { fmt.Fprintf(&rules, "tcp %s %d %s drop\n", port, clusterPort, condition) }
	for _, peer := range history.All() {
		if f.Mute[peer][n] || f.NoDial[peer][n] {
			drop("dport", "ip saddr "+host(peer))
		}
		if f.Mute[peer][n] || f.NoDial[n][peer] {
			drop("sport", "ip saddr "+host(peer))
		}
	}
	if f.Loss > 0 {
		chance := fmt.Sprintf("iifname != lo numgen random mod 100 < %d", f.Loss)
		drop("dport", chance)
		drop("sport", chance)
	}
	return fmt.Sprintf("%[1]s\ndelete %[1]s\n%[1]s {\nchain input {\ntype filter hook input priority 0\n%[2]s}\n}\n", table, &rules)
}

// OnEveryNode acts on all five at once, so that a fault begins everywhere at about the same time.
func OnEveryNode(act func(history.Node) error) error {
	var errs [history.Nodes]error
	var acting sync.WaitGroup
	for _, n := range history.All() {
		acting.Go(func() { errs[n] = act(n) })
	}
	acting.Wait()
	return errors.Join(errs[:]...)
}
