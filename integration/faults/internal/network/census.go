package network

import (
	"net"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

type portPair struct{ from, to int }

// census tells which node opened a connection. Asking the system is slow, so
// one answer serves every connection that was waiting for it. An answer for
// each would make dials time out, and their retries would swamp the rig.
type census struct {
	mu     sync.Mutex
	pids   [history.Places]int
	taken  time.Time
	owners map[portPair]int
}

func (c *census) Started(n history.Node, pid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pids[n] = pid
}

// dialer fails for a connection that has gone already, or is not a node's.
func (c *census) dialer(accepted net.Conn) (history.Node, bool) {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken.Before(asked) {
		c.taken = time.Now()
		c.owners = owners(c.pids[:])
	}
	pid, found := c.owners[portPair{portOf(accepted.RemoteAddr()), portOf(accepted.LocalAddr())}]
	n := slices.Index(c.pids[:], pid)
	return history.Node(n), found && n >= 0
}
