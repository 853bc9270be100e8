package badgerkv

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/internal/vfs"
)

// FS is real files, behind an interface so that a test can make any operation fail.
type FS interface {
	vfs.FS
	// OpenToRead opens a file that must exist.
	OpenToRead(name string) (*os.File, error)
}

// OS is the FS that does nothing but pass each call on.
type OS struct{ vfs.OS }

// OpenToRead implements FS.
func (OS) OpenToRead(name string) (*os.File, error) { return os.Open(name) }

func damaged(path, problem string) error {
	return fmt.Errorf("%s is %w: %s", path, kv.ErrDamaged, problem)
}

// readError tells a stored file that is gone or unreadable from a shortage that will pass.
func readError(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return damaged(path, "the file is missing")
	case errors.Is(err, io.EOF):
		return damaged(path, "the file has been cut short")
	case errors.Is(err, syscall.EIO), errors.Is(err, syscall.EBADMSG):
		return damaged(path, "the disk cannot read it")
	}
	return err
}

// writeAndSync makes data the durable contents of f, and closes it.
func writeAndSync(f vfs.File, data []byte) error {
	_, err := f.WriteAt(data, 0)
	if err == nil {
		err = syncUpTo(f, int64(len(data)))
	}
	return errors.Join(err, f.Close())
}

// syncUpTo makes the first bytes of f its durable contents.
func syncUpTo(f vfs.File, size int64) error {
	if err := f.Truncate(size); err != nil { // a longer file may have had this name
		return err
	}
	return f.Sync()
}

// mapMemory returns zeroed memory that the collector knows nothing of, and that unmap gives straight back to the system.
func mapMemory(size int) ([]byte, error) {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return data, os.NewSyscallError("mmap", err)
}

// mapFile maps the first size bytes of f. The mapping needs no descriptor.
func mapFile(f *os.File, size int64) ([]byte, error) {
	data, err := unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, &fs.PathError{Op: "map", Path: f.Name(), Err: err}
	}
	return data, nil
}

// detach replaces the end of a mapping of f, from the start of a page on, with a copy that no change to the file can reach.
func detach(f *os.File, data []byte, from int64) error {
	end := data[from:]
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&end[0]), uintptr(len(end)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return &fs.PathError{Op: "map", Path: f.Name(), Err: err}
	}
	_, err = f.ReadAt(end, from)
	return err
}

// unmap fails only for memory that is not mapped.
func unmap(data []byte) { _ = unix.Munmap(data) }
