package storage

import (
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

// A kept epoch is left alone for this long. Of a test suite's many flushes, few are kept longer.
const settleAfter = 2 * time.Second

// StepImages does some of the work that frees the memory of the kept epochs, and reports whether
// none is due. It may not run beside itself.
func (s *Store) StepImages() (done bool, err error) {
	for _, img := range s.shelf.list() {
		if img.Epoch == nil || !s.opts.durable() || s.opts.World.Now().Sub(img.Made).Abs() < settleAfter {
			continue
		}
		worked, failure := img.step()
		s.shelf.noteFailure(img, failure)
		if worked && failure == nil {
			return false, nil
		}
		err = errors.Join(err, failure)
	}
	return true, err
}

// step takes a kept epoch a little nearer to being settled, and reports whether there was anything to do.
func (img *image) step() (worked bool, err error) {
	img.mu.Lock()
	defer img.mu.Unlock()
	switch {
	case img.flushed.Load() != nil:
		return true, img.leaveEpochFolder()
	case img.open == nil:
		return false, nil
	case img.inTheWay():
		img.close() // it is whole as it is, and only takes longer to open
		return true, nil
	}
	db := img.open
	if db.Wiping() {
		_, err := db.StepWipe()
		return true, err
	}
	if db.checkpoints.running() || !db.allStored() {
		_, err := db.StepCheckpoint()
		return true, err
	}
	if err := db.shedLog(); err != nil {
		return true, err
	}
	db.mu.Lock()
	counted := census{Position: db.checkpoints.stored.Position, Keys: db.cache.Census(), Bytes: db.size()}
	db.mu.Unlock()
	return true, img.settle(counted)
}

// inTheWay reports whether settling an open image would take memory or disk that the node's data needs.
func (img *image) inTheWay() bool {
	s, live := img.store, img.store.DB()
	return live.cacheUsed()+img.open.cacheUsed() > s.opts.CacheSize+max(s.opts.CacheSize/4, 1<<20) || live.ShortOfRoom()
}

// settle closes an open image whose rows hold all of it.
func (img *image) settle(counted census) error {
	if err := writeSealed(img.open.fs, img.open.path(censusName), counted); err != nil {
		return img.store.disk.explain(err)
	}
	img.census = &counted
	img.store.shelf.resize(img, counted.Bytes)
	img.close()
	return nil
}

// allStored reports whether a recovery would have nothing to do but read the rows.
func (db *DB) allStored() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	stored := &db.checkpoints.stored
	wiping := slices.ContainsFunc(stored.Wiped[:], func(v crdt.Vector) bool { return v != nil })
	return db.rows.Load() != nil && stored.Position == db.log.Written() && db.cache.Dirty() == 0 && !wiping
}

// shedLog removes what a fork of an allStored DB would not take along.
func (db *DB) shedLog() error {
	for all := db.log.Segments(); len(all) > 1 && all[1].Start+forkedTail <= db.log.Written(); all = all[1:] {
		if err := db.log.TrimOldest(); err != nil {
			return err
		}
	}
	return db.spools.removeSpent(db.log.Written())
}
