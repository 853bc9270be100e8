package nemesis

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/node/admin"
)

// killAndLose kills a node, and has lose take data from it. The checkers allow for that as for a wipe.
func (s *stage) killAndLose(victim history.Node, what string, lose func() error) {
	start := s.Recorder.Now()
	s.takeOut(victim, what)
	s.kill(victim)
	s.do(fmt.Sprintf("%v is %s", victim, what), func() error {
		err := lose()
		event := history.Event{Span: s.Recorder.Since(start), Node: victim, What: what}
		s.Recorder.Edit(func(h *history.History) { h.Wipes = append(h.Wipes, event) })
		return err
	})
}

func (s *stage) killAndWipe(victim history.Node) {
	s.killAndLose(victim, "wiped", func() error { return s.Cluster.Wipe(victim) })
}

// powerLoss takes unsynced pages from two nodes in turn, of which one syncs before each reply.
// Each is cut off meanwhile, so it starts on its own files alone. Those must not read as damaged.
func powerLoss(s *stage) {
	careful := s.cast[slices.IndexFunc(s.cast, cluster.SyncsAlways)]
	hasty := s.cast[slices.IndexFunc(s.cast, func(n history.Node) bool { return n != careful })]
	for _, victim := range []history.Node{careful, hasty} {
		s.isolate(victim)
		s.hold(s.length / 3)
		token := strconv.FormatUint(s.random.Uint64(), 10)
		s.await(victim, "take a write", func() error {
			_, err := s.Cluster.Call(s.ctx, victim, "SET", "power-loss", token)
			return err
		})
		s.killAndLose(victim, "without power", func() error {
			unsynced, err := s.Cluster.Local.LosePower(victim, s.random)
			s.note(fmt.Sprintf("%d bytes were not synced", unsynced))
			return err
		})
		s.restart(victim)
		s.await(victim, "keep a write that it had synced", func() error {
			if got, err := s.Cluster.Call(s.ctx, victim, "GET", "power-loss"); victim == careful && got != token {
				return errors.Join(fmt.Errorf("it has %q, not %q", got, token), err)
			}
			return nil
		})
		s.heal()
		s.settle()
	}
	s.expectNoDamage(hasty)
}

// failingDisk fails one node's writes and syncs with EIO for a while. Its peers must
// say so, it must recover by itself, and the checkers excuse no lost write.
func failingDisk(s *stage) {
	victim, witness := s.cast[0], s.cast[1]
	folder := []string{"", "data", "control"}[s.random.IntN(3)]
	if folder != "control" { // without which it must go on serving
		s.takeOut(victim, "on a failing disk")
	}
	s.do(fmt.Sprintf("EIO in %v/%s", victim, folder), func() error { return s.Cluster.Local.FailDisk(victim, folder) })
	blamed := func(want bool) func() error {
		return func() error {
			status, err := cluster.Ask[admin.Status](s.ctx, s.Cluster, witness, "STATUS")
			if want != slices.ContainsFunc(status.Problems, func(p admin.Problem) bool {
				return p.Member == victim.String() && (p.Code == "storage_failed" || p.Code == "control_failing")
			}) {
				return errors.Join(fmt.Errorf("the problems are %v", status.Problems), err)
			}
			return err
		}
	}
	s.await(witness, "report the failing disk of "+victim.String(), blamed(true))
	s.hold(s.length)
	s.do("mend the disk of "+victim.String(), func() error { return s.Cluster.Local.MendDisk(victim) })
	s.await(witness, "stop reporting the disk of "+victim.String(), blamed(false))
	if folder != "control" {
		s.bringBack(victim)
	}
	s.kill(victim) // what it has acknowledged since must be in its files
	s.restart(victim)
	s.expectNoDamage(victim)
}

func (s *stage) expectNoDamage(n history.Node) {
	if s.live() && s.Cluster.Logged("is damaged") > 0 {
		s.Recorder.Incident(n, "a node took its files for damaged; see the logs")
		s.err = errStuck
	}
}

// memoryOnly replaces a member by one without a disk, which goes through a partition and a crash.
func memoryOnly(s *stage) {
	victim := s.cast[0]
	for _, breakLinks := range []func(*stage){split, bridge} {
		s.killAndWipe(victim)
		s.heal()
		s.startWith(victim, "--disk-dir=", "--cache-size=256MiB")
		s.bringBack(victim)
		s.settle()
		breakLinks(s)
		s.hold(s.length / 2)
	}
	s.killAndWipe(victim)
	s.heal()
	s.restart(victim)
}
