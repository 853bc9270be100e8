package redis

import (
	"strconv"
	"time"

	"github.com/sluicedb/sluice/node/internal/engine"
)

// These commands touch no key.

func ping(c *engine.Context, args [][]byte) error {
	switch len(args) {
	case 0:
		c.Out.Status("PONG")
		return nil
	case 1:
		return echo(c, args)
	}
	return engine.ErrArity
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
			{Name: "PING", Form: "[message]", Run: ping, Summary: "Returns PONG, or the message."},
			{Name: "ECHO", Form: "message", Run: echo, Summary: "Returns the message."},
			{Name: "SELECT", Form: "index", Traits: engine.WhileLoading, Run: selectDB, Plan: planSelect, Summary: "Chooses a database, from 0 to 15."},
		}},
		{Name: "server", Route: engine.Here, Rows: []engine.Row{
			{Name: "TIME", Run: serverTime, Summary: "Returns this node's clock, as Unix seconds and microseconds."},
		}},
	}
}
