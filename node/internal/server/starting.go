package server

import (
	"time"

	"github.com/sluicedb/sluice/node/internal/server/client"
)

// startPatience is how long after Listen a client waits for the node rather than be told LOADING.
// Most starts are over by then.
const startPatience = time.Second

// startup is the time between Listen and Serve, in which the node reads its data.
type startup struct {
	patienceEnds time.Time
	over         chan struct{} // closed by Serve
	node         client.Node   // set before that
}

// awaitStart holds a new connection back while the start may still turn out short.
func (c *conn) awaitStart() {
	select {
	case <-c.server.startup.over:
	case <-c.server.ctx.Done():
	case <-time.After(time.Until(c.server.startup.patienceEnds)):
	}
}

// attach gives the client the node, once there is one.
func (c *conn) attach() {
	select {
	case <-c.server.startup.over:
		c.client.Attach(c.server.startup.node)
		c.attached = true
	default:
	}
}
