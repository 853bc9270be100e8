package nemesis

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/node/admin"
)

// kill takes any number of nodes, up to all. The second kill lands in
// recovery, or in the catching up that follows it.
func kill(s *stage) {
	victims := s.cast[:1+s.random.IntN(history.Nodes)]
	s.kill(victims...)
	s.hold(s.length)
	s.start(victims[0])
	s.sleep(s.upTo(500 * time.Millisecond))
	s.kill(victims[0])
	s.restart(victims...)
}

func pause(s *stage) {
	victims := s.cast[:1+s.random.IntN(3)]
	for _, n := range victims {
		s.pause(n)
	}
	s.hold(s.length)
	for _, n := range victims {
		s.resume(n)
	}
	for _, n := range victims {
		s.bringBack(n)
	}
}

// deciderLoss cuts the decider off with results in hand, pauses the next and kills the third. The others must go on deciding.
func deciderLoss(s *stage) {
	for _, fault := range []struct{ strike, mend func(history.Node) }{
		{func(n history.Node) { s.isolate(n) }, func(history.Node) { s.heal() }},
		{s.pause, func(n history.Node) { s.resume(n); s.bringBack(n) }},
		{func(n history.Node) { s.kill(n) }, func(n history.Node) { s.restart(n) }},
	} {
		decider, others := s.roles()
		fault.strike(decider)
		s.await(others[0], "have a command decided without "+decider.String(), func() error {
			_, err := s.Cluster.Call(s.ctx, others[0], "GETSET", "decided", "again")
			return err
		})
		s.hold(s.length / 3)
		fault.mend(decider)
	}
}

// wipe first cuts its victim off from some peers or all, so that its last
// writes are unsent, or survive only if another node relays them.
func wipe(s *stage) {
	victim := s.cast[0]
	s.isolate(s.minority()...)
	s.hold(s.length / 2)
	s.killAndWipe(victim)
	s.heal()
	s.restart(victim)
}

// membership removes a node that is taking writes, and has it join anew.
func membership(s *stage) {
	victim, asked := s.cast[0], s.cast[1]
	s.takeOut(victim, history.Removed)
	s.note(fmt.Sprintf("remove %v through %v", victim, asked))
	s.await(asked, "remove "+victim.String(), func() error {
		_, err := s.Cluster.Call(s.ctx, asked, "SYSTEM", "REMOVE", victim.String())
		status, statusErr := cluster.Ask[admin.Status](s.ctx, s.Cluster, asked, "STATUS")
		if statusErr == nil && !slices.ContainsFunc(status.Members, func(m admin.Member) bool { return m.Name == victim.String() }) {
			return nil // perhaps by an earlier try
		}
		return err
	})
	s.await(victim, "answer FENCED once removed", func() error {
		if err := s.Cluster.Serving(s.ctx, victim); !hasCode(err, admin.Fenced) {
			return fmt.Errorf("a read gave the error %q", fmt.Sprint(err))
		}
		return nil
	})
	s.hold(s.length)
	s.do("SIGTERM "+victim.String(), func() error { return s.Cluster.Stop(victim, syscall.SIGTERM) })
	s.startWith(victim, "--rejoin")
	s.bringBack(victim)
}

// forget excuses nothing: a node with a disk keeps its data and its clients.
func forget(s *stage) {
	for i, n := range s.cast[:3] {
		if i == 1 {
			s.do("SIGUSR2 "+n.String(), func() error { return s.Cluster.Signal(n, syscall.SIGUSR2) })
		} else {
			s.note("SYSTEM FORGETALL on " + n.String())
			s.await(n, "forget", func() error {
				_, err := s.Cluster.Call(s.ctx, n, "SYSTEM", "FORGETALL")
				return err
			})
		}
		s.hold(s.length / 3)
	}
}

// skew makes clocks jump either way, by seconds or by years, and then back.
func skew(s *stage) {
	sizes := []time.Duration{3 * time.Second, 5 * time.Minute, 26 * time.Hour, 2 * 365 * 24 * time.Hour}
	for _, n := range s.cast[:4] {
		offset := sizes[s.random.IntN(len(sizes))]
		if s.random.IntN(2) == 0 {
			offset = -offset
		}
		s.do(fmt.Sprintf("move the clock of %v by %v", n, offset), func() error { return s.Cluster.Local.SetClock(n, offset) })
	}
	s.hold(s.length / 2)
	s.kill(s.cast[0]) // so that recovery and handshakes meet the wrong time too
	s.restart(s.cast[0])
	s.hold(s.length / 2)
	for _, n := range s.cast[:4] {
		s.do("reset the clock of "+n.String(), func() error { return s.Cluster.Local.SetClock(n, 0) })
	}
}

// mixed makes nodes fail while the network is broken.
func mixed(s *stage) {
	links, nodes := []func(*stage){split, bridge, ring, oneWay, loss}, []func(*stage){kill, pause, forget}
	links[s.random.IntN(len(links))](s)
	s.cast = shuffled(s.random, history.All())
	s.hold(s.length / 3)
	nodes[s.random.IntN(len(nodes))](s)
	s.hold(s.length / 3)
	s.heal()
}
