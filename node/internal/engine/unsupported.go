package engine

import (
	"slices"
	"strings"
)

// unsupported lists the commands and subcommands of Redis and Valkey that Sluice refuses, each with the reason,
// so that they are not taken for typing errors. A name covers its subcommands.
var unsupported = []struct {
	what     string
	commands []string
}{
	{"Redis Cluster, since every node has every key; connect as to a single server",
		[]string{"CLUSTER", "CLUSTERSCAN", "ASKING", "READONLY", "READWRITE", "RESTORE-ASKING", "CLIENT CAPA"}},
	{"Redis's replication, since every node takes writes; add a node with --seed-addrs, or copy from Redis with `sluice import`",
		[]string{"REPLICAOF", "SLAVEOF", "FAILOVER", "SYNC", "PSYNC", "REPLCONF", "CLIENT IMPORT-SOURCE"}},
	{"pausing clients, since the other nodes would go on writing", []string{"CLIENT PAUSE", "CLIENT UNPAUSE"}},
	{"sending keys to another server; use DUMP and RESTORE, or `sluice export`", []string{"MIGRATE"}},
	{"modules, which are written against Redis's own code", []string{"MODULE"}},
	{"the commands that show or test Redis's own code", []string{"DEBUG", "PFDEBUG", "PFSELFTEST", "SCRIPT DEBUG", "LOLWUT"}},
	{"rewriting an append-only file, since it shortens its log by itself", []string{"BGREWRITEAOF"}},
	{"client-side caching; keyspace notifications tell when keys change",
		[]string{"CLIENT TRACKING", "CLIENT TRACKINGINFO", "CLIENT CACHING", "CLIENT GETREDIR"}},
	{"turning replies off; send a pipeline, and discard them", []string{"CLIENT REPLY"}},
	{"exempting a connection from the bounds on clients' memory", []string{"CLIENT NO-EVICT"}},
	{"flags for each key, since it has no permissions by key; use COMMAND GETKEYS", []string{"COMMAND GETKEYSANDFLAGS"}},
	{"this addition of Valkey's; use SLOWLOG", []string{"COMMANDLOG"}},
	{"this addition of Valkey's; use SET with an expiry, in a transaction", []string{"MSETEX"}},
	{"this addition of Valkey's; keep the text of a script where it is loaded from", []string{"SCRIPT SHOW"}},
}

// lacking returns why a name is no command here, if it is one in Redis. The error that holds the reason
// must begin as that of an unknown command does, since clients that probe for a feature look for those words.
func lacking(name string) (reason string, known bool) {
	for _, part := range unsupported {
		if slices.Contains(part.commands, strings.ToUpper(name)) {
			return "Sluice does not support " + part.what, true
		}
	}
	return "", false
}
