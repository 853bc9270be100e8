package nemesis

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/node/admin"
)

// rollCall is long enough for running members to answer the poll with which a
// flush begins, and well short of when that poll gives up on the rest.
const rollCall = 300 * time.Millisecond

func hasCode(err error, code admin.Code) bool {
	return err != nil && strings.HasPrefix(err.Error(), string(code)+" ")
}

// beginFlush sends a flush, and returns a wait for its outcome.
func (s *stage) beginFlush(n history.Node, forced bool) (wait func() error) {
	if !s.live() {
		return func() error { return nil }
	}
	words := []string{"FLUSH"}
	if forced {
		words = append(words, "FORCE")
	}
	s.note(fmt.Sprintf("%s on %v", strings.Join(words, " "), n))
	done := make(chan error, 1)
	go func() {
		start := s.Recorder.Now()
		result, err := cluster.Ask[admin.Flush](s.ctx, s.Cluster, n, words...)
		f := history.Flush{Span: s.Recorder.Since(start), Node: n, Forced: forced, Outcome: history.OK}
		f.Epoch, f.Confirmed = result.Epoch, nodesNamed(result.Confirmed...)
		if err != nil {
			f.Outcome, f.Error = history.Unknown, err.Error()
		}
		if hasCode(err, admin.Unavailable) || hasCode(err, admin.NotAllowed) || errors.Is(err, cluster.ErrUnreached) {
			f.Outcome = history.Failed
		}
		s.Recorder.Edit(func(h *history.History) { h.Flushes = append(h.Flushes, f) })
		done <- err
	}()
	return func() error { return <-done }
}

// flushing makes a nemesis begin with a flush of the healthy cluster, which must
// succeed. That gives the checker an OK to judge, however the faulty one ends.
func flushing(then func(*stage)) func(*stage) {
	return func(s *stage) {
		s.await(s.cast[0], "flush a healthy cluster", func() error { return s.beginFlush(s.cast[0], false)() })
		s.hold(s.length / 3)
		then(s)
	}
}

// racingFlushes calls on three nodes at once.
func racingFlushes(s *stage) {
	var waits []func() error
	for _, n := range s.cast[:3] {
		waits = append(waits, s.beginFlush(n, false))
	}
	for _, wait := range waits {
		_ = wait() // as everywhere here, the checkers judge the outcome
	}
	s.hold(s.length / 2)
}

// forcedFlush leaves a minority writing to an epoch that has ended. The plain
// flush beside it must be refused, and change nothing.
func forcedFlush(s *stage) {
	_, followers := s.roles()
	s.isolate(followers[:1+s.random.IntN(2)]...)
	refused, forced := s.beginFlush(followers[0], false), s.beginFlush(followers[2], true)
	_, _ = refused(), forced()
	s.hold(s.length / 2)
	s.heal()
}

// stallFlush holds a flush just short of its commit, by pausing a member that
// its poll waits for. The other members have by then been counted as reachable.
func (s *stage) stallFlush(asked, straggler history.Node) (wait func() error) {
	s.pause(straggler)
	wait = s.beginFlush(asked, false)
	s.sleep(rollCall)
	return wait
}

// cutFlush cuts a member off between the poll and the commit. An OK would be a
// lie, which that member's clients then expose.
func cutFlush(s *stage) {
	_, followers := s.roles()
	victim, straggler, asked := followers[0], followers[1], followers[2]
	wait := s.stallFlush(asked, straggler)
	s.isolate(victim)
	s.resume(straggler)
	s.bringBack(straggler)
	_ = wait()
	s.hold(s.length / 3)
	s.heal()
}

// leaderLoss kills the leader within milliseconds of the commit, on either side of it.
func leaderLoss(s *stage) {
	leader, followers := s.roles()
	straggler, asked := followers[0], followers[1]
	if s.random.IntN(3) == 0 {
		asked = leader
	}
	wait := s.stallFlush(asked, straggler)
	s.resume(straggler)
	s.sleep(s.upTo(8 * time.Millisecond))
	s.kill(leader)
	s.bringBack(straggler)
	_ = wait()
	s.hold(s.length / 3)
	s.restart(leader)
}
