package engine

import (
	"maps"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/sluicedb/sluice/node/admin"
)

// LatencyBounds are the upper ends of Usage.Latencies. One more bucket takes the rest.
var LatencyBounds = [...]time.Duration{
	25 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond,
	10 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second,
}

// Usage is what the commands of a Table have done.
type Usage struct {
	Commands     []Spent          // of those that have been called or refused
	Errors       map[string]int64 // replies, by code
	Hits, Misses int64            // of keys that were looked up

	// A command takes as long as its batch, since no reply is sent before that ends.
	Latencies    [len(LatencyBounds) + 1]int64
	TotalLatency time.Duration
}

// Spent is the calls of one command.
type Spent struct {
	Name                    string
	Calls, Rejected, Failed int64
	Time                    time.Duration // a batch's is shared equally among its commands
	Durations               Durations     // by those shares
}

// Durations counts calls. Those at index i took less than 2^i microseconds, and the last has all the rest.
type Durations [26]int64

// Since returns what has been done after an earlier Usage, in all but the latencies of batches.
func (u Usage) Since(earlier Usage) Usage {
	since := Usage{Hits: u.Hits - earlier.Hits, Misses: u.Misses - earlier.Misses, Errors: map[string]int64{}}
	for code, count := range u.Errors {
		if count > earlier.Errors[code] {
			since.Errors[code] = count - earlier.Errors[code]
		}
	}
	for _, spent := range u.Commands {
		if i := slices.IndexFunc(earlier.Commands, func(old Spent) bool { return old.Name == spent.Name }); i >= 0 {
			spent.subtract(&earlier.Commands[i])
		}
		if spent.Calls+spent.Rejected > 0 {
			since.Commands = append(since.Commands, spent)
		}
	}
	return since
}

func (s *Spent) subtract(old *Spent) {
	s.Calls, s.Rejected, s.Failed, s.Time = s.Calls-old.Calls, s.Rejected-old.Rejected, s.Failed-old.Failed, s.Time-old.Time
	for i, calls := range old.Durations {
		s.Durations[i] -= calls
	}
}

// commandStats is what all Runners have published about one command.
type commandStats struct {
	durations        [len(Durations{})]atomic.Int64 // their sum is the number of calls
	nanoseconds      atomic.Int64
	rejected, failed atomic.Int64
}

func (s *commandStats) load() Spent {
	spent := Spent{Rejected: s.rejected.Load(), Failed: s.failed.Load(), Time: time.Duration(s.nanoseconds.Load())}
	for i := range s.durations {
		spent.Durations[i] = s.durations[i].Load()
		spent.Calls += spent.Durations[i]
	}
	return spent
}

// stats is the rest of what they have published.
type stats struct {
	started       time.Time
	hits, misses  atomic.Int64
	latencies     [len(LatencyBounds) + 1]atomic.Int64
	latencyMicros atomic.Int64

	mu     sync.Mutex
	errors map[string]int64 // by code
}

func newStats() stats { return stats{started: time.Now(), errors: map[string]int64{}} }

// Uptime is the time since NewTable.
func (t *Table) Uptime() time.Duration { return time.Since(t.stats.started) }

// ReplyError writes an error, and counts it.
func (t *Table) ReplyError(out Reply, line string) {
	out.Error(line)
	code, _, _ := strings.Cut(line, " ")
	t.stats.mu.Lock()
	defer t.stats.mu.Unlock()
	if _, known := t.stats.errors[code]; !known && (len(t.stats.errors) >= maxCodes || len(code) > maxCodeLength || !isCode(code)) {
		code = string(admin.Failed)
	}
	t.stats.errors[strings.Clone(code)]++
}

// A script can make up any code. Those that do not fit in INFO count as ERR.
const (
	maxCodes      = 128
	maxCodeLength = 32
)

func isCode(code string) bool {
	return code != "" && !strings.ContainsFunc(code, func(r rune) bool {
		return r != '_' && (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r))
	})
}

// Calls returns the number of commands that have run.
func (t *Table) Calls() (calls int64) {
	for _, cmd := range t.flat {
		calls += cmd.stats.load().Calls
	}
	return calls
}

// Usage returns the figures so far.
func (t *Table) Usage() Usage {
	s := &t.stats
	u := Usage{Hits: s.hits.Load(), Misses: s.misses.Load(), TotalLatency: time.Duration(s.latencyMicros.Load()) * time.Microsecond}
	for _, cmd := range t.flat {
		spent := cmd.stats.load()
		if spent.Calls+spent.Rejected > 0 {
			spent.Name = cmd.ID()
			u.Commands = append(u.Commands, spent)
		}
	}
	for i := range u.Latencies {
		u.Latencies[i] = s.latencies[i].Load()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	u.Errors = maps.Clone(s.errors)
	return u
}

// tally is one Runner's counts until it publishes them, which spares each call an atomic write.
type tally struct {
	stats  *stats
	since  time.Duration // the uptime at which counting began
	counts []callCount
}

type callCount struct {
	cmd                     *Command
	calls, rejected, failed int64
}

func (t *tally) begin() { t.since = time.Since(t.stats.started) }

// of returns the count that a call of cmd belongs to. It lasts until the next call.
func (t *tally) of(cmd *Command) *callCount {
	for i := range t.counts { // a batch has few kinds of command
		if t.counts[i].cmd == cmd {
			return &t.counts[i]
		}
	}
	t.counts = append(t.counts, callCount{cmd: cmd})
	return &t.counts[len(t.counts)-1]
}

// Publish adds the Runner's counts to the Table's, and returns the Table's Uptime. The calls
// share the time since Begin or the last Publish equally, so that none of them reads the clock.
func (r *Runner) Publish() (now time.Duration) {
	t, s := &r.tally, r.tally.stats
	now = r.table.Uptime()
	took, calls := now-t.since, int64(0)
	for _, count := range t.counts {
		calls += count.calls
	}
	if calls > 0 {
		bucket, _ := slices.BinarySearch(LatencyBounds[:], took)
		s.latencies[bucket].Add(calls)
		s.latencyMicros.Add(calls * took.Round(time.Microsecond).Microseconds())
	}
	each := int64(took) / max(calls, 1)
	magnitude := min(bits.Len64(uint64(each/int64(time.Microsecond))), len(Durations{})-1)
	for _, count := range t.counts {
		total := &count.cmd.stats
		add(&total.durations[magnitude], count.calls)
		add(&total.nanoseconds, count.calls*each)
		add(&total.rejected, count.rejected)
		add(&total.failed, count.failed)
	}
	add(&s.hits, r.ctx.hits)
	add(&s.misses, r.ctx.misses)
	t.counts, t.since = t.counts[:0], now
	r.ctx.hits, r.ctx.misses = 0, 0
	return now
}

// add leaves a shared cache line alone if it can.
func add(total *atomic.Int64, n int64) {
	if n != 0 {
		total.Add(n)
	}
}
