package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	reserveSize = 2 << 20
	// Below this much free space even deletes and flushes could fail, so the reserve is spent.
	nearlyNone = 256 << 10
	// Other programs fill disks too, so an estimate is trusted only this long.
	estimateLife = 10 * time.Millisecond
)

// disk keeps the node off the end of its disk. Badger maps its files, so running
// out under it is a crash rather than an error. As space shrinks, clients' writes
// stop first, then peers' frames and checkpoints. Deletes and flushes go on, on
// a reserve file's space if need be.
type disk struct {
	opts     *Options
	floor    int64
	free     atomic.Int64 // an estimate
	measured atomic.Int64 // when, in Unix nanoseconds

	mu       sync.Mutex
	reserved bool
}

func (d *disk) open() error {
	_, total, err := d.opts.World.FS.Space(d.opts.Dir)
	if d.floor = d.opts.MinFreeDisk; d.floor == 0 {
		d.floor = min(total/10, 512<<20)
	}
	d.tend()
	return err
}

func (d *disk) measure() int64 {
	if free, _, err := d.opts.World.FS.Space(d.opts.Dir); err == nil {
		d.free.Store(free)
	}
	d.measured.Store(d.opts.World.Now().UnixNano())
	return d.free.Load()
}

// refresh measures if the estimate is old.
func (d *disk) refresh(now time.Time) {
	if age := now.UnixNano() - d.measured.Load(); age < 0 || age > int64(estimateLife) {
		d.measure()
	}
}

// headroom is what badger may need at once: a compaction copies what it merges.
func headroom(rowBytes int64) int64 { return min(rowBytes, 256<<20) + 1<<20 }

// require fails unless size bytes can be written with keep bytes left free.
func (d *disk) require(size, keep int64) error {
	if d.free.Load()-size >= keep || d.measure()-size >= keep {
		return nil
	}
	return fmt.Errorf("%w: %s has %s free and must keep %s (--min-free-disk); free some space, or delete or flush data",
		ErrDiskFull, d.opts.Dir, humanize.IBytes(uint64(max(d.free.Load(), 0))), humanize.IBytes(uint64(keep)))
}

// tend spends the reserve when the disk is full, and renews it when there is room.
func (d *disk) tend() {
	d.mu.Lock()
	defer d.mu.Unlock()
	fsys, name := d.opts.World.FS, filepath.Join(d.opts.Dir, "reserve")
	switch free := d.measure(); {
	case free < nearlyNone:
		d.reserved = fsys.RemoveAll(name) != nil
		d.measure()
	case !d.reserved && free > d.floor+2*reserveSize && d.opts.World.real:
		f, err := fsys.Open(name)
		if err != nil {
			return
		}
		if size, _ := f.Size(); size != reserveSize {
			_, err = f.WriteAt(make([]byte, reserveSize), 0)
		}
		d.reserved = errors.Join(err, f.Close()) == nil
	}
}

// retry runs write, and if the disk was full, spends the reserve and runs it again.
func (d *disk) retry(write func() error) error {
	err := write()
	if errors.Is(err, syscall.ENOSPC) {
		d.tend()
		err = write()
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w: %w; free some space", ErrDiskFull, err)
	}
	return err
}
