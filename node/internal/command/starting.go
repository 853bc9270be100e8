package command

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/storage"
)

var errStarting = &admin.Error{Code: admin.Loading, Message: "this node is reading its data from disk; try again shortly, or use another node"}

// Starting stands in for a node that has yet to open its data. As on a Redis that is loading, its
// clients can log in, set up their connections and ask for INFO. All else gets LOADING, PING too.
type Starting struct {
	Node       // nil: every command that would call it is refused
	Known Info // what the settings alone tell
}

// NewSession returns a session of no store, on which nothing is ever read or written.
func (*Starting) NewSession() *storage.Session { return new(storage.Session) }

// Ready always refuses.
func (*Starting) Ready(context.Context) error { return errStarting }

// ReadyNow is always false.
func (*Starting) ReadyNow() bool { return false }

// TokenDigests implements Node.
func (*Starting) TokenDigests(string) [][sha256.Size]byte { return nil }

// Info says that the node is loading.
func (s *Starting) Info() Info {
	info := s.Known
	info.Loading = true
	return info
}

// refuseWhileStarting makes the commands that need the node refuse a client of Starting.
// Data commands are left as they are, since Ready refuses them.
func refuseWhileStarting(commands []*spec) {
	answered := []string{"AUTH", "HELLO", "SELECT", "CLIENT", "RESET", "QUIT", "MULTI", "DISCARD", "INFO", "COMMAND"}
	for _, cmd := range commands {
		name, _, _ := strings.Cut(cmd.name, " ")
		run := cmd.run
		if run == nil || cmd.has(reads|writes) || slices.Contains(answered, name) {
			continue
		}
		cmd.run = func(c *Client, args [][]byte) error {
			if _, starting := c.node.(*Starting); starting {
				return errStarting
			}
			return run(c, args)
		}
	}
}

// Attach moves a client of Starting to the node itself, between two batches. It keeps its login and its settings.
func (c *Client) Attach(node Node) {
	c.node, c.session = node, node.NewSession()
}
