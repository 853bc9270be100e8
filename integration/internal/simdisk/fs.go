package simdisk

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/sluicedb/sluice/internal/vfs"
)

// dir counts one call, and finds a directory.
func (d *Disk) dir(name string) (*inode, error) {
	if err := d.call(); err != nil {
		return nil, err
	}
	n := d.root
	for step := range strings.SplitSeq(strings.Trim(name, "/"), "/") {
		n = n.entries[step]
		if n == nil || n.entries == nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
	}
	return n, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// create gives a name to fresh, unless the name is taken.
func (d *Disk) create(parent *inode, name string, fresh *inode) error {
	if parent.entries[name] != nil {
		return nil
	}
	if d.Free == 0 {
		return syscall.ENOSPC
	}
	if err := d.fails(); err != nil {
		return err
	}
	parent.change(rename{to: name, inode: fresh})
	return nil
}

// Open implements vfs.FS.
func (d *Disk) Open(name string) (vfs.File, error) {
	parent, err := d.dir(path.Dir(name))
	if err != nil {
		return nil, err
	}
	base := path.Base(name)
	if err := d.create(parent, base, new(inode)); err != nil {
		return nil, err
	}
	return &file{handle{disk: d, inode: parent.entries[base]}}, nil
}

// List implements vfs.FS.
func (d *Disk) List(name string) ([]string, error) {
	dir, err := d.dir(name)
	if err != nil {
		return nil, unlessMissing(err)
	}
	return dir.names(), nil
}

// Mkdir implements vfs.FS.
func (d *Disk) Mkdir(name string) error {
	parent, err := d.dir(path.Dir(name))
	if err != nil {
		return err
	}
	return d.create(parent, path.Base(name), newDir())
}

// Rename implements vfs.FS, within one directory.
func (d *Disk) Rename(from, to string) error {
	parent, err := d.dir(path.Dir(from))
	if err != nil {
		return err
	}
	moved := parent.entries[path.Base(from)]
	if moved == nil || path.Dir(from) != path.Dir(to) {
		return &fs.PathError{Op: "rename", Path: from, Err: fs.ErrInvalid}
	}
	if err := d.fails(); err != nil {
		return err
	}
	parent.change(rename{path.Base(from), path.Base(to), moved})
	return nil
}

// Link implements vfs.FS.
func (d *Disk) Link(from, to string) error {
	source, err := d.dir(path.Dir(from))
	if err != nil {
		return err
	}
	target, err := d.dir(path.Dir(to))
	if err != nil {
		return err
	}
	linked := source.entries[path.Base(from)]
	if linked == nil {
		return &fs.PathError{Op: "link", Path: from, Err: fs.ErrNotExist}
	}
	return d.create(target, path.Base(to), linked)
}

// RemoveAll implements vfs.FS. Each name is a call, so a halt can leave half a tree.
func (d *Disk) RemoveAll(name string) error {
	parent, err := d.dir(path.Dir(name))
	if err != nil || parent.entries[path.Base(name)] == nil {
		return unlessMissing(err)
	}
	if path.Ext(name) == ".log" {
		d.Usage.Trims++
	}
	return d.remove(parent, path.Base(name))
}

func (d *Disk) remove(parent *inode, name string) error {
	doomed := parent.entries[name]
	for _, child := range doomed.names() {
		if err := errors.Join(d.remove(doomed, child), d.call()); err != nil {
			return err
		}
	}
	if err := d.fails(); err != nil {
		return err
	}
	parent.change(rename{from: name})
	return nil
}

// SyncDir implements vfs.FS.
func (d *Disk) SyncDir(name string) error {
	dir, err := d.dir(name)
	if err == nil {
		err = d.fails()
	}
	if err == nil {
		dir.syncDir()
	}
	return err
}

// Space implements vfs.FS.
func (d *Disk) Space(string) (free, total int64, err error) { return d.Free, Plenty, nil }

// handle is an open file or store of rows.
type handle struct {
	disk   *Disk
	inode  *inode
	closed bool
}

func (h *handle) call() error {
	if h.closed {
		return fs.ErrClosed
	}
	return h.disk.call()
}

func (h *handle) Close() error {
	if h.closed {
		return fs.ErrClosed
	}
	h.closed = true
	return nil
}

type file struct{ handle }

func (f *file) ReadAt(p []byte, off int64) (int, error) {
	if err := f.call(); err != nil {
		return 0, err
	}
	data := f.inode.data
	if n := copy(p, data[min(int(off), len(data)):]); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (f *file) WriteAt(p []byte, off int64) (int, error) {
	dying, err := f.disk.dying(), f.call()
	if err != nil && !dying {
		return 0, err
	}
	switch {
	case dying:
		p = p[:f.disk.random.IntN(len(p)+1)]
	case f.disk.Free == 0 && len(p) > 0 && int(off)+len(p) > len(f.inode.data):
		p, err = p[:f.disk.random.IntN(len(p))], syscall.ENOSPC
	case len(p) > 0 && f.disk.fails() != nil:
		p, err = p[:f.disk.random.IntN(len(p))], errIO
	}
	f.disk.wrote(p)
	n := f.inode
	if int(off) < len(n.data) {
		n.data = slices.Clone(n.data)
	}
	n.grow(int(off) + len(p))
	return copy(n.data[off:], p), err
}

func (n *inode) grow(size int) { n.data = append(n.data, make([]byte, max(0, size-len(n.data)))...) }

func (f *file) Size() (int64, error) { return int64(len(f.inode.data)), f.call() }

func (f *file) Truncate(size int64) error {
	err := cmp.Or(f.call(), f.disk.fails())
	if err == nil {
		f.inode.grow(int(size))
		f.inode.data = f.inode.data[:size:size]
	}
	return err
}

// InPlace always succeeds, because nothing but the product changes a simulated disk.
func (*file) InPlace() error { return nil }

func (*file) Moved(string) {}

func (f *file) Sync() error {
	err := cmp.Or(f.call(), f.disk.fails())
	if err == nil {
		f.inode.synced = f.inode.data
	}
	return err
}
