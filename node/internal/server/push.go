package server

import (
	"log/slog"

	"github.com/sluicedb/sluice/node/internal/server/client"
)

// Push sends a subscriber's messages. Unlike replies, they cannot wait for it to read.
func (c *conn) Push(messages []byte) {
	if _, err := c.stream.Write(messages); err != nil {
		return // the connection's goroutine finds that out too
	}
	if _, unread := c.Backlog(); unread > min(c.server.config.MaxClientOutput, client.MaxUnread) {
		c.CutOff()
	}
	c.server.budget.settle()
}

// CutOff ends the connection of a subscriber that has fallen too far behind. It thus knows that it has missed messages.
func (c *conn) CutOff() {
	if !c.cutOff.Swap(true) {
		c.log(slog.LevelWarn, "closed a subscriber or monitor that does not read its messages", slog.Int64("max", min(c.server.config.MaxClientOutput, client.MaxUnread)))
		c.HangUp()
	}
}
