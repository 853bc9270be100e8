package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxGarbage bounds the old epochs that wait for removal. Past it, a flush does the removing.
const maxGarbage = 64

// Removing a large epoch holds up every sync on its file system, those that confirm the flush included.
const garbageGrace = 100 * time.Millisecond

// droppedName marks an old epoch's folder of which only the log is to stay.
const droppedName = "DROPPED"

// garbage is an old epoch, an image or a stage.
type garbage struct {
	dir     string
	db      *DB      // if it is still open
	past    *pastLog // if only its log is
	image   *image   // if it is one
	keepLog bool
	// leftover says that its removal has failed already. It is only noted, so that no purge takes it for gone.
	leftover bool
}

// dump is the queue of garbage.
type dump struct {
	collectMu sync.Mutex // held to remove old epochs
	leftovers []string   // the paths that could not be removed; under collectMu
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

// collect removes the garbage. What it fails to remove is tried at the next start.
//
// Each folder is durably marked before any of its files goes, so that no start takes what is left for a whole epoch.
func (s *Store) collect() (err error) {
	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	var doomed []string
	for range 4 * maxGarbage { // closing an image adds to it, and so may more flushes
		g, more := s.nextGarbage()
		if !more {
			break
		}
		if g.leftover {
			if !slices.Contains(s.leftovers, g.dir) {
				s.leftovers = append(s.leftovers, g.dir)
			}
			continue
		}
		err = errors.Join(err, g.close())
		paths, markErr := s.condemn(g)
		doomed, err = append(doomed, paths...), errors.Join(err, markErr)
		if markErr != nil {
			s.leftovers = append(s.leftovers, g.dir)
		}
	}
	fsys := s.opts.World.FS
	if len(doomed) == 0 {
		return err
	}
	if syncErr := fsys.SyncDir(dataDir(s.opts.Dir)); syncErr != nil {
		s.leftovers = append(s.leftovers, doomed...)
		return errors.Join(err, syncErr)
	}
	for _, path := range doomed {
		if failure := fsys.RemoveAll(path); failure != nil {
			s.leftovers, err = append(s.leftovers, path), errors.Join(err, failure)
		}
	}
	return err
}

// retryLeftovers fails unless all that collect could not remove is gone. It removes only stages and
// the folders that are marked, since any other name may be in use again.
func (s *Store) retryLeftovers() (err error) {
	images := s.shelf.list()
	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	fsys := s.opts.World.FS
	s.leftovers = slices.DeleteFunc(s.leftovers, func(path string) bool {
		there, failure := exists(fsys, path)
		switch {
		case !there:
		case slices.ContainsFunc(images, func(img *image) bool { return s.imageDir(img.Name) == path }): // a second try has made it whole
		case strings.HasSuffix(path, goneSuffix) || strings.HasPrefix(filepath.Base(path), stagePrefix):
			if failure = fsys.SyncDir(dataDir(s.opts.Dir)); failure == nil {
				failure = fsys.RemoveAll(path)
			}
		default:
			failure = fmt.Errorf("%s could not be removed; restart the node to try again", path)
		}
		err = errors.Join(err, failure)
		return failure == nil
	})
	return err
}

func (s *Store) nextGarbage() (g garbage, ok bool) {
	s.garbageMu.Lock()
	defer s.garbageMu.Unlock()
	if len(s.garbage) == 0 {
		return g, false
	}
	g, s.garbage[0], s.garbage = s.garbage[0], garbage{}, s.garbage[1:]
	return g, true
}

func (g garbage) close() (err error) {
	if g.image != nil {
		g.image.discard()
	}
	if g.past != nil {
		err = g.past.log.Close()
	}
	if g.db != nil {
		err = g.db.release(g.keepLog)
	}
	return err
}

// condemn marks a folder, and returns what may be removed once the data folder has been synced.
func (s *Store) condemn(g garbage) (doomed []string, err error) {
	fsys := s.opts.World.FS
	if strings.HasSuffix(g.dir, goneSuffix) {
		return []string{g.dir}, nil
	}
	names, err := fsys.List(g.dir)
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, fsys.RemoveAll(g.dir)
	case !g.keepLog:
		return []string{g.dir + goneSuffix}, errors.Join(fsys.RemoveAll(g.dir+goneSuffix), fsys.Rename(g.dir, g.dir+goneSuffix))
	}
	if err := s.disk.retry(func() error { return writeFile(fsys, filepath.Join(g.dir, droppedName), nil) }); err != nil {
		return nil, err
	}
	for _, name := range names {
		if name != "log" && name != droppedName {
			doomed = append(doomed, filepath.Join(g.dir, name))
		}
	}
	return doomed, nil
}
