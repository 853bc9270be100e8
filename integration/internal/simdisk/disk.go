// Package simdisk is a simulated disk: a file system that knows which bytes and
// names have been synced, an ordered map that stands in for badger, and ways to
// halt at any call, and to fail any that writes. It may import internal/vfs and internal/kv, and is not safe
// for concurrent use.
package simdisk

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"syscall"
)

// ErrHalted fails every call from the one at which the process died. The caller
// unwinds through its own error paths, and nothing that it tries reaches the disk.
var ErrHalted = errors.New("the process is dead")

// errIO has the form of a real one, by which the product tells a failed write from a file that cannot be read.
var errIO = &fs.PathError{Op: "write", Path: "a simulated disk", Err: syscall.EIO}

// Usage counts what has been asked of a Disk.
type Usage struct {
	Trims    int    // log segments removed one by one
	RowReads int    // point reads of rows, each of which is a cache miss
	Checksum uint32 // of everything written, in order
}

// Plenty is the free space of a new Disk.
const Plenty = 1 << 40

// Disk is a vfs.FS with one durable directory to start with.
type Disk struct {
	Usage Usage
	Free  int64 // what Space reports; at zero, files cannot be made or grown
	// Failing is the chance that a call which would change or sync something fails with EIO. A write may then have taken partial effect.
	Failing float64

	random *rand.Rand
	root   *inode
	fuse   int // calls left before the halt, or negative for never
	halted bool
}

// New returns a disk that holds the empty directory /dir.
func New(random *rand.Rand, dir string) *Disk {
	root := newDir()
	root.change(rename{to: dir, inode: newDir()})
	root.syncDir()
	return &Disk{Free: Plenty, random: random, root: root, fuse: -1}
}

// HaltAfter lets so many more calls succeed. The next may take partial effect.
func (d *Disk) HaltAfter(calls int) { d.fuse = calls }

// Halted reports whether a call has failed with ErrHalted.
func (d *Disk) Halted() bool { return d.halted }

// Resume readies the disk for a new process. What was unsynced is so still.
func (d *Disk) Resume() { d.fuse, d.halted = -1, false }

// LosePower keeps what was synced, and a random part of the rest.
func (d *Disk) LosePower() { d.root.losePower(d.random) }

// Image is a copy of a whole disk.
type Image struct{ root *inode }

// Image copies the disk as a reader would see it now.
func (d *Disk) Image() Image { return Image{d.root.clone()} }

// Restore replaces the disk's contents.
func (d *Disk) Restore(image Image) { d.root = image.root.clone() }

// call burns the fuse.
func (d *Disk) call() error {
	d.halted = d.halted || d.fuse == 0
	if d.halted {
		return ErrHalted
	}
	if d.fuse > 0 {
		d.fuse--
	}
	return nil
}

// fails decides whether a call that changes or syncs something meets an I/O error.
func (d *Disk) fails() error {
	if d.Failing > 0 && d.random.Float64() < d.Failing {
		return errIO
	}
	return nil
}

// dying reports whether the next call is the one that the halt interrupts.
func (d *Disk) dying() bool { return d.fuse == 0 && !d.halted }

func (d *Disk) wrote(b []byte) { d.Usage.Checksum = crc32.Update(d.Usage.Checksum, crc32.IEEETable, b) }
