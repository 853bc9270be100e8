package command

import (
	"slices"
	"strings"

	"github.com/sluicedb/sluice/crdt"
)

// groups is the command table. Dispatch, arity, permissions, COMMAND, HELP and
// docs/commands.md all come from here.
func groups() []group {
	return slices.Concat(
		[]group{stringGroup(), keyspaceGroup(), expiryGroup(), hashGroup(), setGroup(), zsetGroup(), transactionGroup()},
		redisGroups(), typeGroups(), []group{systemGroup()})
}

func typeGroups() []group {
	const adds = writes | grows
	return []group{
		typeGroup(crdt.GCount, "A counter that only grows.", []row{
			{"INC", "key n", adds, gcountInc, "Adds n, which may not be negative."},
			{"GET", "key", reads, gcountGet, "Returns the sum of all increments, which stops at 2^64-1; 0 if unset."},
		}),
		typeGroup(crdt.PNCount, "A signed 64-bit counter.", []row{
			{"INC", "key n", adds, pncountStep(crdt.PNCountInc), "Adds n, which may be negative. An overflow is an error."},
			{"DEC", "key n", adds, pncountStep(crdt.PNCountDec), "Subtracts n, which may be negative. An overflow is an error."},
			{"GET", "key", reads, pncountGet, "Returns the sum; 0 if unset. If concurrent steps overflow together, it stops at the limit."},
		}),
		typeGroup(crdt.TReg, "A register in which the highest timestamp wins.", []row{
			{"SET", "key value ts", adds, storeStamped(crdt.TReg, crdt.TRegSet), "Stores the value, unless the register has a higher ts. A tie goes to the bytewise greater value."},
			{"GET", "key", reads, tregGet, "Returns the value and its ts; an empty string and 0 if unset."},
		}),
		typeGroup(crdt.MVReg, "A register that keeps all concurrent values.", []row{
			{"SET", "key value", adds, mvregSet, "Replaces the values that this node has seen."},
			{"GET", "key", reads, mvregGet, "Returns the distinct values, in byte order."},
		}),
		typeGroup(crdt.TLog, "A log of timestamped values, with a cutoff that never falls.", []row{
			{"INS", "key value ts", adds, storeStamped(crdt.TLog, crdt.TLogInsert), "Adds the pair, unless it is there already or ts is below the cutoff."},
			{"GET", "key [count]", reads, tlogGet, "Returns pairs of value and ts, newest first; in a tie, the greater value first."},
			{"SIZE", "key", reads, tlogSize, "Returns the number of pairs."},
			{"CUTOFF", "key", reads, tlogCutoff, "Returns the cutoff, which is 0 at first."},
			{"TRIMAT", "key ts", writes, tlogTrim("ts", crdt.TLogTrimAt), "Raises the cutoff to ts. Pairs strictly below it go."},
			{"TRIM", "key n", writes, tlogTrim("n", crdt.TLogTrim), "Raises the cutoff to the ts of the n-th newest pair, if there is one. With n = 0 it is CLR."},
			{"CLR", "key", writes, tlogClear, "Raises the cutoff to the newest ts + 1. It does nothing to an empty log."},
		}),
		typeGroup(crdt.UJSON, "A JSON document whose arrays are unordered sets.", []row{
			{"SET", "key [path ...] json", adds, ujsonSet, "Removes what this node has seen at and under the path, then stores the document there."},
			{"INS", "key [path ...] value", adds, ujsonInsert, "Adds one JSON primitive at exactly that path. It wins over a concurrent RM."},
			{"RM", "key [path ...] value", writes, ujsonRemove, "Removes one JSON primitive at exactly that path."},
			{"CLR", "key [path ...]", writes, ujsonClear, "Removes what this node has seen at and under the path."},
			{"GET", "key [path ...]", reads, ujsonGet, "Returns the subtree as JSON text; an empty string if there is nothing."},
		}),
	}
}

// typeGroup puts a type's word before its operations, and adds those that every type has.
func typeGroup(t crdt.Type, summary string, rows []row) group {
	rows = append(rows,
		row{"DEL", "key", writes, deleteKey(t), "Removes what this node has seen of the key. Concurrent writes survive."},
		row{"SCAN", "cursor [MATCH pattern] [COUNT n]", reads, scanKeys(t), "Lists keys of this type, as Redis's SCAN does."},
	)
	for i := range rows {
		rows[i].name = t.String() + " " + rows[i].name
	}
	return group{strings.ToLower(t.String()), summary, jylis, rows}
}

func systemGroup() group {
	const (
		administers = adminOnly | blocking
		manages     = administers | governs
	)
	return group{"system", "The node and its cluster.", jylis, []row{
		{"SYSTEM SYNC", "[ms]", blocking, systemSync, "Answers OK once every member has all that any member had at the call, or UNAVAILABLE after ms. The default is 5000, and 0 means no limit."},
		{"SYSTEM GETLOG", "[count]", blocking, systemGetLog, "Returns recent log lines of all reachable nodes, as pairs of text and Unix milliseconds, newest first."},
		{"SYSTEM STATUS", "", blocking, systemStatus, "Returns this node's view of the cluster, as JSON."},
		{"SYSTEM FORGETALL", "", administers, systemForget, "Drops this node's memory. What is on its disk or on its peers comes back. Needs --allow-forget."},
		{"SYSTEM FLUSH", "[FORCE] [ID id]", administers, systemFlush, "Is FLUSHALL with a JSON report. FORCE needs only a quorum. Requests with one id flush once."},
		{"SYSTEM REMOVE", "name", manages, systemRemove, "Takes a member out of the cluster."},
		{"SYSTEM RECOVER", "", manages, systemRecover, "Starts a new cluster from this node's data when the quorum is gone for good, and reports as JSON."},
		{"SYSTEM VERIFY", "", administers, systemVerify, "Compares all replicas, and reports as JSON."},
		{"SYSTEM HISTORY", "", administers, systemHistory, "Returns the recent flushes, removals and recoveries, as JSON."},
		{"SYSTEM STREAMS", "operation [body]", manages, operate("STREAMS"), "Carries `sluice node admin streams` and `reset-streams`."},
		{"SYSTEM PROBLEMS", "operation [body]", manages, operate("PROBLEMS"), "Carries `sluice node admin dismiss`."},
		{"SYSTEM BACKUP", "operation [body]", manages, operate("BACKUP"), "Carries `sluice backup`."},
		{"SYSTEM RESTORE", "operation [body]", manages, operate("RESTORE"), "Carries `sluice restore`."},
		{"SYSTEM DR", "operation [body]", manages, operate("DR"), "Carries `sluice dr`, and what a destination asks of its source."},
	}}
}

func redisGroups() []group {
	return []group{
		{"connection", "The state of this connection.", 0, []row{
			{"HELLO", "[protover [AUTH username password] [SETNAME clientname]]", beforeAuth | blocking, hello, "Chooses RESP2 or RESP3, and describes the server."},
			{"AUTH", "[username] password", beforeAuth | blocking, auth, "Logs in as default or admin."},
			{"PING", "[message]", 0, ping, "Returns PONG, or the message."},
			{"ECHO", "message", 0, echo, "Returns the message."},
			{"SELECT", "index", 0, selectDB, "Chooses a database, from 0 to 15."},
			{"QUIT", "", beforeAuth | anyArgs | immediate, quit, "Closes the connection."},
			{"RESET", "", beforeAuth | immediate, reset, "Ends a transaction and its watches, and drops the connection's name, database, protocol and login."},
			{"CLIENT ID", "", 0, clientID, "Returns the connection's number."},
			{"CLIENT SETNAME", "name", 0, clientSetName, "Names the connection."},
			{"CLIENT GETNAME", "", 0, clientGetName, "Returns the connection's name, or null."},
			{"CLIENT SETINFO", "LIB-NAME|LIB-VER value", 0, clientSetInfo, "Records the name or version of the client's library."},
			{"CLIENT INFO", "", 0, clientInfo, "Describes this connection."},
			{"CLIENT LIST", "[TYPE type] [ID id ...]", adminOnly, clientList, "Describes this node's connections, one a line. All are of the type normal."},
			{"CLIENT KILL", "filter [value ...]", adminOnly, clientKill, "Closes connections to this node: the one from ip:port, or all that match pairs of ID, ADDR, LADDR, USER, TYPE or SKIPME and a value."},
		}},
		{"server", "The server as a whole.", 0, []row{
			{"FLUSHALL", "[SYNC|ASYNC]", adminOnly | blocking, flushAll, "Deletes all data on all nodes. OK means that every member has switched. Needs --allow-flush on every member."},
			{"FLUSHDB", "[SYNC|ASYNC]", adminOnly | blocking, flushDB, "Does the same for the selected database alone. Needs --allow-flushdb or --allow-flush on every member."},
			{"WAIT", "numreplicas ms", blocking, wait, "Waits until that many peers have this connection's writes, and returns how many do. With ms = 0 there is no limit."},
			{"INFO", "[section ...]", asksNode, info, "Returns figures in the sections server, clients, memory, persistence, stats, replication, cpu, errorstats, cluster, sluice and keyspace; with all or everything, also commandstats."},
			{"TIME", "", 0, serverTime, "Returns this node's clock, as Unix seconds and microseconds."},
			{"CONFIG GET", "pattern ...", asksNode, configGet, "Returns the settings whose names match."},
			{"COMMAND", "", anyArgs, commandAll, "Describes every command."},
			{"COMMAND COUNT", "", 0, commandCount, "Returns the number of commands."},
			{"COMMAND INFO", "[command ...]", 0, commandInfo, "Returns the arity, flags and key positions of commands."},
			{"COMMAND DOCS", "[command ...]", 0, commandDocs, "Returns the documentation of commands."},
			{"COMMAND LIST", "[FILTERBY MODULE|ACLCAT|PATTERN value]", 0, commandList, "Returns the names of commands."},
			{"COMMAND GETKEYS", "command [arg ...]", 0, commandGetKeys, "Returns the keys in a full command."},
		}},
	}
}
