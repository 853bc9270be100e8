package nemesis

import (
	"syscall"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// resetStreams ends all streams while a member is down, and half the time the standby too.
func resetStreams(s *stage) {
	victim, asked := s.cast[0], s.cast[1]
	s.kill(victim)
	reset := func() {
		s.hold(s.length / 2)
		s.note("reset-streams on " + asked.String())
		start := s.Recorder.Now()
		s.await(asked, "reset the streams", func() error { return s.Cluster.CLI(s.ctx, asked, nil, "node", "admin", "reset-streams") })
		event := history.Event{Span: s.Recorder.Since(start), Node: asked, What: "reset the streams"}
		s.Recorder.Edit(func(h *history.History) { h.Resets = append(h.Resets, event) })
		s.hold(s.length / 2)
	}
	if s.random.IntN(2) == 0 {
		s.withoutStandby(reset)
	} else {
		reset()
	}
	s.restart(victim)
}

// standbyLoss makes the standby resume through a source whose members have changed places.
func standbyLoss(s *stage) {
	s.withoutStandby(func() {
		s.hold(s.length / 2)
		s.kill(s.minority()...)
	})
	s.hold(s.length / 2)
	for _, n := range s.cast {
		if _, out := s.out[n]; out {
			s.restart(n)
		}
	}
}

func (s *stage) withoutStandby(meanwhile func()) {
	if s.Cluster.Local == nil || !s.Cluster.Local.Running(history.Standby) { // the run keeps no copies
		meanwhile()
		return
	}
	s.do("kill -9 the standby", func() error { return s.Cluster.Stop(history.Standby, syscall.SIGKILL) })
	meanwhile()
	s.start(history.Standby)
	s.await(s.cast[0], "get its standby back", func() error { return s.Cluster.Serving(s.ctx, history.Standby) })
}
