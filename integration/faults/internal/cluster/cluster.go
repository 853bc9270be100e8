// Package cluster runs the five nodes under test, as processes or in a lab, and opens
// clients of them. It may import build, history and network, and of the product node/admin.
package cluster

import (
	"bytes"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/network"
)

// Patience bounds each wait for the cluster. It is far more than any should take.
const Patience = 90 * time.Second

// Machines is where the nodes run. One goroutine at a time starts and stops them.
type Machines interface {
	// Start starts n, and does not wait for it.
	Start(n history.Node) error
	// Signal sends a signal that does not end n.
	Signal(n history.Node, signal syscall.Signal) error
	// Stop ends n with SIGTERM or SIGKILL, and waits until it has gone.
	Stop(n history.Node, signal syscall.Signal) error
	// Wipe deletes the disk of a stopped node.
	Wipe(n history.Node) error
	// Log returns what n has printed during this run.
	Log(n history.Node) ([]byte, error)
	// CommandLine returns the words that run the binary with some arguments, as a client of n.
	CommandLine(n history.Node, args []string) []string
	Close() error
}

// Cluster is the nodes and the network between them.
type Cluster struct {
	Machines
	Network network.Wires
	// Local is the same Machines if they are the rig's own processes, to which it can do more. It is nil in a lab.
	Local *Processes

	password string
}

// Logged counts how often the five nodes have logged a text. A log that cannot be read counts for nothing.
func (c *Cluster) Logged(text string) (count int) {
	for _, n := range history.All() {
		log, _ := c.Log(n)
		count += bytes.Count(log, []byte(text))
	}
	return count
}

func logPath(dir string, n history.Node) string { return filepath.Join(dir, n.String()+".log") }
