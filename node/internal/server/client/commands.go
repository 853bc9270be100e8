package client

import (
	"github.com/sluicedb/sluice/node/internal/engine"
)

var errNoConnection = engine.Failf("this command needs a connection")

// own makes a handler of a function that works on the connection itself.
func own(run func(c *Client, args [][]byte) error) engine.Handler {
	return func(ctx *engine.Context, args [][]byte) error {
		c, connected := ctx.Caller.(*Client)
		if !connected {
			return errNoConnection
		}
		return run(c, args)
	}
}

// Groups returns the commands of this package.
func Groups() []engine.Group {
	return []engine.Group{
		subscribeGroup(), transactionGroup(),
		{Name: "connection", Summary: "The state of this connection.", Route: engine.Here, Traits: engine.WhileLoading, Rows: []engine.Row{
			{Name: "HELLO", Form: "[protover [AUTH username password] [SETNAME clientname]]", Traits: engine.BeforeAuth | engine.Blocking, Run: own(hello),
				Summary: "Chooses RESP2 or RESP3, and describes the server."},
			{Name: "AUTH", Form: "[username] password", Traits: engine.BeforeAuth | engine.Blocking, Run: own(auth),
				Summary: "Logs in as default or admin."},
			{Name: "QUIT", Traits: engine.BeforeAuth | engine.AnyArgs | engine.Immediate | engine.WhileSubscribed, Run: own(quit),
				Summary: "Closes the connection."},
			{Name: "RESET", Traits: engine.BeforeAuth | engine.Immediate | engine.WhileSubscribed, Run: own(reset),
				Summary: "Ends a transaction, watches and subscriptions, and drops the connection's name, database, protocol and login."},
			{Name: "CLIENT ID", Run: own(clientID),
				Summary: "Returns the connection's number."},
			{Name: "CLIENT SETNAME", Form: "name", Run: own(clientSetName),
				Summary: "Names the connection."},
			{Name: "CLIENT GETNAME", Run: own(clientGetName),
				Summary: "Returns the connection's name, or null."},
			{Name: "CLIENT SETINFO", Form: "LIB-NAME|LIB-VER value", Run: own(clientSetInfo),
				Summary: "Records the name or version of the client's library."},
			{Name: "CLIENT NO-TOUCH", Form: "ON|OFF", Run: own(clientNoTouch),
				Summary: "Says whether this connection's commands, other than TOUCH, leave alone what eviction knows of a key's use."},
			{Name: "CLIENT INFO", Run: own(clientInfo),
				Summary: "Describes this connection."},
			{Name: "CLIENT LIST", Form: "[TYPE type] [ID id ...]", Run: own(clientList),
				Summary: "Describes this node's connections, one a line; to anyone but the admin, only those of the same user. They are of the types normal and pubsub."},
			{Name: "CLIENT UNBLOCK", Form: "id [TIMEOUT|ERROR]", Traits: engine.AdminOnly, Run: own(clientUnblock),
				Summary: "Ends the wait of a connection to this node for a key."},
			{Name: "CLIENT KILL", Form: "filter [value ...]", Traits: engine.AdminOnly, Run: own(clientKill),
				Summary: "Closes connections to this node: the one from ip:port, or all that match pairs of ID, ADDR, LADDR, USER, TYPE or SKIPME and a value."},
		}},
		{Name: "server", Summary: "The server as a whole.", Route: engine.Here, Rows: []engine.Row{
			{Name: "INFO", Form: "[section ...]", Traits: engine.AsksNode | engine.WhileLoading, Run: own(info),
				Summary: "Returns figures in the sections server, clients, memory, persistence, stats, replication, cpu, errorstats, cluster, sluice and keyspace; with all or everything, also commandstats."},
			{Name: "CONFIG GET", Form: "pattern ...", Traits: engine.AsksNode, Run: own(configGet),
				Summary: "Returns the settings whose names match."},
		}},
	}
}
