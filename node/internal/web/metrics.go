package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/peers/ordering"
	"github.com/sluicedb/sluice/node/internal/server/client"
)

func newMetrics(w *watch) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{w}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func serveMetrics(watch *watch, w http.ResponseWriter, r *http.Request) {
	watch.metrics.ServeHTTP(w, r)
}

// collector reads the node at each scrape, so a command pays for no metric of its own.
type collector struct{ watch *watch }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	status, figures, s := c.watch.status(), c.watch.node.Figures(), scrape(out)
	s.gauge("info", "Always 1.", 1, "version", figures.Version, "node", status.Name, "cluster", status.ClusterID)
	s.gauge("ready", "Whether /readyz passes.", truth(c.watch.node.Unready() == nil))
	s.cluster(status)
	s.consistency(status, figures.Ordering)
	s.problems(status.Problems)
	s.streams(status)
	s.tags(status.Tags)
	s.clients(figures.Usage)
	s.resources(figures)
}

type scrape chan<- prometheus.Metric

// emit takes labels as names and values in turn.
func (s scrape) emit(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, strings.ToValidUTF8(labels[i+1], "?"))
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("sluice_"+name, help, names, nil), kind, value, values...)
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	s.emit(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) counter(name, help string, value float64, labels ...string) {
	s.emit(prometheus.CounterValue, name, help, value, labels)
}

func (s scrape) traffic(name, help string, sent, received int64) {
	s.counter(name, help, float64(sent), "direction", "sent")
	s.counter(name, help, float64(received), "direction", "received")
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (s scrape) cluster(status admin.Status) {
	s.gauge("epoch", "The flush epoch.", float64(status.Epoch))
	s.gauge("has_leader", "Whether this node can reach a leader.", truth(status.Leader != ""))
	s.gauge("is_leader", "Whether this node is the leader.", truth(status.Leader == status.Name))
	s.gauge("members", "Members of the cluster.", float64(len(status.Members)))
	s.gauge("read_only", "Whether the cluster is a DR destination.", truth(status.ReadOnly))
	allowed := len(status.Members) > 0
	for _, m := range status.Members {
		allowed = allowed && m.AllowFlush
		if m.Name != status.Name {
			s.gauge("peer_reachable", "Whether the peer answers.", truth(m.Reachable), "peer", m.Name)
			s.gauge("peer_lag_seconds", "Age of the oldest write that this node has and the peer lacks.", m.LagSeconds, "peer", m.Name)
		}
	}
	s.gauge("flush_allowed", "Whether every member consents to FLUSHALL.", truth(allowed))
}

func (s scrape) consistency(status admin.Status, counts ordering.Counts) {
	for db, mode := range status.Modes {
		s.gauge("database_mode", "1 for the consistency mode that a database is in.", 1, "db", strconv.Itoa(db), "mode", mode)
	}
	s.gauge("is_decider", "Whether this node decides what must have one winner.", truth(status.Decider == status.Name))
	for _, m := range status.Members {
		s.gauge("member_site", "1 for the site that a member is at.", 1, "member", m.Name, "site", m.Site)
		if m.Name != status.Name {
			s.gauge("peer_skipped", "Whether this node's writes have stopped waiting for the peer.", truth(slices.Contains(m.SkippedBy, status.Name)), "peer", m.Name)
		}
	}
	for outcome, count := range map[string]int64{"decided": counts.Decided, "refused": counts.Refused, "unconfirmed": counts.Unconfirmed} {
		s.counter("decisions_total", "Commands and transactions that this node has sent to the decider; those of a pipeline may count as one.", float64(count), "outcome", outcome)
	}
	s.counter("site_waits_missed_total", "Times that a peer has kept a write or a decision waiting for all of --site-wait.", float64(counts.LateWaits))
}

func (s scrape) problems(problems []admin.Problem) {
	s.gauge("problems", "Problems that status lists.", float64(len(problems)))
	type series struct{ code, severity, member, tag string }
	counts := map[series]float64{} // two problems can differ in their words alone
	for _, p := range problems {
		counts[series{p.Code, string(p.Severity), p.Member, p.Tag}]++
	}
	for p, count := range counts {
		s.gauge("problem", "Problems with this code that are about this member or tag.", count,
			"code", p.code, "severity", p.severity, "member", p.member, "tag", p.tag)
	}
}

func (s scrape) streams(status admin.Status) {
	for _, stream := range status.Streams {
		labels := []string{"id", stream.ID, "kind", stream.Kind, "tag", stream.Tag}
		s.gauge("stream_retained_bytes", "Log kept for the stream, on the member that keeps the most.", float64(stream.RetainedBytes), labels...)
		s.gauge("stream_max_retained_bytes", "The cap at which the stream ends.", float64(stream.MaxRetainedBytes), labels...)
		s.gauge("stream_idle_seconds", "Time since the stream's reader was heard from.", stream.IdleSeconds, labels...)
		s.gauge("stream_abandoned", "Whether the stream looks abandoned.", truth(stream.Abandoned), labels...)
	}
}

// tags reports on a job for as long as its tag exists, also once it has ended.
func (s scrape) tags(tags []admin.TagState) {
	for _, tag := range tags {
		s.gauge("tag_state", "1 for the state that a backup, restore or DR tag is in.", 1, "kind", tag.Kind, "tag", tag.Tag, "state", tag.State)
		if tag.Kind == "backup" || tag.Kind == "dr" {
			s.gauge(tag.Kind+"_lag_seconds", "Age of the newest writes that the copy is known to hold.", tag.LagSeconds, "tag", tag.Tag)
			s.gauge(tag.Kind+"_error", "Whether the job is held up, lacks a member's writes, or has ended unasked.", truth(tag.Error != ""), "tag", tag.Tag)
		}
	}
}

func (s scrape) clients(u client.Usage) {
	s.gauge("clients", "Open client connections.", float64(u.Clients))
	s.traffic("client_bytes_total", "Traffic on the client port.", u.Output, u.Input)
	for _, c := range u.Commands {
		s.counter("commands_total", "Commands that have run.", float64(c.Calls), "command", c.Name)
		s.counter("command_seconds_total", "Time spent on commands; a pipeline's is shared equally.", c.Time.Seconds(), "command", c.Name)
	}
	for code, count := range u.Errors {
		s.counter("error_replies_total", "Error replies, by their first word.", float64(count), "code", code)
	}
	buckets, total := map[float64]uint64{}, uint64(0)
	for i, count := range u.Latencies {
		total += uint64(count)
		if i < len(engine.LatencyBounds) {
			buckets[engine.LatencyBounds[i].Seconds()] = total
		}
	}
	latency := prometheus.NewDesc("sluice_command_duration_seconds", "Time from the start of a command's batch until its replies may be sent.", nil, nil)
	s <- prometheus.MustNewConstHistogram(latency, total, u.TotalLatency.Seconds(), buckets)
}

func (s scrape) resources(f Figures) {
	s.traffic("cluster_bytes_total", "Traffic on the cluster port.", f.Traffic.Sent, f.Traffic.Received)
	s.traffic("transfer_bytes_total", "The part of that traffic that is state transfers.", f.Traffic.TransferSent, f.Traffic.TransferReceived)
	for reset, count := range f.Resets {
		s.counter("resets_total", "Resets that were asked of this node.", float64(count), "kind", reset.Kind, "outcome", reset.Outcome)
	}
	s.gauge("keys", "Keys in all databases.", float64(f.Storage.Keys))
	s.counter("expired_keys_total", "Expired keys that this node has swept.", float64(f.Expired))
	s.counter("evicted_keys_total", "Keys that this node has evicted.", float64(f.Evicted))
	s.gauge("data_bytes", "Size of all keys, in memory or not.", float64(f.Storage.DataBytes))
	s.gauge("maxmemory_bytes", "The size at which keys are evicted or writes get OOM; 0 if there is none.", float64(f.MaxMemory))
	s.gauge("maxmemory_policy", "1 for the value of --maxmemory-policy.", 1, "policy", string(f.Policy))
	s.gauge("cache_bytes", "Memory that cached keys take.", float64(f.Storage.CacheBytes))
	s.gauge("cache_limit_bytes", "The value of --cache-size.", float64(f.CacheSize))
	s.counter("cache_misses_total", "Keys looked up on disk, since the last flush or forget.", float64(f.Storage.ColdReads))
	s.counter("checkpoints_total", "Checkpoints finished, since the last flush or forget.", float64(f.Storage.Checkpoints))
	s.gauge("log_bytes", "Size of the current epoch's log.", float64(f.Storage.LogBytes))
	s.gauge("writes_refused", "Whether writes get OOM, DISKFULL or IOERR.", truth(f.Storage.Refusal != nil))
	if f.FreeDisk >= 0 {
		s.gauge("disk_row_bytes", "Size of badger's files.", float64(f.Storage.RowBytes))
		s.gauge("disk_free_bytes", "Free space under --disk-dir.", float64(f.FreeDisk))
	}
}
