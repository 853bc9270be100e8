package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
)

// Store is a node's data, from one epoch to the next.
type Store struct {
	opts    Options
	format  *formatFile // also the lock of the data directory, if there is one
	disk    disk
	current atomic.Pointer[DB]
	served  atomic.Pointer[DB] // what Sessions use: current, unless that is damaged or under repair
	guard   func() error       // see Guard; may be nil
	level2  func() bool        // see FollowLevel; may be nil
	carries func() bool        // see CarryLibraries; may be nil
	demand  *SweepDemand       // may be nil

	readIn    atomic.Uint32                // see ReadIn
	continued atomic.Pointer[continuation] // see Continue; may be nil

	// seed is that of the hash which orders the keys of a new DB. It lasts from one epoch to the
	// next, so that a SCAN which an unflush interrupts still meets every key that was there throughout.
	seed   uint64
	shelf  shelf
	stager stager

	// These serve only a Store with a disk.
	witness *witness
	lookout lookout
	aside   aside

	swapMu sync.Mutex // held to replace current
	closed bool

	pauseMu sync.Mutex
	pauses  int
	resumed atomic.Pointer[chan struct{}] // nil unless writes are paused

	upkeep
	dump
	keeping
	watches

	expired  atomic.Int64
	eviction eviction
}

// DB returns the database of the current epoch.
func (s *Store) DB() *DB { return s.current.Load() }

// Pause holds clients' writes until resume is called, also across a flush. Reads
// and peers' frames go on.
func (s *Store) Pause() (resume func()) {
	s.pauseMu.Lock()
	defer s.pauseMu.Unlock()
	s.pauses++
	if s.pauses == 1 {
		s.resumed.Store(new(make(chan struct{})))
	}
	// A writer looks at resumed under the DB's lock, so once that has been free, none is left.
	s.DB().ended()
	return func() {
		s.pauseMu.Lock()
		defer s.pauseMu.Unlock()
		s.pauses--
		if s.pauses == 0 {
			close(*s.resumed.Swap(nil))
		}
	}
}

func (s *Store) makeEpoch(epoch uint64) error {
	if !s.opts.durable() {
		return nil
	}
	if err := s.lookout.probe.InPlace(); err != nil {
		return fmt.Errorf("%w: %w", ErrStorageFailed, err)
	}
	fsys := s.opts.World.FS
	return s.disk.retry(func() error {
		if err := fsys.Mkdir(epochDir(s.opts.Dir, epoch)); err != nil {
			return err
		}
		return fsys.SyncDir(dataDir(s.opts.Dir))
	})
}

// swap runs replace with the current DB, unless the Store is closed.
func (s *Store) swap(replace func(old *DB) error) error {
	s.swapMu.Lock()
	defer s.swapMu.Unlock()
	if s.closed {
		return ErrClosed
	}
	return replace(s.DB())
}

func (s *Store) install(old, next *DB) {
	s.dropFlushedRepair(next.epoch)
	s.current.Store(next)
	s.serve(next)
	close(old.replaced)
}

// mayHoldKeys reports whether the DB has keys, or could not be read to count them.
func (db *DB) mayHoldKeys() bool { return db.Keys() > 0 || db.store.Unfit() != nil }

// Discard moves a Store that holds no keys to an empty database of any epoch,
// even an earlier one. It returns false if there are keys.
func (s *Store) Discard(epoch uint64) (ok bool, err error) {
	err = s.swap(func(old *DB) error {
		defer s.Pause()()
		if old.mayHoldKeys() {
			return nil
		}
		old.end(nil)
		s.stager.drop()
		s.shelf.drop(func(*image) bool { return true })
		s.dropAllPast()
		released, dir := errors.Join(s.collect(), old.release(false)), old.dir
		err := s.installOpened(old, epoch, func() (*DB, error) { return s.replaceEpoch(dir, epoch) })
		ok = err == nil
		return errors.Join(released, err)
	})
	return ok, err
}

// replaceEpoch removes an epoch's folder and returns an empty DB. After a failure it can be called again.
func (s *Store) replaceEpoch(dir string, epoch uint64) (*DB, error) {
	if !s.opts.durable() {
		return newDB(s, epoch), nil
	}
	if err := s.witness.record(sighting{Running: true}); err != nil { // or the next start would miss the old epoch
		return nil, err
	}
	// Renaming is atomic, where a crash during removal would leave half an epoch.
	fsys, gone := s.opts.World.FS, dir+goneSuffix
	if err := fsys.RemoveAll(gone); err != nil {
		return nil, err
	}
	if err := fsys.Rename(dir, gone); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return newDB(s, epoch), errors.Join(s.makeEpoch(epoch), fsys.RemoveAll(gone))
}

// installOpened replaces old, which has ended, with what open returns. If open fails, the Store
// answers everything with that error. Unless the cause is damage, Reopen calls open again.
func (s *Store) installOpened(old *DB, epoch uint64, open func() (*DB, error)) error {
	next, err := open()
	if err != nil {
		next = newDB(s, epoch).failed(fmt.Errorf("cannot open the data again: %w", err))
		if next.damage == nil {
			next.reopen = open
		}
	}
	s.install(old, next)
	return err
}

// Reopen finishes a Reload or a Discard that failed for a cause that may have passed. The upkeep calls it.
func (s *Store) Reopen() error {
	if s.DB().reopen == nil || !s.swapMu.TryLock() { // Close holds the lock while it waits for the upkeep
		return nil
	}
	defer s.swapMu.Unlock()
	old := s.DB()
	if s.closed || old.reopen == nil {
		return nil
	}
	return s.installOpened(old, old.epoch, old.reopen)
}

// Reload is a clean boot of the current epoch: memory is dropped, and what is on
// disk is read again. Sessions wait for it. If the data cannot be read back, the
// Store answers everything with that error.
func (s *Store) Reload() error {
	return s.swap(func(old *DB) error {
		if !s.opts.durable() {
			old.end(nil)
			s.install(old, newDB(s, old.epoch))
			return nil
		}
		if old.reopen != nil {
			return s.installOpened(old, old.epoch, old.reopen)
		}
		if old.wreck != nil { // memory may hold the only whole copy
			return old.unusable
		}
		if err := old.Sync(); err != nil { // likewise for the latest writes
			return err
		}
		// Replaying a transfer takes a checkpoint, so without room for one the data could not be opened again.
		if err := old.room.onDisk(rowsRoom(s.opts.World.StepBytes)); err != nil && old.spools.inUse() {
			return err
		}
		err := old.shut()
		epoch := old.epoch
		return errors.Join(err, s.installOpened(old, epoch, func() (*DB, error) { return recoverDB(s, s.witness.latest().of(epoch)) }))
	})
}

// Close syncs the log and releases the directory. It takes no checkpoint, so it
// is quick; the next start replays the log as it would after a crash.
func (s *Store) Close() error {
	err := s.swap(func(db *DB) error {
		s.closed = true
		err := db.shut()
		s.stopUpkeep()
		close(db.replaced)
		s.stager.close()
		return errors.Join(err, s.shelf.close(), s.collect(), s.closePast(), s.closeFiles())
	})
	if errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}
