package storage

import (
	"cmp"
	"io/fs"
	"os"

	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/badgerkv"
)

// faultFS is real files, of which the operations from a chosen one on can be made to fail.
// It passes no sync on to the disk, since no test that uses it loses power.
type faultFS struct {
	badgerkv.OS
	calls      int
	from, upTo int // the calls that fail
	cause      error
	hit        string // the first that did
}

func (f *faultFS) call(op, name string) error {
	f.calls++
	if f.calls < f.from || f.calls > f.upTo {
		return nil
	}
	f.hit = cmp.Or(f.hit, op+" "+name)
	return &fs.PathError{Op: op, Path: name, Err: f.cause}
}

// guard runs a call unless it is one that fails.
func (f *faultFS) guard(op, name string, call func() error) error {
	if err := f.call(op, name); err != nil {
		return err
	}
	return call()
}

func (f *faultFS) Open(name string) (vfs.File, error) {
	if err := f.call("open", name); err != nil {
		return nil, err
	}
	file, err := f.OS.Open(name)
	return faultFile{file, f, name}, err
}

func (f *faultFS) OpenToRead(name string) (*os.File, error) {
	if err := f.call("open", name); err != nil {
		return nil, err
	}
	return f.OS.OpenToRead(name)
}

func (f *faultFS) List(dir string) ([]string, error) {
	if err := f.call("list", dir); err != nil {
		return nil, err
	}
	return f.OS.List(dir)
}

func (f *faultFS) Mkdir(dir string) error {
	return f.guard("mkdir", dir, func() error { return f.OS.Mkdir(dir) })
}

func (f *faultFS) Rename(from, to string) error {
	return f.guard("rename", from, func() error { return f.OS.Rename(from, to) })
}

func (f *faultFS) Link(from, to string) error {
	return f.guard("link", to, func() error { return f.OS.Link(from, to) })
}

func (f *faultFS) RemoveAll(name string) error {
	return f.guard("remove", name, func() error { return f.OS.RemoveAll(name) })
}

func (f *faultFS) SyncDir(dir string) error { return f.call("sync", dir) }

type faultFile struct {
	vfs.File
	fs   *faultFS
	name string
}

// WriteAt writes half before it fails, as on a disk that fills.
func (f faultFile) WriteAt(p []byte, off int64) (int, error) {
	if err := f.fs.call("write", f.name); err != nil {
		n, _ := f.File.WriteAt(p[:len(p)/2], off)
		return n, err
	}
	return f.File.WriteAt(p, off)
}

func (f faultFile) ReadAt(p []byte, off int64) (int, error) {
	if err := f.fs.call("read", f.name); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, off)
}

func (f faultFile) Truncate(size int64) error {
	return f.fs.guard("truncate", f.name, func() error { return f.File.Truncate(size) })
}

func (f faultFile) Sync() error { return f.fs.call("sync", f.name) }
