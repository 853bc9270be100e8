package command

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/resp"
)

type infoSection struct {
	title string
	lines []string
}

func line[T string | int | int64 | uint64](name string, value T) string {
	return fmt.Sprintf("%s:%v", name, value)
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func info(c *Client, args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args, func(arg []byte) bool { return is(arg, name) })
	}
	all := len(args) == 0 || asked("default") || asked("all") || asked("everything")
	var sections []string
	for _, section := range c.service.infoSections(c.nodeInfo()) {
		if all || asked(section.title) {
			sections = append(sections, strings.Join(slices.Concat([]string{"# " + section.title}, section.lines, []string{""}), "\r\n"))
		}
	}
	c.out.Verbatim(strings.Join(sections, "\r\n"))
	return nil
}

func (s *Service) infoSections(n Info) []infoSection {
	uptime := int64(time.Since(s.started).Seconds())
	var keyspace []string
	for db, count := range n.Stats.ByDB {
		if count.Keys > 0 {
			keyspace = append(keyspace, fmt.Sprintf("db%d:keys=%d,expires=%d,avg_ttl=0", db, count.Keys, count.Expiring))
		}
	}
	return []infoSection{
		{"Server", []string{
			line("redis_version", redisVersion), "redis_mode:standalone", line("sluice_version", n.Version),
			line("os", runtime.GOOS+" "+runtime.GOARCH), line("arch_bits", strconv.IntSize), line("process_id", os.Getpid()),
			line("tcp_port", s.port), line("uptime_in_seconds", uptime), line("uptime_in_days", uptime/(24*60*60)),
		}},
		{"Clients", []string{
			line("connected_clients", s.connected.Load()), line("maxclients", n.MaxClients), line("blocked_clients", s.blocked.Load()),
		}},
		{"Memory", []string{
			line("used_memory", heapBytes()), line("used_memory_dataset", n.Stats.CacheBytes),
			line("maxmemory", maxMemory(n)), "maxmemory_policy:noeviction",
		}},
		{"Persistence", []string{line("loading", either(n.Loading, "1", "0")), line("aof_enabled", either(n.Disk, "1", "0"))}},
		{"Stats", []string{
			line("total_connections_received", s.connections.Load()), line("total_commands_processed", s.commands.Load()),
			line("rejected_connections", s.rejected.Load()), line("keyspace_hits", s.hits.Load()), line("keyspace_misses", s.misses.Load()),
		}},
		// Every node takes writes, and a client must not mistake peers for read-only replicas.
		{"Replication", []string{"role:master", "connected_slaves:0"}},
		{"Cluster", []string{"cluster_enabled:0"}},
		{"Sluice", []string{
			line("node_name", n.Name), line("cluster_id", n.ClusterID), line("epoch", n.Stats.Epoch), line("connected_peers", n.Peers),
			line("cache_bytes", n.Stats.CacheBytes), line("log_bytes", n.Stats.LogBytes), line("row_bytes", n.Stats.RowBytes),
			line("unswept_keys", n.Stats.Unswept),
			line("applying_transfer", either(n.Stats.Merging, "1", "0")), line("goroutines", runtime.NumGoroutine()),
		}},
		{"Keyspace", keyspace},
	}
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// maxMemory is the size at which writes get OOM. With a disk there is none.
func maxMemory(n Info) int64 {
	if n.Disk {
		return 0
	}
	return n.CacheSize
}

func configGet(c *Client, patterns [][]byte) error {
	n := c.nodeInfo()
	// Redis's names for what tools ask about.
	settings := map[string]string{
		"appendonly":         either(n.Disk, "yes", "no"),
		"appendfsync":        either(n.FsyncAlways, "always", "everysec"),
		"save":               "",
		"databases":          strconv.Itoa(crdt.Databases),
		"maxclients":         strconv.Itoa(n.MaxClients),
		"maxmemory":          strconv.FormatInt(maxMemory(n), 10),
		"maxmemory-policy":   "noeviction",
		"port":               strconv.Itoa(c.service.port),
		"proto-max-bulk-len": strconv.Itoa(resp.DefaultLimits().ArgBytes),
		"timeout":            "0",
	}
	maps.Copy(settings, n.Settings)
	found := map[string]string{}
	for _, pattern := range patterns {
		if len(pattern) > maxPattern {
			return errLongPattern
		}
		for name, value := range settings {
			if matchesName(pattern, name) {
				found[name] = value
			}
		}
	}
	c.out.Map(len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		c.textField(name, found[name])
	}
	return nil
}

// nodeInfo gives a transaction the figures from just before it, since the database is locked throughout.
func (c *Client) nodeInfo() Info {
	if c.frozenInfo != nil {
		return *c.frozenInfo
	}
	return c.node.Info()
}
