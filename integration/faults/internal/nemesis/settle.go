package nemesis

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/node/admin"
)

// settle waits for a whole cluster, syncs it, and has it compare its replicas.
// The sync is what lets checkers say that every node must have a write.
func (s *stage) settle() {
	for _, n := range s.cast {
		s.await(n, "see a whole cluster", func() error {
			_, err := s.Cluster.Whole(s.ctx, n)
			return err
		})
	}
	for _, n := range s.cast {
		s.await(n, "have a command decided", func() error {
			_, err := s.Cluster.Call(s.ctx, n, "SETNX", "decided", "yes")
			return err
		})
	}
	asked := s.cast[0]
	s.await(asked, "sync", func() error {
		start := s.Recorder.Now()
		_, err := s.Cluster.Call(s.ctx, asked, "SYSTEM", "SYNC")
		if span := s.Recorder.Since(start); err == nil {
			s.Recorder.Edit(func(h *history.History) { h.Syncs = append(h.Syncs, span) })
		}
		return err
	})
	s.await(asked, "compare the replicas", func() error {
		start := s.Recorder.Now()
		verdict, err := cluster.Ask[admin.Verification](s.ctx, s.Cluster, asked, "VERIFY")
		if err != nil {
			return err
		}
		comparison := history.Comparison{Span: s.Recorder.Since(start), Identical: verdict.Identical}
		for _, d := range verdict.Differing {
			comparison.Differing = append(comparison.Differing, fmt.Sprint(d.Key, d.Groups))
		}
		s.Recorder.Edit(func(h *history.History) { h.Comparisons = append(h.Comparisons, comparison) })
		return nil
	})
}

// roles returns the leader, and the others in the order of the cast.
func (s *stage) roles() (leader history.Node, followers []history.Node) {
	s.await(s.cast[0], "name a leader", func() error {
		status, err := s.Cluster.Whole(s.ctx, s.cast[0])
		if named := nodesNamed(status.Leader); len(named) == 1 {
			leader = named[0]
		}
		return err
	})
	return leader, slices.DeleteFunc(slices.Clone(s.cast), func(n history.Node) bool { return n == leader })
}

func nodesNamed(names ...string) []history.Node {
	return slices.DeleteFunc(history.All(), func(n history.Node) bool { return !slices.Contains(names, n.String()) })
}
