package storage

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/crdt"
)

// load finds the images as the Store opens. stale is the folders of the epochs that are over.
func (sh *shelf) load(stale []string) error {
	s := sh.store
	fsys, data := s.opts.World.FS, dataDir(s.opts.Dir)
	names, err := fsys.List(data)
	if err != nil {
		return err
	}
	for _, folder := range names {
		name, isImage := strings.CutPrefix(folder, imagePrefix)
		if !isImage && !strings.HasPrefix(folder, stagePrefix) {
			continue
		}
		if isImage && !strings.HasSuffix(folder, goneSuffix) {
			if err := sh.loadImage(name); err != nil {
				return err
			}
		}
		if sh.find(name) == nil {
			if err := fsys.RemoveAll(filepath.Join(data, folder)); err != nil {
				return err
			}
		}
	}
	for _, dir := range stale {
		if err := sh.keepStale(dir); err != nil {
			s.opts.Log.Error("cannot keep a flushed epoch; other members may still have it", "dir", dir, "error", err)
		}
	}
	return nil
}

// loadImage passes over a folder that was not finished.
func (sh *shelf) loadImage(name string) error {
	s := sh.store
	fsys, dir := s.opts.World.FS, s.imageDir(name)
	about, err := readSealed[Image](fsys, filepath.Join(dir, descriptionName))
	if about == nil || about.Name != name {
		return err
	}
	img := &image{store: s, Image: *about}
	img.census, err = readSealed[census](fsys, filepath.Join(dir, censusName))
	if img.census != nil {
		img.Bytes = img.census.Bytes
	}
	sh.insert(img)
	return err
}

// insert is add for an image that is found as the Store opens, and need not be the latest.
func (sh *shelf) insert(img *image) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.images, sh.store.seed = append(sh.images, img), img.Seed
	slices.SortStableFunc(sh.images, func(a, b *image) int {
		if a.Epoch != nil && b.Epoch != nil {
			return cmp.Compare(*a.Epoch, *b.Epoch)
		}
		return cmp.Compare(a.Name, b.Name) // the kept epochs come first
	})
	sh.recount()
}

// keepStale makes the image of a flushed epoch, if the node stopped before it had done that.
func (sh *shelf) keepStale(dir string) error {
	s := sh.store
	epoch, whole := epochOf(filepath.Base(dir))
	if !whole || s.opts.FlushRetention <= 0 || s.Format() < Format2 || sh.find(KeptName(epoch)) != nil {
		return nil
	}
	if dropped, err := exists(s.opts.World.FS, filepath.Join(dir, droppedName)); dropped || err != nil {
		return err
	}
	db, err := s.recoverFlushed(dir, epoch)
	if err != nil {
		return err
	}
	defer db.closeOffstage()
	if db.ClientKeys() == 0 {
		return nil
	}
	img := &image{store: s, Image: db.describe(KeptName(epoch), cmp.Or(db.flushedAt, crdt.TimeOf(s.opts.World.Now())).Wall())}
	img.Epoch = &epoch
	if err := img.makeFrom(db); err != nil {
		return err
	}
	sh.insert(img)
	return nil
}
