package redis

import (
	"bytes"
	"strconv"
	"time"

	"github.com/sluicedb/sluice/node/internal/engine"
)

// These commands touch no key.

func ping(c *engine.Context, args [][]byte) error {
	switch {
	case len(args) > 1:
		return engine.ErrArity
	case c.Subscribed && !c.Out.NestsPairs(): // RESP2 has no other way to tell a reply from a message
		engine.Bulks(c.Out, [][]byte{[]byte("pong"), bytes.Join(args, nil)})
	case len(args) == 0:
		c.Out.Status("PONG")
	default:
		c.Out.Bulk(args[0])
	}
	return nil
}

func echo(c *engine.Context, args [][]byte) error {
	c.Out.Bulk(args[0])
	return nil
}

func serverTime(c *engine.Context, _ [][]byte) error {
	now := time.Now()
	c.Out.Array(2)
	c.Out.BulkString(strconv.FormatInt(now.Unix(), 10))
	c.Out.BulkString(strconv.Itoa(now.Nanosecond() / 1000))
	return nil
}

func selectDB(c *engine.Context, args [][]byte) error {
	index, err := databaseIndex(args[0])
	if err == nil {
		c.DB = index
	}
	return c.OK(err)
}

// planSelect keeps an atomic step's plan in the database that its later commands will use.
func planSelect(step *engine.Plan, args [][]byte) {
	index, err := databaseIndex(args[0])
	if err == nil {
		step.DB = index
	}
}

// PlainGroups returns the rows that these commands add to the groups connection and server.
func PlainGroups() []engine.Group {
	return []engine.Group{
		{Name: "connection", Route: engine.Here, Rows: []engine.Row{
			{Name: "PING", Form: "[message]", Traits: engine.Harmless | engine.WhileSubscribed, Run: ping, Summary: "Returns PONG, or the message."},
			{Name: "ECHO", Form: "message", Traits: engine.Harmless, Run: echo, Summary: "Returns the message."},
			{Name: "SELECT", Form: "index", Traits: engine.WhileLoading | engine.Harmless, Run: selectDB, Plan: planSelect, Summary: "Chooses a database, from 0 to 15."},
		}},
		{Name: "server", Route: engine.Here, Rows: []engine.Row{
			{Name: "TIME", Traits: engine.Harmless, Run: serverTime, Summary: "Returns this node's clock, as Unix seconds and microseconds."},
			memoryUsageRow,
		}},
	}
}
