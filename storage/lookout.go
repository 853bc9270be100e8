package storage

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/vfs"
)

const (
	probeName = "PROBE"
	// Looking for the files costs a few calls of stat. Writing to the disk costs a sync, so it is rarer.
	lookEvery  = 250 * time.Millisecond
	probeEvery = 2 * time.Second
	// This much of the log is read back with each probe.
	logScrubBytes = 1 << 20
)

// ErrStorageFailed refuses writes that would be lost. It passes if the storage comes back.
var ErrStorageFailed = errors.New("the storage under the data directory has failed or gone away")

// lookout notices when the storage under a running node fails or goes away, which
// writes to open files do not. Writes are then refused. Reads and peers are still
// served, because the process may hold the last copy of the data.
type lookout struct {
	store  *Store
	probe  *vfs.Probe
	failed atomic.Pointer[error]

	mu     sync.Mutex // held for one look
	probed time.Time  // when the disk last took a write
}

func (l *lookout) open(s *Store) (err error) {
	l.store = s
	l.probe, err = vfs.NewProbe(s.opts.World.FS, filepath.Join(dataDir(s.opts.Dir), probeName))
	return err
}

// failure returns why writes would be lost now, if they would.
func (l *lookout) failure() error {
	if err := l.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *lookout) fail(cause error) error {
	err := fmt.Errorf("%w: %w", ErrStorageFailed, cause)
	l.failed.Store(&err)
	return err
}

// CheckFiles looks at the storage under a Store with a disk, and starts or ends the
// refusal of writes by what it finds. It also replaces a log that has been harmed.
func (s *Store) CheckFiles() error {
	l, db := &s.lookout, s.DB()
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.checkDisk(db)
	if err == nil && !db.ended() {
		err = l.checkEpoch(db)
	}
	switch {
	case vfs.IsShortage(err) || errors.Is(err, ErrEnded) || errors.Is(err, ErrDiskFull):
		return nil // nothing was learnt
	case err != nil:
		return l.fail(err)
	case l.failed.Swap(nil) != nil:
		s.opts.Log.Info("the storage under the data directory works again, and writes resume")
	}
	return nil
}

func (l *lookout) checkDisk(db *DB) error {
	witness := l.store.witness
	if err := cmp.Or(l.probe.InPlace(), witness.file.InPlace()); err != nil {
		return err
	}
	now := l.store.opts.World.Now()
	if now.Sub(l.probed).Abs() < probeEvery {
		return nil
	}
	if err := l.probe.Check(); err != nil {
		return err
	}
	l.probed = now
	db.wear.scrub(logScrubBytes)
	return l.store.aside.makeRoom(db)
}

// checkEpoch returns ErrEnded if a flush has made what it found meaningless.
func (l *lookout) checkEpoch(db *DB) error {
	err := db.foldersInPlace()
	if err == nil {
		err = l.checkLog(db)
	}
	if err != nil && db.ended() {
		return ErrEnded
	}
	return err
}

func (db *DB) foldersInPlace() error {
	dirs := []string{db.dir}
	if db.rows.Load() != nil {
		dirs = append(dirs, db.path("rows"))
	}
	for _, dir := range dirs {
		there, err := exists(db.fs, dir)
		if err != nil {
			return err
		}
		if !there {
			return fmt.Errorf("%s %w", dir, vfs.ErrGone)
		}
	}
	return nil
}

// checkLog writes off a log that has been harmed. Writes are refused until that is
// done, because no start could replay them past the harm.
func (l *lookout) checkLog(db *DB) error {
	harm := db.wear.check()
	if harm == nil {
		return nil
	}
	if l.failure() == nil {
		db.opts.Log.Error("the log is damaged; saving the data from memory, and starting a new log", "error", harm)
	}
	_ = l.fail(harm)
	if err := db.wear.writeOff(); err != nil {
		return fmt.Errorf("%w, and a new log cannot be started: %w", harm, err)
	}
	return nil
}
