package storage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/storage/internal/wal"
)

const (
	spoolPrefix          = "spool-"
	chunkRecord wal.Kind = 2
)

// spool is a transfer's chunks, in a log of their own.
type spool struct {
	id  uint64
	log *wal.Log
}

// spentSpool is a spool that recovery needs until a checkpoint reaches position.
type spentSpool struct {
	*spool
	position uint64
}

func spoolName(id uint64) string { return fmt.Sprintf("%s%016x", spoolPrefix, id) }

// track has s closed with the DB. It is called under tidyMu, or during recovery.
func (db *DB) track(s *spool) *spool {
	if db.openSpools == nil {
		db.openSpools = map[*spool]bool{}
	}
	db.openSpools[s] = true
	return s
}

// withFiles runs use unless the DB has ended, and keeps its files until use returns.
func (db *DB) withFiles(use func() error) error {
	db.tidyMu.Lock()
	defer db.tidyMu.Unlock()
	if db.ended() {
		return ErrEnded
	}
	return use()
}

// removeSpool is called under tidyMu.
func (db *DB) removeSpool(s *spool) error {
	delete(db.openSpools, s)
	return errors.Join(s.log.Close(), db.fs.RemoveAll(db.path(spoolName(s.id))))
}

func (db *DB) closeSpools() (err error) {
	for s := range db.openSpools {
		err = errors.Join(err, s.log.Close())
	}
	db.openSpools = nil
	return err
}

func (db *DB) removeSpentSpools() (err error) {
	var done []*spool
	db.mu.Lock()
	for len(db.spent) > 0 && (!db.opts.durable() || db.spent[0].position <= db.stored.Position) {
		done, db.spent = append(done, db.spent[0].spool), slices.Delete(db.spent, 0, 1)
	}
	db.mu.Unlock()
	for _, s := range done {
		err = errors.Join(err, db.removeSpool(s))
	}
	return err
}

// removeStraySpools removes, after recovery, those of the named files that are
// spools that the log did not call for.
func (db *DB) removeStraySpools(names []string) (err error) {
	for _, name := range names {
		needed := slices.ContainsFunc(db.spent, func(s spentSpool) bool { return spoolName(s.id) == name })
		if strings.HasPrefix(name, spoolPrefix) && !needed {
			err = errors.Join(err, db.fs.RemoveAll(db.path(name)))
		}
	}
	return err
}
