package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/chunk"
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

// spools is the spools in one epoch's folder.
type spools struct {
	fs  vfs.FS
	dir string

	mu    sync.Mutex // no file is touched under it, so it may be taken under DB.mu
	open  map[*spool]bool
	spent []spentSpool // oldest first
}

func (all *spools) path(id uint64) string { return filepath.Join(all.dir, spoolName(id)) }

func (all *spools) track(s *spool) *spool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open == nil {
		all.open = map[*spool]bool{}
	}
	all.open[s] = true
	return s
}

// create returns an empty spool.
func (all *spools) create(id uint64) *spool {
	return all.track(&spool{id, wal.New(all.fs, all.path(id), nil)})
}

// reopen returns a spool that the log says has this size.
func (all *spools) reopen(id, size uint64) (*spool, error) {
	log, _, err := wal.Open(all.fs, all.path(id), nil, size)
	if err != nil {
		return nil, err
	}
	return all.track(&spool{id, log}), nil
}

// inUse reports whether there is a spool, and so perhaps a transfer that a recovery would replay.
func (all *spools) inUse() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.open) > 0
}

// spend notes that a spool had been applied in full when the log was at a position.
func (all *spools) spend(s *spool, position uint64) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.spent = append(all.spent, spentSpool{s, position})
}

func (all *spools) remove(s *spool) error {
	all.mu.Lock()
	delete(all.open, s)
	all.mu.Unlock()
	return errors.Join(s.log.Close(), all.fs.RemoveAll(all.path(s.id)))
}

// removeSpent removes the spools that a recovery from the position stored would not need.
func (all *spools) removeSpent(stored uint64) (err error) {
	var done []*spool
	all.mu.Lock()
	for len(all.spent) > 0 && all.spent[0].position <= stored {
		done = append(done, all.spent[0].spool)
		all.spent = slices.Delete(all.spent, 0, 1)
	}
	all.mu.Unlock()
	for _, s := range done {
		err = errors.Join(err, all.remove(s))
	}
	return err
}

// removeStray ends a recovery. It removes those of the named files that are spools which the log did not call for.
func (all *spools) removeStray(names []string) (err error) {
	for _, name := range names {
		needed := slices.ContainsFunc(all.spent, func(s spentSpool) bool { return spoolName(s.id) == name })
		if strings.HasPrefix(name, spoolPrefix) && !needed {
			err = errors.Join(err, all.fs.RemoveAll(filepath.Join(all.dir, name)))
		}
	}
	return err
}

// copyTo gives another folder the spools that a recovery would need. None is being spent or removed.
func (all *spools) copyTo(other *spools) error {
	for _, s := range all.spent {
		log, err := s.log.CopyTo(other.fs, other.path(s.id), 0)
		if err != nil {
			return err
		}
		other.spend(other.track(&spool{s.id, log}), s.position)
	}
	return nil
}

// size is the bytes of the spools that a recovery would need.
func (all *spools) size() (bytes int64) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.spent {
		bytes += int64(s.log.Written())
	}
	return bytes
}

// moved says that the folder has been renamed.
func (all *spools) moved(dir string) {
	all.dir = dir
	for s := range all.open {
		s.log.Moved(all.path(s.id))
	}
}

// close closes the spools that are open, and leaves their files.
func (all *spools) close() (err error) {
	all.mu.Lock()
	open := all.open
	all.open = nil
	all.mu.Unlock()
	for s := range open {
		err = errors.Join(err, s.log.Close())
	}
	return err
}

// liveDots reads the Live chunks, which lie from start up to end. There are none if start is zero.
func (s *spool) liveDots(start, end uint64) (chunk.Dots, error) {
	live := chunk.Dots{}
	for reader := s.log.Reader(start); start != 0 && reader.Position() < end; {
		record, _, err := reader.Next()
		if err != nil {
			return nil, err
		}
		_, body, err := chunk.Decode(record.Body)
		if err == nil {
			err = live.Fill(body)
		}
		if err != nil {
			return nil, err
		}
	}
	return live, nil
}
