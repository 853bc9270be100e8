package client

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// A node has no dump file. Its log has every write, so to save is to sync that.

var errNoDisk = engine.Failf("this node is memory-only, so it has nowhere to save; start it with --disk-dir, or take a backup with `sluice backup`")

func saveNow(c *Client) error {
	if !nodeInfo(c).Disk {
		return errNoDisk
	}
	if err := c.node.Save(); err != nil {
		return admin.Errorf(admin.IOError, "the data could not be saved: %v", err)
	}
	return nil
}

func save(c *Client, _ [][]byte) error { return c.ctx.OK(saveNow(c)) }

// bgsave answers when it has finished, since that takes one sync and holds up nobody else.
func bgsave(c *Client, args [][]byte) error {
	if len(args) > 1 || len(args) == 1 && !engine.Is(args[0], "SCHEDULE") {
		return engine.ErrSyntax
	}
	err := saveNow(c)
	if err == nil {
		c.out.Status("Background saving started")
	}
	return err
}

func bgrewriteaof(c *Client, _ [][]byte) error {
	switch n := nodeInfo(c); {
	case !n.Disk:
		return errNoDisk
	case n.Rewriting:
		return engine.Failf("Background append only file rewriting already in progress")
	}
	c.node.Rewrite()
	c.out.Status("Background append only file rewriting started")
	return nil
}

// lastSave is the node's start until it has saved, as in Redis.
func (s *Service) lastSave(n Info) int64 { return cmp.Or(n.LastSave, s.started.Unix()) }

func lastsave(c *Client, _ [][]byte) error {
	c.out.Int(c.service.lastSave(nodeInfo(c)))
	return nil
}

func shutdown(c *Client, args [][]byte) error {
	given := map[string]bool{}
	for _, arg := range args {
		option := strings.ToUpper(engine.Excerpt(arg))
		if !slices.Contains([]string{"SAVE", "NOSAVE", "NOW", "FORCE", "ABORT"}, option) {
			return engine.ErrSyntax
		}
		given[option] = true
	}
	switch {
	case given["SAVE"] && given["NOSAVE"], given["ABORT"] && len(given) > 1:
		return engine.ErrSyntax
	case given["ABORT"]:
		return engine.Failf("No shutdown in progress.")
	case given["SAVE"] && !given["FORCE"]:
		if err := saveNow(c); err != nil {
			return err
		}
	}
	if err := c.node.Shutdown(c.Identity()); err != nil {
		return err
	}
	<-c.ctx.Lifetime.Done() // as in Redis, the only reply is the end of the connection
	c.quitting = true
	return nil
}

// role gives no offset, since a node's position is a vector and not a number.
func role(c *Client, _ [][]byte) error {
	source := nodeInfo(c).Follows
	if source == nil {
		c.out.Array(3)
		c.out.BulkString("master")
		c.out.Int(0)
		c.out.Array(0)
		return nil
	}
	host, portText, _ := net.SplitHostPort(source.Addr)
	port, _ := strconv.ParseInt(portText, 10, 64)
	c.out.Array(5)
	c.out.BulkString("slave")
	c.out.BulkString(host)
	c.out.Int(port)
	c.out.BulkString(choose(source.Up, "connected", "connect"))
	c.out.Int(0)
	return nil
}
