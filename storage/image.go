package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
)

// The files that describe an image, in its folder. Without the first it is unfinished.
const (
	descriptionName = "IMAGE"
	censusName      = "CENSUS"
)

// Image is a whole database that nobody writes to, from which an epoch can begin: a flushed epoch that is
// kept, a fixture, or a backup that is being restored. Each node has its own, under a name that they share.
type Image struct {
	Name   string      `json:"name"`
	Made   time.Time   `json:"made"`
	Keys   int64       `json:"keys"`
	Bytes  int64       `json:"bytes"` // of disk or, without one, of memory
	Vector crdt.Vector `json:"vector"`
	Seed   uint64      `json:"seed"` // see Store.seed

	// These are set only for a kept epoch.
	Epoch   *uint64       `json:"epoch,omitempty"`
	Lived   time.Duration `json:"lived,omitempty"` // since the flush before it, if that is known
	Expires time.Time     `json:"expires,omitzero"`
}

// KeptName is the name of the Image that a flush leaves of an epoch.
func KeptName(epoch uint64) string { return "epoch-" + strconv.FormatUint(epoch, 10) }

var imageName = regexp.MustCompile(`^[a-z]+-[0-9A-Za-z]{1,64}$`)

// census is what makes an image settled. Its rows then hold all of it, and it opens without reading them.
type census struct {
	Position uint64       `json:"position"` // of the rows that were counted
	Keys     cache.Census `json:"keys"`
	Bytes    int64        `json:"bytes"`
}

// image is an Image on the shelf. A flush must not wait for it, so a kept epoch goes through these states in the background:
//
//  1. It is still the DB that the flush has ended, in that one's folder.
//  2. It is an open DB in a folder of its own.
//  3. It is settled, and closed.
//
// Without a disk, an image is always an open DB.
type image struct {
	store *Store
	Image // only Bytes and Vector change, under mu and shelf.mu

	flushed atomic.Pointer[DB] // in state 1

	mu     sync.Mutex // held to work on it
	open   *DB
	census *census
	gone   bool
}

func (s *Store) imageDir(name string) string {
	return filepath.Join(dataDir(s.opts.Dir), imagePrefix+name)
}

// describe returns the Image of a DB that nobody writes to.
func (db *DB) describe(name string, made time.Time) Image {
	db.mu.Lock()
	defer db.mu.Unlock()
	return Image{Name: name, Made: made.UTC(), Keys: db.ClientKeys(), Bytes: db.size(), Vector: db.shown(), Seed: db.cache.Seed()}
}

// size needs DB.mu.
func (db *DB) size() int64 {
	if db.opts.durable() {
		return db.logSize() + db.rowBytes() + db.spools.size()
	}
	return db.logSize() + db.cache.Used()
}

// adopt makes an offstage DB, in the image's folder, the image. From then on it outlasts a crash.
func (img *image) adopt(db *DB) error {
	if db.opts.durable() {
		err := db.Sync()
		if err == nil {
			err = writeSealed(db.fs, db.path(descriptionName), img.store.shelf.describe(img))
		}
		if err == nil {
			err = db.fs.SyncDir(dataDir(db.opts.Dir))
		}
		if err != nil {
			return img.store.disk.explain(err)
		}
	}
	img.open = db
	return nil
}

// leaveEpochFolder takes a kept epoch from state 1 to state 2. After a failure it can be called again.
func (img *image) leaveEpochFolder() error {
	flushed := img.flushed.Load()
	if flushed == nil {
		return nil
	}
	source := flushed
	if !flushed.memoryIsWhole() {
		var err error
		source, err = img.store.recoverFlushed(flushed.dir, flushed.epoch)
		if err != nil {
			return err
		}
		defer source.closeOffstage()
		img.store.shelf.narrow(img, source.Vector())
	}
	if err := img.makeFrom(source); err != nil {
		return err
	}
	img.flushed.Store(nil)
	img.store.leaveToStreams(flushed)
	return nil
}

func (img *image) makeFrom(source *DB) error {
	db, err := source.fork(img.store.imageDir(img.Name), openAnew)
	if err != nil {
		return err
	}
	if err := img.adopt(db); err != nil {
		db.discard()
		return err
	}
	return nil
}

// recoverFlushed opens the folder of an epoch that is over.
func (s *Store) recoverFlushed(dir string, epoch uint64) (*DB, error) {
	seen := s.witness.latest().of(epoch)
	seen.Running = true // nothing marks the end of a log that a flush has left
	return recovery{db: newOffstage(s, dir)}.finish(seen)
}

// errNoImage says that an image has been dropped.
var errNoImage = errors.New("this node no longer has the image")

// fork returns an offstage DB that holds the image.
func (img *image) fork(dir string) (*DB, error) {
	img.mu.Lock()
	defer img.mu.Unlock()
	if img.gone {
		return nil, errNoImage
	}
	how := openAnew
	if img.open == nil { // so this call opens it
		how = takeOpen
	}
	if err := img.leaveEpochFolder(); err != nil {
		return nil, err
	}
	if !img.store.opts.durable() {
		return img.open.fork(dir, how)
	}
	if img.open == nil {
		if err := img.reopen(); err != nil {
			return nil, err
		}
	}
	db, err := img.open.fork(dir, how)
	if err == nil {
		img.close()
	}
	return db, err
}

func (img *image) reopen() error {
	s := img.store
	db, err := recovery{newOffstage(s, s.imageDir(img.Name)), img.census}.finish(sighting{Running: true})
	if err != nil {
		return err
	}
	if !db.Vector().Covers(img.Vector) {
		db.closeOffstage()
		return damageError{fmt.Errorf("%s has lost some of its files", db.dir)}
	}
	img.open = db
	return nil
}

// close frees the memory of an image that has a folder. It needs img.mu.
func (img *image) close() {
	if img.open != nil {
		img.open.closeOffstage()
		img.open = nil
	}
}

// discard ends all use of an image that has left the shelf.
func (img *image) discard() {
	img.mu.Lock()
	defer img.mu.Unlock()
	img.gone = true
	img.close()
	if flushed := img.flushed.Swap(nil); flushed != nil {
		img.store.leaveToStreams(flushed)
	}
}
