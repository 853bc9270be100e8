package storage

import (
	"errors"
	"path/filepath"
	"sync"
	"time"
)

// maxGarbage bounds the old epochs that wait for removal. Past it, a flush does the removing.
const maxGarbage = 64

// Removing a large epoch holds up every sync on its file system, those that confirm the flush included.
const garbageGrace = 100 * time.Millisecond

// garbage is an old epoch.
type garbage struct {
	dir     string
	db      *DB      // if it is still open
	past    *pastLog // if only its log is
	keepLog bool
}

// dump is the queue of garbage.
type dump struct {
	collectMu sync.Mutex // held to remove old epochs
	garbageMu sync.Mutex
	garbage   []garbage
}

// throwAway queues files for removal, and reports whether too many wait.
func (s *Store) throwAway(g garbage) (full bool) {
	if !s.opts.durable() {
		return false
	}
	s.garbageMu.Lock()
	defer s.garbageMu.Unlock()
	s.garbage = append(s.garbage, g)
	s.wakeTidy.Raise()
	return len(s.garbage) > maxGarbage
}

// tidyAfterGrace is Tidy for the background.
func (s *Store) tidyAfterGrace() error {
	s.garbageMu.Lock()
	fresh := len(s.garbage) > 0
	s.garbageMu.Unlock()
	if fresh {
		s.rest(garbageGrace)
	}
	return s.Tidy()
}

// collect removes the old epochs. What it fails to remove is tried at the next start.
func (s *Store) collect() (err error) {
	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	s.garbageMu.Lock()
	old := s.garbage
	s.garbage = nil
	s.garbageMu.Unlock()
	for _, g := range old {
		err = errors.Join(err, s.remove(g))
	}
	return err
}

func (s *Store) remove(g garbage) (err error) {
	fsys := s.opts.World.FS
	if g.past != nil {
		err = g.past.log.Close()
	}
	if g.db != nil {
		err = g.db.release(g.keepLog)
	}
	if !g.keepLog {
		return errors.Join(err, fsys.RemoveAll(g.dir))
	}
	names, listErr := fsys.List(g.dir)
	for _, name := range names {
		if name != "log" {
			err = errors.Join(err, fsys.RemoveAll(filepath.Join(g.dir, name)))
		}
	}
	return errors.Join(err, listErr)
}
