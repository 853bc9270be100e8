package nemesis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/check"
	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/network"
)

// errStuck ends a run whose cluster did not recover. An incident has the details.
var errStuck = errors.New("the cluster did not recover")

// stage is one turn of a nemesis. After the first error its actions do nothing,
// so that a nemesis reads as a plain script.
type stage struct {
	*Schedule
	ctx    context.Context
	random *rand.Rand
	length time.Duration  // of a hold
	cast   []history.Node // all nodes, shuffled
	out    map[history.Node]history.Event
	steps  []string
	err    error
}

func (s *stage) live() bool { return s.err == nil && s.ctx.Err() == nil }

// do notes a step and takes it.
func (s *stage) do(step string, act func() error) {
	if s.live() {
		s.note(step)
		s.err = act()
	}
}

func (s *stage) note(step string) {
	s.steps = append(s.steps, fmt.Sprintf("%.2fs %s", s.Recorder.Now().Seconds(), step))
}

// await gives the product a long time to do something that it must.
func (s *stage) await(n history.Node, what string, done func() error) {
	if !s.live() {
		return
	}
	err := cluster.Await(s.ctx, cluster.Patience, func() error {
		if s.crashed() {
			s.err = errStuck
			return nil
		}
		return done()
	})
	if err != nil && s.ctx.Err() == nil {
		s.Recorder.Incident(n, fmt.Sprintf("it did not %s within %v: %v", what, cluster.Patience, err))
		s.err = errStuck
	}
}

func (s *stage) crashed() bool { return len(s.Recorder.History().Incidents) > 0 }

func (s *stage) sleep(d time.Duration) {
	if s.live() {
		cluster.Sleep(s.ctx, d)
	}
}

func (s *stage) upTo(d time.Duration) time.Duration { return time.Duration(s.random.Int64N(int64(d))) }

// hold leaves things as they are, and then until every running node has served
// clients once more. One that cannot is silent for longer than its checker allows.
func (s *stage) hold(d time.Duration) {
	s.sleep(d)
	since := s.Recorder.Now()
	for _, n := range history.All() {
		_, out := s.out[n]
		for !out && s.live() && !s.crashed() && !s.Recorder.Served(n, since) && s.Recorder.Now()-since < check.MaxSilence+time.Second {
			s.sleep(20 * time.Millisecond)
		}
	}
}

// takeOut excuses n from serving clients, until bringBack.
func (s *stage) takeOut(n history.Node, why string) {
	if _, out := s.out[n]; !out {
		s.out[n] = history.Event{Span: history.Span{Start: s.Recorder.Now()}, Node: n, What: why}
	}
}

func (s *stage) bringBack(n history.Node) {
	s.await(n, "serve again", func() error { return s.Cluster.Serving(s.ctx, n) })
	outage := s.out[n]
	outage.End = s.Recorder.Now()
	s.Recorder.Edit(func(h *history.History) { h.Outages = append(h.Outages, outage) })
	delete(s.out, n)
}

func (s *stage) kill(nodes ...history.Node) {
	for _, n := range nodes {
		s.takeOut(n, "killed")
		s.do("kill -9 "+n.String(), func() error { return s.Cluster.Stop(n, syscall.SIGKILL) })
	}
}

func (s *stage) start(n history.Node) {
	s.do("start "+n.String(), func() error { return s.Cluster.Start(n) })
}

func (s *stage) startWith(n history.Node, flags ...string) {
	s.do(fmt.Sprint("start ", n, " ", strings.Join(flags, " ")), func() error { return s.Cluster.Local.StartWith(n, flags...) })
}

func (s *stage) restart(nodes ...history.Node) {
	for _, n := range nodes {
		s.start(n)
	}
	for _, n := range nodes {
		s.bringBack(n)
	}
}

func (s *stage) pause(n history.Node) {
	s.takeOut(n, "paused")
	s.do("SIGSTOP "+n.String(), func() error { return s.Cluster.Signal(n, syscall.SIGSTOP) })
}

func (s *stage) resume(n history.Node) {
	s.do("SIGCONT "+n.String(), func() error { return s.Cluster.Signal(n, syscall.SIGCONT) })
}

func (s *stage) breakNetwork(step string, f network.Faults) {
	s.do(step, func() error { return s.Cluster.Network.Set(f) })
}

func (s *stage) heal() { s.breakNetwork("heal", network.Faults{}) }

func (s *stage) isolate(side ...history.Node) {
	s.breakNetwork(fmt.Sprint("isolate ", side), network.Partition(func(a, b history.Node) bool {
		return slices.Contains(side, a) == slices.Contains(side, b)
	}))
}

// minority returns one node or two.
func (s *stage) minority() []history.Node { return s.cast[:1+s.random.IntN(2)] }
