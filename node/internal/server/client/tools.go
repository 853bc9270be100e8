package client

import "github.com/sluicedb/sluice/node/internal/engine"

// toolsGroup is the commands that operators and their tools use. Those that take time are
// Blocking, which keeps them out of transactions and so from holding the database's lock.
func toolsGroup() engine.Group {
	const (
		admins = engine.AdminOnly
		waits  = engine.AdminOnly | engine.Blocking
	)
	return engine.Group{Name: "server", Route: engine.Here, Rows: []engine.Row{
		{Name: "CONFIG SET", Form: "parameter value", Route: engine.ToMembers, Traits: engine.AnyArgs | engine.Secret, Run: own(configSet),
			Summary: "Changes the settings that can change while a node runs, but no opt-in and no secret. All but notify-keyspace-events need the admin."},
		{Name: "CONFIG RESETSTAT", Traits: admins | engine.AsksNode, Run: own(configResetStat),
			Summary: "Sets the counters of INFO to zero. Those of /metrics go on."},
		{Name: "SLOWLOG GET", Form: "[count]", Run: own(slowlogGet),
			Summary: "Returns this node's latest slow commands: 10, or with -1 all. Anyone but the admin gets only those of the same user."},
		{Name: "SLOWLOG LEN", Run: own(slowlogLen),
			Summary: "Returns how many there are."},
		{Name: "SLOWLOG RESET", Traits: admins, Run: own(slowlogReset),
			Summary: "Empties the slow log."},
		{Name: "MONITOR", Traits: waits, Run: own(monitor),
			Summary: "Has the connection receive a line for each command of this node's other clients, until RESET."},
		{Name: "LATENCY LATEST", Run: own(latencyLatest),
			Summary: "Returns the last and the worst time that reached latency-monitor-threshold. The only event is command."},
		{Name: "LATENCY HISTORY", Form: "event", Run: own(latencyHistory),
			Summary: "Returns the worst of those times in each of the last 160 seconds that had one."},
		{Name: "LATENCY RESET", Form: "[event ...]", Traits: admins, Run: own(latencyReset),
			Summary: "Forgets those times."},
		{Name: "LATENCY HISTOGRAM", Form: "[command ...]", Run: own(latencyHistogram),
			Summary: "Returns how the times of commands are spread. A pipeline's time is shared equally among its commands."},
		{Name: "MEMORY STATS", Traits: engine.AsksNode, Run: own(memoryStats),
			Summary: "Returns the sizes of the heap and of the cache, and the number of keys."},
		{Name: "MEMORY PURGE", Traits: waits, Run: own(memoryPurge),
			Summary: "Collects garbage, and gives free memory back to the system."},
		{Name: "ROLE", Traits: engine.AsksNode | engine.WhileLoading, Run: own(role),
			Summary: "Returns master, or on a DR destination slave and its source. The offset is always 0."},
		{Name: "SAVE", Traits: waits, Run: own(save),
			Summary: "Syncs this node's log, so that all it has applied survives a power loss. It writes no dump file, and needs --disk-dir."},
		{Name: "BGSAVE", Form: "[SCHEDULE]", Traits: waits, Run: own(bgsave),
			Summary: "Is SAVE with another reply."},
		{Name: "LASTSAVE", Traits: engine.AsksNode, Run: own(lastsave),
			Summary: "Returns the Unix second of the last sync, which a node with a disk makes each second. Without one it is that of the start."},
		{Name: "BGREWRITEAOF", Traits: waits, Run: own(bgrewriteaof),
			Summary: "Begins a checkpoint, after which a start has less log to replay. Needs --disk-dir."},
		{Name: "SHUTDOWN", Form: "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", Traits: waits | engine.Governs, Run: own(shutdown),
			Summary: "Stops this node as SIGTERM does. With SAVE and without FORCE, it refuses if SAVE fails."},
		{Name: "ACL WHOAMI", Run: own(aclWhoAmI),
			Summary: "Returns the connection's user."},
		{Name: "ACL USERS", Traits: admins, Run: own(aclUsers),
			Summary: "Returns the names of the users."},
		{Name: "ACL LIST", Traits: admins, Run: own(aclList),
			Summary: "Describes the users as ACL rules, without their passwords."},
		{Name: "ACL GETUSER", Form: "username", Traits: admins, Run: own(aclGetUser),
			Summary: "Describes one user, without its passwords."},
		{Name: "ACL CAT", Form: "[category]", Run: own(aclCat),
			Summary: "Returns the categories of commands, or the commands in one."},
		{Name: "ACL GENPASS", Form: "[bits]", Run: own(aclGenPass),
			Summary: "Returns a random password, by default of 256 bits."},
	}}
}
