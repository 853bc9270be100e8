package client

import (
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// infoSections are in Redis's order. A field that would mean nothing here is left out.
var infoSections = []struct {
	title     string
	byDefault bool
	lines     func(*Service, Info) []string
}{
	{"Server", true, serverSection},
	{"Clients", true, clientsSection},
	{"Memory", true, memorySection},
	{"Persistence", true, persistenceSection},
	{"Stats", true, statsSection},
	{"Replication", true, replicationSection},
	{"CPU", true, cpuSection},
	{"Commandstats", false, commandsSection},
	{"Errorstats", true, errorsSection},
	{"Cluster", true, fixedSection("cluster_enabled:0")},
	{"Sluice", true, sluiceSection},
	{"Keyspace", true, keyspaceSection},
}

func line[T string | int | int64 | uint64](name string, value T) string {
	return fmt.Sprintf("%s:%v", name, value)
}

// bit is how INFO shows a yes or a no.
func bit(condition bool) string { return choose(condition, "1", "0") }

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func info(c *Client, args [][]byte) error {
	asked := func(name string) bool {
		return slices.ContainsFunc(args, func(arg []byte) bool { return engine.Is(arg, name) })
	}
	all, defaults, n := asked("all") || asked("everything"), len(args) == 0 || asked("default"), nodeInfo(c)
	c.publish(args, false)
	var sections []string
	for _, section := range infoSections {
		if all || defaults && section.byDefault || asked(section.title) {
			sections = append(sections, strings.Join(slices.Concat([]string{"# " + section.title}, section.lines(c.service, n), []string{""}), "\r\n"))
		}
	}
	c.out.Verbatim(strings.Join(sections, "\r\n"))
	return nil
}

// nodeInfo gives a transaction the figures from just before it, since the database is locked throughout.
func nodeInfo(c *Client) Info {
	if c.frozenInfo != nil {
		return *c.frozenInfo
	}
	if c.node == nil {
		return c.service.starting
	}
	return c.node.Info()
}

func fixedSection(lines ...string) func(*Service, Info) []string {
	return func(*Service, Info) []string { return lines }
}

func serverSection(s *Service, n Info) []string {
	uptime := int64(s.table.Uptime().Seconds())
	return []string{
		line("redis_version", redisVersion), "redis_mode:standalone", line("sluice_version", n.Version),
		line("os", runtime.GOOS+" "+runtime.GOARCH), line("arch_bits", strconv.IntSize), line("process_id", os.Getpid()),
		line("run_id", s.runID), line("tcp_port", s.port), line("server_time_usec", time.Now().UnixMicro()),
		line("uptime_in_seconds", uptime), line("uptime_in_days", uptime/(24*60*60)),
	}
}

func clientsSection(s *Service, n Info) []string {
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	return []string{line("connected_clients", len(s.clients)), line("maxclients", n.MaxClients), line("blocked_clients", s.blocked.Load())}
}

func memorySection(s *Service, n Info) []string {
	heap := heapBytes()
	lines := sizeLines("used_memory", heap)
	if resident, ok := residentBytes(); ok {
		lines = append(lines, sizeLines("used_memory_rss", resident)...)
		lines = append(lines, fmt.Sprintf("mem_fragmentation_ratio:%.2f", float64(resident)/float64(heap)))
	}
	return slices.Concat(lines, sizeLines("used_memory_peak", s.meter.notePeak(heap)), []string{line("used_memory_dataset", n.Stats.CacheBytes)},
		sizeLines("maxmemory", uint64(n.MaxMemory)), []string{line("maxmemory_policy", string(n.Policy)), line("number_of_cached_scripts", n.Scripts)})
}

func persistenceSection(s *Service, n Info) []string {
	lines := []string{
		line("loading", bit(n.Loading)), line("aof_enabled", bit(n.Disk)),
		"rdb_bgsave_in_progress:0", // BGSAVE has finished when it is answered
		line("rdb_last_save_time", s.lastSave(n)), line("aof_rewrite_in_progress", bit(n.Rewriting)),
	}
	if n.Disk {
		lines = append(lines, line("aof_last_write_status", choose(n.Stats.Refusal == nil, "ok", "err")), line("aof_current_size", n.Stats.LogBytes),
			line("rdb_last_bgsave_status", choose(n.Stats.Failure == nil, "ok", "err")), line("aof_last_bgrewrite_status", choose(n.Stats.Stall == nil, "ok", "err")))
	}
	return lines
}

func statsSection(s *Service, n Info) []string {
	base := s.baseline.Load()
	usage, now, then, errors := s.sinceReset(), s.totals(), s.meter.oldest(), int64(0)
	for _, count := range usage.Errors {
		errors += count
	}
	seconds := max(now.at-then.at, sampleEvery).Seconds()
	return []string{
		line("total_connections_received", s.connections.Load()-base.connections), line("total_commands_processed", now.commands-base.commands),
		fmt.Sprintf("instantaneous_ops_per_sec:%.0f", float64(now.commands-then.commands)/seconds),
		line("total_net_input_bytes", now.input-base.input), line("total_net_output_bytes", now.output-base.output),
		fmt.Sprintf("instantaneous_input_kbps:%.2f", float64(now.input-then.input)/1024/seconds),
		fmt.Sprintf("instantaneous_output_kbps:%.2f", float64(now.output-then.output)/1024/seconds),
		line("rejected_connections", s.rejected.Load()-base.rejected), line("expired_keys", max(n.Expired-base.expired, 0)),
		line("evicted_keys", max(n.Evicted-base.evicted, 0)),
		line("keyspace_hits", usage.Hits), line("keyspace_misses", usage.Misses), line("total_error_replies", errors),
		line("pubsub_channels", s.table.Hub.Count(pubsub.Channel)), line("pubsub_patterns", s.table.Hub.Count(pubsub.Pattern)),
		line("pubsubshard_channels", s.table.Hub.Count(pubsub.Shard)),
	}
}

// replicationSection leaves peers out: they all take writes, and a client must not mistake them for read-only replicas.
func replicationSection(_ *Service, n Info) []string {
	if n.Follows == nil {
		return []string{"role:master", "connected_slaves:0"}
	}
	host, port, _ := net.SplitHostPort(n.Follows.Addr)
	return []string{
		"role:slave", line("master_host", host), line("master_port", port),
		line("master_link_status", choose(n.Follows.Up, "up", "down")), "slave_read_only:1", "connected_slaves:0",
	}
}

func commandsSection(s *Service, _ Info) (lines []string) {
	for _, spent := range s.sinceReset().Commands {
		usec := float64(spent.Time) / float64(time.Microsecond)
		lines = append(lines, fmt.Sprintf("cmdstat_%s:calls=%d,usec=%.0f,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			spent.Name, spent.Calls, usec, usec/float64(max(spent.Calls, 1)), spent.Rejected, spent.Failed))
	}
	return lines
}

func errorsSection(s *Service, _ Info) (lines []string) {
	errors := s.sinceReset().Errors
	for _, code := range slices.Sorted(maps.Keys(errors)) {
		lines = append(lines, fmt.Sprintf("errorstat_%s:count=%d", code, errors[code]))
	}
	return lines
}

func sluiceSection(_ *Service, n Info) []string {
	return []string{
		line("node_name", n.Name), line("cluster_id", n.ClusterID), line("epoch", n.Stats.Epoch), line("connected_peers", n.Peers),
		line("health", n.Health.Word()), line("problems", n.Health.Problems), line("problem_codes", strings.Join(n.Health.Codes, ",")),
		line("health_age_seconds", int64(n.Health.Age.Seconds())),
		line("data_bytes", n.Stats.DataBytes), line("cache_bytes", n.Stats.CacheBytes), line("log_bytes", n.Stats.LogBytes), line("row_bytes", n.Stats.RowBytes),
		line("unswept_keys", n.Stats.Unswept), line("checkpoints", n.Stats.Checkpoints), line("cache_misses", n.Stats.ColdReads),
		line("cluster_sent_bytes", n.Traffic.Sent), line("cluster_received_bytes", n.Traffic.Received),
		line("transfer_sent_bytes", n.Traffic.TransferSent), line("transfer_received_bytes", n.Traffic.TransferReceived),
		line("pubsub_dropped_messages", n.Dropped),
		line("storing", bit(n.Stats.Storing)), line("applying_transfer", bit(n.Stats.Merging)), line("goroutines", runtime.NumGoroutine()),
	}
}

func keyspaceSection(_ *Service, n Info) (lines []string) {
	for db, count := range n.Stats.ByDB {
		if count.Keys > 0 { // parsers need avg_ttl, and 0 is Redis's word for no estimate
			lines = append(lines, fmt.Sprintf("db%d:keys=%d,expires=%d,avg_ttl=0", db, count.Keys, count.Expiring))
		}
	}
	return lines
}
