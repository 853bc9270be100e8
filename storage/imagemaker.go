package storage

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// newImageDB returns an empty DB in the folder of an image that the node does not have.
func (s *Store) newImageDB(name string) (*DB, error) {
	if !imageName.MatchString(name) || s.shelf.find(name) != nil {
		return nil, fmt.Errorf("%.80q cannot be the name of a new image", name)
	}
	db := newOffstage(s, s.imageDir(name))
	return db, s.disk.retry(func() error { return db.fs.Mkdir(db.dir) })
}

// SaveImage makes an Image of the data as it is at one instant. Clients go on meanwhile. With a disk that
// takes a checkpoint, and the two then share their files. Without one it is a copy.
func (s *Store) SaveImage(name string) (Image, error) {
	live := s.DB()
	if err := s.Unfit(); err != nil {
		return Image{}, err
	}
	db, err := s.newImageDB(name)
	if err != nil {
		return Image{}, err
	}
	img := &image{store: s}
	var counted *census
	if s.opts.durable() {
		counted, err = live.saveRows(db)
	} else {
		err = live.saveMemory(db)
	}
	if err == nil {
		img.Image = db.describe(name, s.opts.World.Now())
		err = img.adopt(db)
	}
	if err == nil && counted != nil {
		counted.Bytes = img.Bytes
		err = img.settle(*counted)
	}
	if err != nil {
		db.discard()
		return Image{}, err
	}
	s.shelf.add(img)
	return s.shelf.describe(img), nil
}

func (db *DB) saveMemory(to *DB) (err error) {
	cutErr := db.writer.cut(func(uint64) {
		switch {
		case db.merge != nil || db.wipes.count > 0:
			err = ErrBusy
		case db.cache.Over(int(db.cache.Used() + db.store.shelf.pinned.Load())):
			err = fmt.Errorf("%w, --cache-size: a memory-only node holds a fixture beside its data; raise the flag, or delete another fixture", ErrOutOfMemory)
		default:
			to.takeKeys(db)
			to.history.marks = marks{{vector: db.seq.Vector().Clone()}}
		}
	})
	return cmp.Or(cutErr, err)
}

// saveRows gives an empty DB the rows of an exact checkpoint, and a log that begins where they end.
func (db *DB) saveRows(to *DB) (*census, error) {
	db.checkpoints.mu.Lock()
	defer db.checkpoints.mu.Unlock()
	var counted census
	var busy bool
	err := db.checkpoints.takeExact(func(position uint64) {
		counted, busy = census{Position: position, Keys: db.cache.Census()}, db.merge != nil || db.wipes.count > 0
	})
	switch {
	case err != nil:
		return nil, err
	case busy || db.checkpoints.stored.Position != counted.Position:
		return nil, ErrBusy
	}
	if err := db.copyRows(to, openAnew); err != nil {
		return nil, db.store.disk.explain(err)
	}
	stored := db.checkpoints.stored
	to.seq.Resume(stored.Vector, stored.Clock)
	to.cache.Assume(counted.Keys)
	to.log = wal.NewAt(to.fs, to.path("log"), stored.Vector.Append(nil), stored.Position)
	return &counted, db.store.disk.explain(to.log.Write(new(wal.Batch)))
}

// ErrBusy refuses SaveImage for a moment.
var ErrBusy = errors.New("the node is still applying a state transfer or a FLUSHDB")

// ImageMaker makes an Image of a backup's snapshot and frames, for one goroutine at a time.
// End it with Finish or Abort. After any error, only Abort is left.
type ImageMaker struct {
	name     string
	db       *DB
	snapshot *Import   // nil once that is whole
	bulk     *bulkLoad // takes the small keys of the snapshot; nil without a disk
}

// NewImage begins an Image from a snapshot, whose chunks follow. It uses the part of the cache that the data does not.
func (s *Store) NewImage(name string, vector crdt.Vector, clock crdt.Time) (*ImageMaker, error) {
	db, err := s.newImageDB(name)
	if err != nil {
		return nil, err
	}
	db.Retain(nil)
	m := &ImageMaker{name: name, db: db}
	if s.opts.durable() {
		memory := max(s.opts.CacheSize-s.DB().cacheUsed(), s.opts.CacheSize/4)
		db.cache.SetLimit(memory)
		m.bulk = newBulkLoad(db, memory)
	}
	m.snapshot, err = db.Import(Transfer{Vector: vector, Clock: clock})
	return m, err
}

// AddChunk takes the next chunk of the snapshot.
func (m *ImageMaker) AddChunk(chunk []byte) (err error) {
	if m.snapshot == nil || m.bulk != nil && m.bulk.sorted {
		return codec.ErrMalformed
	}
	if err := m.checkRoom(len(chunk)); err != nil {
		return err
	}
	if m.bulk != nil {
		chunk, err = m.bulk.sift(chunk)
		if err != nil {
			return err
		}
	}
	return m.snapshot.Add(chunk)
}

// StepSnapshot follows the last chunk. It applies some more of them, and reports whether none is left.
func (m *ImageMaker) StepSnapshot() (done bool, err error) {
	if err := m.checkRoom(0); err != nil {
		return false, err
	}
	if m.bulk != nil {
		if done, err := m.bulk.step(); !done || err != nil {
			return false, err
		}
	}
	if whole := m.snapshot; whole != nil {
		m.snapshot = nil
		if err := whole.Accept(); err != nil {
			return false, err
		}
	}
	return m.db.StepMerge()
}

// ErrUnrelated refuses a frame that does not follow what an ImageMaker has been given.
var ErrUnrelated = errors.New("a frame does not follow the files before it")

// AddFrame takes the next frame, once StepSnapshot has nothing left to do.
func (m *ImageMaker) AddFrame(encoded []byte) error {
	if m.snapshot != nil {
		return ErrUnrelated
	}
	if err := m.checkRoom(len(encoded)); err != nil {
		return err
	}
	err := m.db.applyOffstage(encoded)
	if errors.Is(err, errOvertaken) {
		return ErrUnrelated
	}
	return err
}

// checkRoom keeps the image from taking the room that clients' writes need.
func (m *ImageMaker) checkRoom(size int) error {
	s, live := m.db.store, m.db.store.DB()
	if s.opts.durable() {
		s.disk.refresh(s.opts.World.Now())
		return s.disk.require(int64(size), live.room.keptFree()+headroom(m.db.rowBytes()))
	}
	if m.db.cacheUsed()+live.cacheUsed()+s.shelf.pinned.Load()+int64(size) > s.opts.CacheSize {
		return fmt.Errorf("%w, --cache-size: a memory-only node holds the restored data beside the old until the switch; raise the flag, or flush first", ErrOutOfMemory)
	}
	return nil
}

// Keys counts the keys so far.
func (m *ImageMaker) Keys() int64 { return m.db.ClientKeys() }

// Libraries returns the functions so far.
func (m *ImageMaker) Libraries() ([]crdt.Item, error) { return m.db.libraries() }

// Finish makes the Image durable, and puts it among the node's.
func (m *ImageMaker) Finish() (Image, error) {
	db, s := m.db, m.db.store
	if m.snapshot != nil || db.Merging() {
		return Image{}, ErrMerging
	}
	for done := false; !done; { // so that the keys can be counted
		var err error
		if done, err = db.StepWipe(); err != nil {
			return Image{}, err
		}
	}
	if err := db.WriteLog(); err != nil {
		return Image{}, err
	}
	if m.bulk != nil {
		if err := m.bulk.seal(); err != nil {
			return Image{}, err
		}
	}
	img := &image{store: s, Image: db.describe(m.name, s.opts.World.Now())}
	if err := img.adopt(db); err != nil {
		return Image{}, err
	}
	about := img.Image
	s.shelf.add(img)
	return about, nil
}

// Abort drops all that has been made. It follows a failure, also one of Finish.
func (m *ImageMaker) Abort() { m.db.discard() }
