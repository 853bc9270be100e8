// Package network gives each node a place to run, and breaks the links between
// their cluster ports. Clients reach every node whatever is broken. It may import history.
package network

import (
	"context"
	"net"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// Links marks ordered pairs of nodes, as [from][to].
type Links [history.Nodes][history.Nodes]bool

// Faults is all that is wrong with the network. The zero value is a healthy one.
type Faults struct {
	Mute   Links // nothing that from sends reaches to
	NoDial Links // connections opened by from are dead, those opened by to work
	Loss   int   // percent of all packets
}

// Partition mutes, both ways, each pair of nodes that are not linked.
func Partition(linked func(a, b history.Node) bool) (f Faults) {
	for _, a := range history.All() {
		for _, b := range history.All() {
			f.Mute[a][b] = a != b && !linked(a, b) && !linked(b, a)
		}
	}
	return f
}

// Place says how to run one node.
type Place struct {
	Wrapper    []string // the command that its own follows; it must exec
	Host       string   // on which both ports listen
	ClientPort int
	Advertised string // host:port
}

// Wires is the way to the nodes, and the links between them.
type Wires interface {
	// Dial connects to n's client port.
	Dial(ctx context.Context, n history.Node) (net.Conn, error)
	// Set replaces the faults.
	Set(f Faults) error
}

// Network is Wires with a place for each of the rig's own processes.
type Network interface {
	Wires
	Place(n history.Node) Place
	// Started says which process now runs as n.
	Started(n history.Node, pid int)
	Close() error
}

// Open makes namespaces if it can, and otherwise proxies. It also describes its choice.
func Open() (Network, string, error) {
	if lack := namespacesLack(); lack != "" {
		proxies, err := openProxies()
		return proxies, "loopback proxies, because namespaces need " + lack + "; packet loss becomes delay", err
	}
	spaces, err := openNamespaces()
	return spaces, "network namespaces and nftables", err
}
