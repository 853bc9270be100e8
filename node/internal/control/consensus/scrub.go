package consensus

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluicedb/sluice/internal/concurrent"
	"go.etcd.io/bbolt"
)

const scrubbedKey = "Scrubbed"

// Scrub returns once the store's file holds no trace of the entries up to an index. Batches of decisions
// hold users' values, and bbolt leaves what it deletes in its free pages until it needs those again.
func (n *Node) Scrub(ctx context.Context, through uint64) error {
	if done, _ := n.guard.GetUint64([]byte(scrubbedKey)); done >= through { // a missing key reads as 0
		return nil
	}
	for n.SharedState().Index < through {
		if !concurrent.Sleep(ctx, firstRetry) {
			return fmt.Errorf("its Raft log has yet to catch up: %w", ctx.Err())
		}
	}
	if err := n.snapshotKeeping(ctx, 0); err != nil {
		return err
	}
	if err := n.guard.do(func(backend) error { return n.store.zeroFreePages() }); err != nil {
		return err
	}
	return n.guard.SetUint64([]byte(scrubbedKey), through)
}

// zeroFreePages runs inside use.
func (s *Store) zeroFreePages() error {
	if s.bolt == nil {
		return nil
	}
	held, err := duplicate(s.file)
	if err != nil {
		return err
	}
	defer func() { _ = held.Close() }() // what was written to it has been synced
	if err := s.bolt.Close(); err != nil {
		return err
	}
	return s.openBackend(held, func(db *bbolt.DB) error {
		zeros := make([]byte, db.Info().PageSize)
		err := db.View(func(tx *bbolt.Tx) error {
			for id := 0; ; id++ {
				page, err := tx.Page(id)
				if page == nil {
					return err
				}
				if page.Type == "free" {
					if _, err := held.WriteAt(zeros, int64(id*len(zeros))); err != nil {
						return err
					}
				}
			}
		})
		return errors.Join(err, held.Sync())
	})
}
