package client

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/internal/engine"
)

const (
	spikeEvent = "command" // the only one of Redis's events that there is here
	keptSpikes = 160       // as in Redis
)

// spikes is the slowest command of each second in which one has reached a threshold. It is safe for concurrent use.
type spikes struct {
	threshold atomic.Int64 // milliseconds; zero turns it off

	mu      sync.Mutex
	recent  []spike // oldest first
	worstMs int64
}

type spike struct{ second, ms int64 }

func (s *spikes) note(took time.Duration) {
	if threshold := s.threshold.Load(); threshold == 0 || took.Milliseconds() < threshold {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := spike{time.Now().Unix(), took.Milliseconds()}
	s.worstMs = max(s.worstMs, now.ms)
	if last := len(s.recent) - 1; last >= 0 && s.recent[last].second == now.second {
		s.recent[last].ms = max(s.recent[last].ms, now.ms)
	} else {
		s.recent = append(s.recent[max(len(s.recent)+1-keptSpikes, 0):], now)
	}
}

func (s *spikes) history() (recent []spike, worstMs int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.recent), s.worstMs
}

func latencyLatest(c *Client, _ [][]byte) error {
	recent, worstMs := c.service.spikes.history()
	c.out.Array(min(len(recent), 1))
	if len(recent) > 0 {
		last := recent[len(recent)-1]
		c.out.Array(4)
		c.out.BulkString(spikeEvent)
		c.out.Int(last.second)
		c.out.Int(last.ms)
		c.out.Int(worstMs)
	}
	return nil
}

func isSpikeEvent(name []byte) bool { return string(name) == spikeEvent }

func latencyHistory(c *Client, args [][]byte) error {
	var recent []spike
	if isSpikeEvent(args[0]) {
		recent, _ = c.service.spikes.history()
	}
	c.out.Array(len(recent))
	for _, one := range recent {
		c.out.Array(2)
		c.out.Int(one.second)
		c.out.Int(one.ms)
	}
	return nil
}

func latencyReset(c *Client, events [][]byte) error {
	s, emptied := &c.service.spikes, 0
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(events) == 0 || slices.ContainsFunc(events, isSpikeEvent) {
		emptied = min(len(s.recent), 1)
		s.recent, s.worstMs = nil, 0
	}
	c.out.Int(int64(emptied))
	return nil
}

func latencyHistogram(c *Client, names [][]byte) error {
	c.publish(names, false)
	commands := slices.DeleteFunc(c.service.sinceReset().Commands, func(spent engine.Spent) bool {
		parent, _, _ := strings.Cut(spent.Name, "|")
		named := func(name []byte) bool { return engine.Is(name, spent.Name) || engine.Is(name, parent) }
		return spent.Calls == 0 || len(names) > 0 && !slices.ContainsFunc(names, named)
	})
	c.out.Map(len(commands))
	for _, spent := range commands {
		c.out.BulkString(spent.Name)
		c.out.Map(2)
		engine.IntField(&c.out, "calls", spent.Calls)
		c.out.BulkString("histogram_usec")
		replyDurations(c, &spent.Durations)
	}
	return nil
}

// replyDurations maps the upper end of each bucket that is in use to the calls up to there.
func replyDurations(c *Client, durations *engine.Durations) {
	var used []int
	for i, calls := range durations {
		if calls > 0 {
			used = append(used, i)
		}
	}
	c.out.Map(len(used))
	var calls int64
	for _, i := range used {
		calls += durations[i]
		c.out.Int(1 << i)
		c.out.Int(calls)
	}
}
