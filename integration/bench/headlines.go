package main

import (
	"slices"
	"strings"
)

// headline picks one ratio for the chart.
type headline struct {
	group, label    string
	measure, figure string
	of, to          string // how the names of the contestants begin
}

const (
	groupPipelined = "Pipelined, against Valkey"
	groupSingle    = "One command at a time, against Valkey"
	groupMixed     = "A mixed load at a fixed rate, against Valkey"
	groupUpkeep    = "Memory, starts and resets, against Valkey"
	groupEtcd      = "Three nodes, against etcd"
	groupKvrocks   = "Ten times the keys on a small cache, against Kvrocks"
	groupStreams   = "Pipelined SET beside a copy, against Sluice with none"
)

var headlines = []headline{
	{groupPipelined, "SET", "strings", "SET" + rateSuffix, "", "Valkey"},
	{groupPipelined, "GET", "strings", "GET" + rateSuffix, "", "Valkey"},
	{groupPipelined, "INCR", "counters", "INCR" + rateSuffix, "", "Valkey"},
	{groupPipelined, "HSET", "collections", "HSET" + rateSuffix, "", "Valkey"},
	{groupPipelined, "SADD", "collections", "SADD" + rateSuffix, "", "Valkey"},
	{groupPipelined, "ZADD", "collections", "ZADD" + rateSuffix, "", "Valkey"},
	{groupPipelined, "LPUSH", "sequences", "LPUSH" + rateSuffix, "", "Valkey"},
	{groupPipelined, "RPOP", "sequences", "RPOP" + rateSuffix, "", "Valkey"},
	{groupPipelined, "XADD", "sequences", "XADD" + rateSuffix, "", "Valkey"},
	{groupPipelined, "a rate limiter's script", "scripts", "EVALSHA" + rateSuffix, "", "Valkey"},
	{groupSingle, "SET", "strings", "SET, no pipeline" + rateSuffix, "", "Valkey"},
	{groupSingle, "GET", "strings", "GET, no pipeline" + rateSuffix, "", "Valkey"},
	{groupSingle, "SET, synced before each reply", "durable", "SET, no pipeline" + rateSuffix, "", "Valkey"},
	{groupMixed, "median latency", "mixed", "p50 ms", "", "Valkey"},
	{groupMixed, "p99 latency", "mixed", "p99 ms", "", "Valkey"},
	{groupMixed, "p99.9 latency", "mixed", "p99.9 ms", "", "Valkey"},
	{groupMixed, "CPU time of a command", "mixed", "CPU µs a command", "", "Valkey"},
	{groupUpkeep, "memory at rest", "starts", "memory when filled, MB", "", "Valkey"},
	{groupUpkeep, "memory under writes", "strings", "most memory, MB", "", "Valkey"},
	{groupUpkeep, "a restart after many writes", "starts", "restart straight after 4 more fills, s", "", "Valkey"},
	{groupUpkeep, "a new node's fill", "resync", "seconds", "", "Valkey"},
	{groupUpkeep, "SET, then FLUSHALL", "cycles", "cycles a second", "", "Valkey"},
	{groupEtcd, "FLUSHALL, against a put", "flush", "ms", "", "etcd"},
	{groupEtcd, "the same, in a series", "flush", "in a series, with one key, ms", "", "etcd"},
	{groupEtcd, "waking a waiter, against a put", "wakeup", "ms", "", "etcd"},
	{groupEtcd, "a lock's latency", "decisions", "one client, ms", "", "etcd"},
	{groupEtcd, "locks a second, with 50 clients", "decisions", "50 clients" + rateSuffix, "", "etcd"},
	{groupKvrocks, "SET", "large", "SET" + rateSuffix, "", "Kvrocks"},
	{groupKvrocks, "GET", "large", "GET" + rateSuffix, "", "Kvrocks"},
	{groupStreams, "a continuous backup", "streams", "SET" + rateSuffix, "a backup", noStream},
	{groupStreams, "DR, on the same cores", "streams", "SET" + rateSuffix, "a DR", noStream},
}

// chartRows returns the headlines that the results have, and the names of the others.
func (r *results) chartRows() (rows []chartRow, missing []string) {
	for _, h := range headlines {
		if row, ok := r.find(h); ok {
			rows = append(rows, row)
		} else {
			missing = append(missing, h.measure+": "+h.label)
		}
	}
	return rows, missing
}

// find prefers the contest that was merged last.
func (r *results) find(h headline) (chartRow, bool) {
	for _, o := range slices.Backward(r.Contests) {
		f := o.figure(h.figure)
		if advantage := h.advantageIn(f); o.Measure == h.measure && advantage != nil {
			return chartRow{h.group, h.label, *advantage, h.advantageIn(o.p99Of(f)), o.Setup}, true
		}
	}
	return chartRow{}, false
}

// advantageIn returns nil if f is nil, or lacks the ratio.
func (h headline) advantageIn(f *figure) *summary {
	if f == nil {
		return nil
	}
	for _, r := range f.Ratios {
		if strings.HasPrefix(r.Of, h.of) && strings.HasPrefix(r.To, h.to) && !strings.HasSuffix(r.To, otherBuild) && r.Least > 0 {
			return new(f.advantage(r))
		}
	}
	return nil
}
