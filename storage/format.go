package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/internal/vfs"
)

// Format is the version of a data directory's layout. A release refuses a
// directory whose format is above its own, so anything that an older release
// would misread may be written only once the format has been raised.
type Format uint32

// The formats. Each has the number of the cluster level that brings it.
const (
	Format1 Format = 1 // release 0.1
	Format2 Format = 2

	// NewestFormat is the highest that this build can read.
	NewestFormat = Format2
)

const formatName = "sluice-data "

// Format returns the format that the Store may write. It costs one atomic load. It
// can rise while the Store is open, and never falls. It speaks for this node's files
// only: what may be sent to another node depends on the cluster's level.
func (s *Store) Format() Format { return Format(s.format.version.Load()) }

// RaiseFormat durably shuts releases that cannot read a format out of the data
// directory. It does nothing if the directory is at that format or above.
func (s *Store) RaiseFormat(to Format) error { return s.format.raise(to) }

// formatFile is the file FORMAT, which holds the format and is the directory's lock.
type formatFile struct {
	version atomic.Uint32

	mu   sync.Mutex
	file *os.File // nil for a memory-only or simulated Store
}

// openFormat locks the data directory, if there is a real one.
func openFormat(opts *Options) (*formatFile, error) {
	initial := cmp.Or(opts.InitialFormat, NewestFormat)
	if opts.durable() && opts.World.real {
		return lock(opts.Dir, initial)
	}
	format := new(formatFile)
	return format, format.raise(initial)
}

// load reads the format. A new directory is given the initial one.
func (f *formatFile) load(initial Format) error {
	text, err := io.ReadAll(io.LimitReader(f.file, 256))
	if err != nil {
		return err
	}
	name := f.file.Name()
	if len(text) == 0 {
		dir := filepath.Dir(name)
		_ = vfs.OS{}.SyncDir(filepath.Dir(dir)) // the parent need not be ours to read
		return errors.Join(f.raise(initial), vfs.OS{}.SyncDir(dir))
	}
	number, ours := strings.CutPrefix(strings.TrimSpace(string(text)), formatName)
	found, err := strconv.ParseUint(number, 10, 32)
	if !ours || err != nil || found < 1 {
		return fmt.Errorf("%s is damaged or is not Sluice's: it should read %q and a version, from 1 to %d", name, strings.TrimSpace(formatName), NewestFormat)
	}
	if Format(found) > NewestFormat {
		return fmt.Errorf("%s has format version %d, newer than this build's %d: run a newer Sluice", name, found, NewestFormat)
	}
	f.version.Store(uint32(found))
	return nil
}

// raise overwrites the file in place, because a rename would leave the lock behind
// on the old file. The text is within one sector, so a power loss cannot tear it.
func (f *formatFile) raise(to Format) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if uint32(to) <= f.version.Load() {
		return nil
	}
	if f.file != nil {
		if _, err := f.file.WriteAt(fmt.Appendf(nil, "%s%d\n", formatName, to), 0); err != nil {
			return err
		}
		if err := f.file.Sync(); err != nil {
			return err
		}
	}
	f.version.Store(uint32(to))
	return nil
}

// Close lets other processes use the directory.
func (f *formatFile) Close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
