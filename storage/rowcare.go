package storage

import (
	"errors"
	"time"

	"github.com/sluicedb/sluice/internal/kv"
)

const (
	// The scrub reads the rows from the disk at this many bytes a second, and pauses between two passes.
	scrubRate  = 2 << 20
	scrubPause = 3 * time.Second
)

// noteRows takes the outcome of a write to the rows, and returns it as the caller's. A failure
// has lost nothing, because the log keeps all that the rows lack. It stands until a write succeeds.
func (c *checkpointer) noteRows(err error) error {
	db := c.db
	if errors.Is(err, kv.ErrDamaged) {
		return db.readFailed("rows", err)
	}
	err = db.store.disk.explain(err)
	db.mu.Lock()
	defer db.mu.Unlock()
	c.rowsErr = err
	return err
}

// compactRows runs compactions until none is needed.
func (s *Store) compactRows() error {
	db := s.DB()
	for store := db.rows.Load(); store != nil && db.damaged() == nil; {
		db.mu.Lock()
		finished := db.checkpoints.finished
		db.mu.Unlock()
		worked, err := store.Compact()
		if errors.Is(err, kv.ErrDamaged) {
			return db.readFailed("rows", err)
		}
		if err != nil {
			return err
		}
		if !worked {
			db.mu.Lock()
			db.checkpoints.compacted = finished + 1
			db.mu.Unlock()
			return nil
		}
	}
	return nil
}

// scrubRows reads every row from the disk once, slowly. Damage is so found while
// peers and backups are still likely to be sound, rather than by the next start.
func (s *Store) scrubRows() error {
	db := s.DB()
	for store := db.rows.Load(); store != nil && db.damaged() == nil; {
		checked, err := store.Scrub()
		if errors.Is(err, kv.ErrDamaged) {
			return db.readFailed("rows", err)
		}
		if checked == 0 {
			return err
		}
		s.rest(time.Duration(checked) * time.Second / scrubRate)
	}
	return nil
}
