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

	"github.com/sluicedb/sluice/internal/vfs"
)

const (
	reserveSize = 4 << 20
	// Below this much free space even deletes and flushes could fail. It is also one slice of the reserve.
	nearlyNone = 256 << 10
	// Other programs fill disks too, so an estimate is trusted only this long.
	estimateLife = 10 * time.Millisecond
)

// disk keeps the node off the end of its disk, where not even a delete could be logged.
// As space shrinks, clients' writes stop first, then peers' frames and checkpoints.
// Deletes and flushes go on, on a reserve file's space if need be.
type disk struct {
	opts     *Options
	floor    int64
	free     atomic.Int64 // an estimate
	measured atomic.Int64 // when, in Unix nanoseconds
	spare    atomic.Int64 // what the kept epochs take, which give way

	advice  atomic.Pointer[string] // see Store.Blame
	wasFull atomic.Bool
	mu      sync.Mutex // of the reserve file
}

func (d *disk) open() error {
	_, total, err := d.opts.World.FS.Space(d.opts.Dir)
	d.floor = d.opts.MinFreeDisk
	if d.floor == 0 {
		d.floor = min(total/10, 512<<20)
	}
	d.tend()
	d.secure()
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

// headroom is what the rows may need at once to give space back: a compaction copies what it merges.
func headroom(rowBytes int64) int64 { return min(rowBytes, 256<<20) + 1<<20 }

// require fails unless size bytes can be written with keep bytes left free, once the kept epochs have given way.
func (d *disk) require(size, keep int64) error {
	keep = max(keep-d.spare.Load(), min(keep, headroom(0)))
	if d.free.Load()-size >= keep || d.measure()-size >= keep {
		return nil
	}
	advice := "free some space, or delete or flush data"
	if blame := d.advice.Load(); blame != nil && *blame != "" {
		advice += "; " + *blame
	}
	return fmt.Errorf("%w: %s has %s free and must keep %s (--min-free-disk); %s",
		ErrDiskFull, d.opts.Dir, humanize.IBytes(uint64(max(d.free.Load(), 0))), humanize.IBytes(uint64(keep)), advice)
}

// tend renews the reserve when there is room. When the disk has just filled, it
// frees one slice for the control plane, whose writes do not pass through here.
func (d *disk) tend() {
	free := d.measure()
	if free < nearlyNone && !d.wasFull.Swap(true) {
		d.spend()
	}
	if free <= d.floor+2*reserveSize || !d.opts.World.real {
		return
	}
	d.wasFull.Store(false)
	d.withReserve(func(f vfs.File, size int64) {
		if size < reserveSize {
			_, _ = f.WriteAt(make([]byte, reserveSize-size), size) // the next tick tries again
		}
	})
}

// spend frees a slice of the reserve, and reports whether there was one. Whatever
// filled the disk may still be writing, and would take all that was freed at once.
func (d *disk) spend() (spent bool) {
	if d.opts.World.real {
		d.withReserve(func(f vfs.File, size int64) { spent = size > 0 && f.Truncate(max(size-nearlyNone, 0)) == nil })
	}
	return spent
}

// secure spends the reserve until there is the little that a start or the control plane needs.
func (d *disk) secure() {
	for d.measure() < nearlyNone {
		if !d.spend() {
			return
		}
	}
}

func (d *disk) withReserve(use func(f vfs.File, size int64)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if f, err := d.opts.World.FS.Open(filepath.Join(d.opts.Dir, "reserve")); err == nil {
		if size, err := f.Size(); err == nil {
			use(f, size)
		}
		_ = f.Close() // it holds nothing that could be lost
	}
}

// retry runs write, and while the disk is full, spends the reserve and runs it again.
func (d *disk) retry(write func() error) error {
	err := write()
	for errors.Is(err, syscall.ENOSPC) && d.spend() {
		err = write()
	}
	return d.explain(err)
}

// explain gives ErrDiskFull for a write that the file system had no room for.
func (d *disk) explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		d.measure()
		return fmt.Errorf("%w: %w; free some space, or some inodes if there is space", ErrDiskFull, err)
	}
	return err
}

// FreeDisk returns the free bytes under the data directory, or -1 if there is none.
func (s *Store) FreeDisk() int64 {
	if !s.opts.durable() {
		return -1
	}
	return max(s.disk.measure(), 0)
}
