package nemesis

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/node/admin"
)

// The seed is data that no workload touches. It lies in a fixture, a kept epoch and, outside a lab, a backup, and so can come back in each way.
const seedKeys = 200

func seedBackup(c *cluster.Cluster) string {
	return "file://" + filepath.Join(c.Local.BackupRoot(), "seed")
}

func seedNames(command string) []string {
	words := []string{command}
	for i := range seedKeys {
		words = append(words, fmt.Sprint("seed:", i))
		if command == "MSET" {
			words = append(words, "v")
		}
	}
	return words
}

// Sow empties the cluster, makes the seed, and flushes that. It returns the epoch that held the seed.
func Sow(ctx context.Context, c *cluster.Cluster) (uint64, error) {
	emptied, err := cluster.Ask[admin.Flush](ctx, c, 0, "FLUSH")
	if err == nil {
		_, err = c.Call(ctx, 0, seedNames("MSET")...)
	}
	if err == nil && c.Local != nil {
		err = c.CLI(ctx, 0, nil, "backup", "start", "--tag", "seed", "--dest", seedBackup(c), "--wait")
	}
	if err != nil {
		return 0, err
	}
	return emptied.Epoch, errors.Join(c.CLI(ctx, 0, nil, "node", "admin", "fixture", "save", "seed"), c.CLI(ctx, 0, nil, "node", "admin", "flush"))
}

func unflushes(s *stage) {
	s.revive(true, "node", "admin", "unflush", "--epoch", fmt.Sprint(s.SownIn))
	s.revive(false, "node", "admin", "unflush", "--epoch", fmt.Sprint(s.SownIn), "--drop-newer")
}

func fixtureLoad(s *stage) { s.revive(false, "node", "admin", "flush", "--to", "seed") }

func restores(s *stage) {
	s.revive(true, "restore", "--from", seedBackup(s.Cluster), "--merge")
	s.revive(false, "restore", "--from", seedBackup(s.Cluster), "--flush")
}

// revive runs a command that brings the seed back, and kills a node somewhere along its way. Then either the epoch
// has moved and every node has all the seed, or the command has failed. To the checkers, one that does not merge
// is a flush, and one that merges is nothing at all: it may lose no write, and hide none.
func (s *stage) revive(merges bool, command ...string) {
	asked, victim := s.cast[0], s.cast[s.random.IntN(history.Nodes)]
	before, start := s.epoch(), s.Recorder.Now()
	if !s.live() {
		return
	}
	s.note(fmt.Sprint(command, " on ", asked))
	done := make(chan error, 1)
	go func() { done <- s.Cluster.CLI(s.ctx, asked, nil, command...) }()
	s.sleep(s.upTo(300 * time.Millisecond))
	s.kill(victim)
	s.restart(victim)
	err := <-done
	flush := history.Flush{Span: s.Recorder.Since(start), Node: asked, Outcome: history.Unknown}
	s.settle()

	after := s.epoch()
	s.note(fmt.Sprintf("epoch %d became %d: %v", before, after, err))
	switch {
	case after == before && err == nil:
		s.Recorder.Incident(asked, fmt.Sprint(command, " succeeded, and began no epoch"))
	case after == before:
	case merges:
		s.Recorder.Edit(func(h *history.History) { h.Merges = append(h.Merges, after) })
	default:
		if err == nil {
			flush.Outcome, flush.Epoch = history.OK, after
		}
		s.Recorder.Edit(func(h *history.History) { h.Flushes = append(h.Flushes, flush) })
	}
	for _, n := range s.cast {
		s.await(n, "have all the seed", func() error {
			found, err := s.Cluster.Call(s.ctx, n, seedNames("EXISTS")...)
			if err == nil && after != before && found != strconv.Itoa(seedKeys) {
				err = fmt.Errorf("it has %s keys of %d", found, seedKeys)
			}
			return err
		})
	}
	s.hold(s.length / 3)
}

// epoch returns that of a whole cluster.
func (s *stage) epoch() (epoch uint64) {
	s.await(s.cast[0], "see a whole cluster", func() error {
		status, err := s.Cluster.Whole(s.ctx, s.cast[0])
		epoch = status.Epoch
		return err
	})
	return epoch
}
