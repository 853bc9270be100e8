package node

import (
	"slices"

	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/redis"
	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/raftfsm"
)

// newTable is every command of a node. The handlers of this package use the node's parts
// only once those exist, since the engine admits none of them before.
func newTable(n *Node) *engine.Table {
	return engine.NewTable(slices.Concat(
		redis.Groups(), client.Groups(), []engine.Group{n.scripts.Group()}, redis.PlainGroups(), []engine.Group{system{n}.serverGroup(), redis.SwapGroup(n.gather)},
		redis.JylisGroups(), []engine.Group{system{n}.systemGroup()},
	)...)
}

func (s system) serverGroup() engine.Group {
	return engine.Group{Name: "server", Route: engine.ToMembers, Rows: []engine.Row{
		{Name: "FLUSHALL", Form: "[SYNC|ASYNC]", Traits: engine.AdminOnly, Run: s.flushAll,
			Summary: "Deletes all data on all nodes. OK means that every member has switched. SYSTEM UNFLUSH undoes it. Needs --allow-flush on every member."},
		{Name: "FLUSHDB", Form: "[SYNC|ASYNC]", Traits: engine.AdminOnly, Run: s.flushDB,
			Summary: "Does the same for the selected database alone. Needs --allow-flushdb or --allow-flush on every member."},
		{Name: "WAIT", Form: "numreplicas ms", Run: s.wait,
			Summary: "Waits until that many peers have this connection's writes, and returns how many do. With ms = 0 there is no limit."},
		{Name: "WAITAOF", Form: "numlocal numreplicas ms", Level: raftfsm.Level2, Run: s.waitAOF,
			Summary: "Is WAIT for writes that are synced to a disk. It returns 1 if this node has synced them, and how many peers have."},
	}}
}

func (s system) systemGroup() engine.Group {
	const manages = engine.AdminOnly | engine.Governs
	jobs := &s.n.operations
	return engine.Group{Name: "system", Summary: "The node and its cluster.", Route: engine.ToMembers, Traits: engine.Jylis, Rows: []engine.Row{
		{Name: "SYSTEM SYNC", Form: "[ms]", Run: s.sync,
			Summary: "Answers OK once every member has all that any member had at the call, or UNAVAILABLE after ms. The default is 5000, and 0 means no limit."},
		{Name: "SYSTEM GETLOG", Form: "[count]", Run: s.getLog,
			Summary: "Returns recent log lines of all reachable nodes, as pairs of text and Unix milliseconds, newest first."},
		{Name: "SYSTEM STATUS", Run: s.status,
			Summary: "Returns this node's view of the cluster, as JSON."},
		{Name: "SYSTEM FORGETALL", Traits: engine.AdminOnly, Run: s.forget,
			Summary: "Drops this node's memory. What is on its disk or on its peers comes back. Needs --allow-forget."},
		{Name: "SYSTEM FLUSH", Form: "[TO fixture] [FORCE] [ID id]", Traits: engine.AdminOnly, Run: s.flush,
			Summary: "Is FLUSHALL with a JSON report. TO resets to a fixture. FORCE needs only a quorum. Requests with one id flush once."},
		{Name: "SYSTEM UNFLUSH", Form: "[EPOCH n] [DROPNEWER] [DRYRUN] [FORCE] [ID id]", Level: raftfsm.Level2, Traits: engine.AdminOnly, Run: s.unflush,
			Summary: "Brings back a flushed epoch, by default the last that is kept, and reports as JSON. It keeps the writes made since, unless DROPNEWER is given."},
		{Name: "SYSTEM PURGE", Form: "[FLUSH] [FORCE] [ID id]", Level: raftfsm.Level2, Traits: manages, Run: s.purge,
			Summary: "Destroys the kept epochs for good, and reports as JSON. FLUSH destroys the live data with them."},
		{Name: "SYSTEM FIXTURE", Form: "LOAD|SAVE|DELETE|LIST [name]", Level: raftfsm.Level2, Traits: engine.AdminOnly, Run: s.fixture,
			Summary: "SAVE keeps the data under a name. LOAD resets the cluster to that, with the promise and the needs of FLUSHALL. SAVE and LIST report as JSON."},
		{Name: "SYSTEM REMOVE", Form: "name", Traits: manages, Run: s.remove,
			Summary: "Takes a member out of the cluster."},
		{Name: "SYSTEM RECOVER", Traits: manages, Run: s.recover,
			Summary: "Starts a new cluster from this node's data when the quorum is gone for good, and reports as JSON."},
		{Name: "SYSTEM VERIFY", Traits: engine.AdminOnly, Run: s.verify,
			Summary: "Compares all replicas, and reports as JSON."},
		{Name: "SYSTEM HISTORY", Traits: engine.AdminOnly, Run: s.history,
			Summary: "Returns the recent flushes, removals and recoveries, as JSON."},
		s.carrier("SYSTEM STREAMS", raftfsm.Level1, &jobs.streams, "Carries `sluice node admin streams` and `reset-streams`."),
		s.carrier("SYSTEM PROBLEMS", raftfsm.Level2, &jobs.problems, "Carries `sluice node admin dismiss`."),
		s.carrier("SYSTEM CONSISTENCY", raftfsm.Level2, &jobs.consistency, "Carries `sluice node admin consistency`."),
		s.carrier("SYSTEM BACKUP", raftfsm.Level1, &jobs.backup, "Carries `sluice backup`."),
		s.carrier("SYSTEM RESTORE", raftfsm.Level1, &jobs.restore, "Carries `sluice restore`."),
		s.carrier("SYSTEM EXPORT", raftfsm.Level2, &jobs.export, "Carries `sluice export`."),
		s.carrier("SYSTEM DR", raftfsm.Level1, &jobs.dr, "Carries `sluice dr`, and what a destination asks of its source."),
	}}
}

// operations is what the rows of carrier run. Node.wire fills it in.
type operations struct{ streams, problems, consistency, backup, restore, export, dr engine.Operations }

// carrier returns the row of a command that carries the operations of one job.
func (s system) carrier(name string, level raftfsm.Level, operations *engine.Operations, summary string) engine.Row {
	run := func(c *engine.Context, args [][]byte) error {
		if err := s.n.ready(c.Lifetime); err != nil {
			return err
		}
		return operations.Run(c, name, args)
	}
	const traits = engine.AdminOnly | engine.Governs | engine.TakesOperation
	return engine.Row{Name: name, Form: "operation [body]", Level: level, Traits: traits, Run: run, Summary: summary}
}
