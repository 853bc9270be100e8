package storage

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// ErrDamaged matches every error that says that stored data is lost or wrong.
var ErrDamaged = errors.New("the stored data is damaged")

// damageError marks its cause as damage, and adds no words to it.
type damageError struct{ error }

func (e damageError) Unwrap() []error { return []error{e.error, ErrDamaged} }

// repairingError is the refusal of a node that is being repaired. To a client that is loading.
type repairingError struct{ cause string }

func (repairingError) Unwrap() error { return ErrLoading }

func (e repairingError) Error() string {
	return "this node is repairing its data, so use another node or try again shortly; the cause: " + e.cause
}

// isDamage tells, of a failure to recover, whether the files are at fault. Otherwise
// the same files can be opened once there is room, permission or a newer release.
func isDamage(err error) bool {
	if _, newer := errors.AsType[*rows.NewerError](err); newer || errors.Is(err, wal.ErrNewer) {
		return false
	}
	if errors.Is(err, ErrDiskFull) || vfs.IsShortage(err) {
		return false
	}
	call, failed := errors.AsType[*fs.PathError](err)
	return !failed || call.Op == "read" || errors.Is(err, fs.ErrNotExist)
}

// RepairAdvice adds to damage the way out for a node that has no peer to repair itself from.
func RepairAdvice(damage error, dir string) error {
	return fmt.Errorf("%w; to save all that can be saved, run `sluice node admin repair --disk-dir %s` while the node is stopped", damage, dir)
}

// readFailed turns a failure to read the rows or a spool into the error for the request. From then
// on this DB answers no client and serves no transfer: what it lacks would look deleted.
func (db *DB) readFailed(what string, err error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.noteDamage(what, err)
}

// noteDamage is readFailed under mu.
func (db *DB) noteDamage(what string, err error) error {
	if db.stopped != nil {
		return db.stopped
	}
	err = fmt.Errorf("cannot read %s: %w", db.path(what), err)
	if vfs.IsShortage(err) {
		return err
	}
	err = damageError{err}
	if db.damage == nil {
		db.damage = err
		db.opts.Log.Error("stored data is damaged", "error", err)
		if !db.offstage {
			db.store.serveLocked(db)
		}
	}
	return err
}

// serve lets Sessions use db, unless it is damaged or under repair.
func (s *Store) serve(db *DB) {
	db.mu.Lock()
	defer db.mu.Unlock()
	s.serveLocked(db)
}

func (s *Store) serveLocked(db *DB) {
	found := s.aside.repairing(db.epoch)
	switch {
	case db.damage != nil:
		s.refuse(db, fmt.Errorf("this node serves no data until it has been repaired: %w", db.damage))
	case found != nil:
		s.refuse(db, repairingError{found.Cause})
	default:
		s.served.Store(db)
	}
}

// refuse gives Sessions, in place of db, a DB that fails every call. So clients pay
// for no check of their own, and replication goes on with the real one.
func (s *Store) refuse(db *DB, why error) { s.served.Store(newDB(s, db.epoch).failed(why)) }

// Unfit returns why the data may not be served or vouched for: it is damaged, is under
// repair, or could not be opened again. It takes no lock.
func (s *Store) Unfit() error { return s.served.Load().unusable }

// Loss returns the last repair that may not have saved everything, or nil.
func (s *Store) Loss() *Loss { return s.aside.loss.Load() }

// dropFlushedRepair gives up the repair of an epoch that has ended. The caller holds swapMu, or is opening the Store.
func (s *Store) dropFlushedRepair(epoch uint64) {
	if found := s.aside.pending.Load(); found != nil && found.Seen.Epoch < epoch {
		s.aside.pending.Store(nil)
		s.throwAway(garbage{dir: s.aside.repairingDir(found.Seen.Epoch)})
	}
}

// StreamsOutdated reports whether a repair has lost data that the readers of the streams may
// hold. No snapshot is served until the caller has ended those streams, and calls StreamsEnded.
func (db *DB) StreamsOutdated() bool { return db.streamsOutdated.Load() }

// outdateStreams durably begins the state that StreamsOutdated reports.
func (db *DB) outdateStreams() error {
	return db.withFiles(func() error {
		db.streamsOutdated.Store(true)
		return writeFile(db.fs, db.path(endStreamsName), nil)
	})
}

// StreamsEnded durably ends the state that StreamsOutdated reports.
func (db *DB) StreamsEnded() error {
	return db.withFiles(func() error {
		if err := errors.Join(db.fs.RemoveAll(db.path(endStreamsName)), db.fs.SyncDir(db.dir)); err != nil {
			return err
		}
		db.streamsOutdated.Store(false)
		return nil
	})
}
