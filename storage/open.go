package storage

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/sluicedb/sluice/internal/vfs"
)

// Open locks the data directory and recovers what it holds. If that is damaged, the error matches ErrDamaged.
func Open(opts Options) (*Store, error) { return open(opts, false) }

// OpenEvenIfDamaged is Open for a caller that may repair the data from peers. See Unfit and SetAside.
func OpenEvenIfDamaged(opts Options) (*Store, error) { return open(opts, true) }

func open(opts Options, evenIfDamaged bool) (*Store, error) {
	s, err := newStore(opts)
	if err != nil {
		return nil, err
	}
	var db *DB
	if opts.durable() {
		db, err = s.openDir(evenIfDamaged)
	} else {
		db = newDB(s, 0)
	}
	if err != nil {
		return nil, errors.Join(err, s.shelf.close(), s.closePast(), s.closeFiles())
	}
	s.seed = db.checkpoints.stored.Seed
	s.serve(db)
	s.current.Store(db)
	if s.opts.World.real {
		s.startUpkeep()
	}
	return s, nil
}

// newStore returns a Store that has locked its directory, and has no DB yet.
func newStore(opts Options) (_ *Store, err error) {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	if opts.World == nil {
		opts.World = realWorld()
	}
	s := &Store{opts: opts, upkeep: newUpkeep(), seed: opts.World.Random()}
	s.disk.opts, s.aside.opts, s.shelf.store, s.stager.store = &s.opts, &s.opts, s, s
	s.format, err = openFormat(&s.opts)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// closeFiles closes what the Store itself holds open, and so unlocks the directory.
func (s *Store) closeFiles() (err error) {
	if s.witness != nil {
		err = s.witness.file.Close()
	}
	if s.lookout.probe != nil {
		err = errors.Join(err, s.lookout.probe.Close())
	}
	return errors.Join(err, s.format.Close())
}

func (s *Store) openDir(evenIfDamaged bool) (*DB, error) {
	if err := s.disk.open(); err != nil {
		return nil, err
	}
	if err := s.disk.retry(s.openFiles); err != nil {
		return nil, err
	}
	found, err := s.findEpoch()
	if err != nil {
		return nil, err
	}
	s.dropFlushedRepair(found.epoch)
	if begun := s.aside.repairing(found.epoch); begun != nil && !evenIfDamaged {
		return nil, RepairAdvice(damageError{errors.New("a repair was begun and not finished: " + begun.Cause)}, s.opts.Dir)
	}
	db, err := s.recoverEpoch(found)
	if !errors.Is(err, ErrDamaged) {
		return db, err
	}
	if !evenIfDamaged {
		return nil, RepairAdvice(err, s.opts.Dir)
	}
	return newDB(s, found.epoch).failed(err), nil
}

// openFiles opens the witness and the probe. After a failure it can be called again.
func (s *Store) openFiles() (err error) {
	fsys, dir := s.opts.World.FS, s.opts.Dir
	if s.witness == nil {
		s.witness, err = openWitness(fsys, dir)
		if err != nil {
			return err
		}
	}
	if err := errors.Join(s.witness.prepare(), fsys.Mkdir(dataDir(dir)), fsys.SyncDir(dir)); err != nil {
		return err
	}
	return s.lookout.open(s)
}

// foundEpoch is the epoch that a data directory is in.
type foundEpoch struct {
	epoch     uint64
	seen      sighting
	stale     []string // the folders of other epochs
	damage    error    // its folder is missing
	overruled bool     // the witness speaks of files that are rightly gone
}

// findEpoch works out the epoch from the folders, the witness and any repair under way. It changes no file.
func (s *Store) findEpoch() (found foundEpoch, err error) {
	fsys, dir := s.opts.World.FS, s.opts.Dir
	if err := s.aside.load(); err != nil {
		return found, err
	}
	found.epoch, found.stale, err = listEpochs(fsys, dir)
	if err != nil {
		return found, err
	}
	there, err := exists(fsys, epochDir(dir, found.epoch))
	seen, begun := s.witness.latest(), s.aside.pending.Load()
	switch {
	case begun != nil && (begun.Seen.Epoch > found.epoch || !there):
		// The process ended just after it had moved the epoch aside, so the witness may still speak of that.
		found.epoch, found.stale = begun.Seen.Epoch, nil
		seen, found.overruled = sighting{Running: true}, true
	case seen.Epoch > found.epoch && there && s.Format() == Format1:
		// Release 0.1 keeps no witness, and moves an empty node back to the epoch of a cluster that it joins.
		seen, found.overruled = sighting{}, true
	case seen.Epoch > found.epoch || !there && seen.Position > 0:
		found.epoch, found.stale = seen.Epoch, nil
		found.damage = damageError{fmt.Errorf("the data is damaged: %s %w", epochDir(dir, seen.Epoch), vfs.ErrGone)}
	}
	found.seen = seen.of(found.epoch)
	return found, err
}

func (s *Store) recoverEpoch(found foundEpoch) (*DB, error) {
	if found.damage != nil {
		return nil, found.damage
	}
	if found.overruled {
		if err := s.witness.record(sighting{Running: found.seen.Running}); err != nil {
			return nil, err
		}
	}
	if err := s.makeEpoch(found.epoch); err != nil { // a kill may have come before its sync
		return nil, err
	}
	if err := s.opts.World.FS.RemoveAll(s.aside.path(rebuildingName)); err != nil { // or during Repair
		return nil, err
	}
	if err := s.shelf.load(found.stale); err != nil {
		return nil, err
	}
	s.unsorted = found.stale
	if !s.opts.AwaitKeep {
		s.Keep(nil)
	}
	return recoverDB(s, found.seen)
}
