package storage

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

const (
	// MaxKept bounds the flushed epochs that a node keeps.
	MaxKept = 8
	// An epoch that was flushed this soon after the one before counts as part of a burst.
	burstWithin = time.Minute
	// Kept epochs give way when the disk is this close to refusing writes.
	giveWayMargin = 16 << 20
)

// shelf holds a node's images, and decides how long the flushed epochs among them are kept.
type shelf struct {
	store  *Store
	pinned atomic.Int64 // the memory of the images that do not give way, if there is no disk

	mu        sync.Mutex
	images    []*image  // oldest first
	lastFlush time.Time // zero if this process has seen none; under Store.swapMu
}

// Images lists the node's images, oldest first.
func (s *Store) Images() (all []Image) {
	for _, img := range s.shelf.list() {
		all = append(all, s.shelf.describe(img))
	}
	return all
}

// DropImages has the images for which unwanted returns true removed in the background.
func (s *Store) DropImages(unwanted func(Image) bool) {
	s.shelf.drop(func(img *image) bool { return unwanted(img.Image) })
}

// Erase returns once the files are gone of all that has been dropped or flushed, and of any stage to which no switch has begun.
func (s *Store) Erase() error {
	s.stager.dropUnused(func(*stage) bool { return true })
	return errors.Join(s.collect(), s.retryLeftovers())
}

func (sh *shelf) list() []*image {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return slices.Clone(sh.images)
}

// find returns an image, or nil.
func (sh *shelf) find(name string) *image {
	for _, img := range sh.list() {
		if img.Name == name {
			return img
		}
	}
	return nil
}

func (sh *shelf) describe(img *image) Image {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	about := img.Image
	if about.Epoch != nil {
		about.Expires = about.Made.Add(sh.store.opts.FlushRetention)
	}
	return about
}

func (sh *shelf) resize(img *image, bytes int64) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	img.Bytes = bytes
	sh.recount()
}

// narrow follows the recovery of a kept epoch from its files. They lack the last writes if those could not be logged, and so were never acknowledged.
func (sh *shelf) narrow(img *image, recovered crdt.Vector) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	img.Vector = img.Vector.Meet(recovered)
}

// recount follows each change, under mu.
func (sh *shelf) recount() {
	var kept, others int64
	for _, img := range sh.images {
		if img.Epoch != nil {
			kept += img.Bytes
		} else {
			others += img.Bytes
		}
	}
	if sh.store.opts.durable() {
		sh.store.disk.spare.Store(kept)
	} else {
		sh.pinned.Store(others)
	}
}

// add reports whether too much waits for removal.
func (sh *shelf) add(img *image) (full bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.images = append(sh.images, img)
	for kept := sh.kept(); len(kept) > MaxKept; kept = sh.kept() {
		surplus := leastWanted(kept)
		full = sh.dropLocked(func(img *image) bool { return img == surplus })
	}
	sh.recount()
	return full
}

// kept needs mu. It returns the kept epochs, in the order of their flushes.
func (sh *shelf) kept() []*image {
	return slices.DeleteFunc(slices.Clone(sh.images), func(img *image) bool { return img.Epoch == nil })
}

// leastWanted chooses which of some kept epochs goes first. Whatever has flushed by mistake often does so again and
// again, so the epochs of a burst go before the others. The one with the most keys goes last, and the latest before that.
func leastWanted(kept []*image) *image {
	largest := slices.MaxFunc(kept, func(a, b *image) int { return cmp.Compare(a.Keys, b.Keys) })
	others := slices.DeleteFunc(slices.Clone(kept), func(img *image) bool { return img == largest })
	if len(others) == 0 {
		return largest
	}
	if len(others) > 1 && others[len(others)-1] == kept[len(kept)-1] {
		others = others[:len(others)-1]
	}
	lived := func(img *image) time.Duration { return min(cmp.Or(img.Lived, burstWithin), burstWithin) }
	return slices.MinFunc(others, func(a, b *image) int { return cmp.Compare(lived(a), lived(b)) }) // of equals, the oldest
}

func (sh *shelf) drop(unwanted func(*image) bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.dropLocked(unwanted)
}

func (sh *shelf) dropLocked(unwanted func(*image) bool) (full bool) {
	sh.images = slices.DeleteFunc(sh.images, func(img *image) bool {
		if !unwanted(img) {
			return false
		}
		full = sh.store.throwAway(garbage{dir: sh.store.imageDir(img.Name), image: img})
		return true
	})
	sh.recount()
	return full
}

// noteFailure drops an image that has turned out to be damaged.
func (sh *shelf) noteFailure(damaged *image, err error) {
	if errors.Is(err, ErrDamaged) {
		sh.store.opts.Log.Error("dropped an image that is damaged; other members may still have it", "image", damaged.Name, "error", err)
		sh.drop(func(img *image) bool { return img == damaged })
	}
}

// wants reports whether a DB that is about to be flushed should be kept.
func (sh *shelf) wants(db *DB) bool {
	s := sh.store
	return s.opts.FlushRetention > 0 && s.Format() >= Format2 && db.damaged() == nil && (db.ClientKeys() > 0 || db.Merging())
}

// keep takes a DB that a flush has ended. It does no I/O, and reports whether too much waits for removal.
func (sh *shelf) keep(db *DB) (full bool) {
	s := sh.store
	img := &image{store: s, Image: db.describe(KeptName(db.epoch), s.opts.World.Now())}
	img.Epoch = new(db.epoch)
	if !sh.lastFlush.IsZero() {
		img.Lived = max(img.Made.Sub(sh.lastFlush), 1)
	}
	if s.opts.durable() {
		img.flushed.Store(db)
		return sh.add(img)
	}
	if db.memoryIsWhole() {
		img.open = db
		sh.add(img)
	}
	return s.leaveToStreams(db)
}

// expire drops the kept epochs whose time is up.
func (sh *shelf) expire() {
	opts := &sh.store.opts
	sh.drop(func(img *image) bool {
		return img.Epoch != nil && opts.World.Now().Sub(img.Made) >= opts.FlushRetention
	})
}

// giveWay drops one kept epoch if the node's data needs the room, and reports whether it has.
func (sh *shelf) giveWay() bool {
	s, db := sh.store, sh.store.DB()
	sh.mu.Lock()
	kept, held := sh.kept(), int64(0)
	for _, img := range sh.images {
		held += img.Bytes
	}
	sh.mu.Unlock()
	switch keptFree := db.room.keptFree(); {
	case len(kept) == 0:
		return false
	case s.opts.durable() && s.disk.measure() >= keptFree+min(keptFree, giveWayMargin):
		return false
	case !s.opts.durable() && db.cacheUsed()+held <= s.opts.CacheSize:
		return false
	}
	victim := leastWanted(kept)
	s.opts.Log.Warn("dropped a kept epoch early, because the data needs its room", "epoch", *victim.Epoch, "keys", victim.Keys)
	sh.drop(func(img *image) bool { return img == victim })
	return true
}

// sync makes the last writes of the epochs that have just been flushed survive a power loss.
func (sh *shelf) sync() (err error) {
	for _, img := range sh.list() {
		if db := img.flushed.Load(); db != nil {
			if failure := db.log.Sync(db.log.Written()); img.flushed.Load() != nil { // or the log may have been closed
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

// close leaves the files for the next start.
func (sh *shelf) close() error {
	err := sh.sync()
	for _, img := range sh.list() {
		img.mu.Lock()
		img.gone = true
		img.close()
		if db := img.flushed.Swap(nil); db != nil {
			sh.store.pastMu.Lock()
			logIsShared := slices.ContainsFunc(sh.store.past, func(p *pastLog) bool { return p.log == db.log })
			sh.store.pastMu.Unlock()
			err = errors.Join(err, db.release(logIsShared))
		}
		img.mu.Unlock()
	}
	return err
}
