// Package vfs is the file system as storage sees it: the real one, memory for
// a node with no disk, or a simulator's. It imports the standard library only.
package vfs

import (
	"errors"
	"io"
)

// FS is a tree of files. A name made or changed survives power loss only after
// SyncDir on its parent.
type FS interface {
	// Open opens a file to read and write, and makes it if it is missing.
	Open(name string) (File, error)
	// List returns the sorted names in a directory, and none if it is missing.
	List(dir string) ([]string, error)
	// Mkdir makes a directory, unless it is there.
	Mkdir(dir string) error
	Rename(from, to string) error
	// Link gives a synced file, which nobody will change again, a second name.
	Link(from, to string) error
	RemoveAll(name string) error
	SyncDir(dir string) error
	// Space returns the free and total bytes of the device that holds dir.
	Space(dir string) (free, total int64, err error)
}

// File is safe for concurrent use. Bytes survive power loss only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
	// InPlace fails unless the name by which the file was opened still leads to it.
	// Writes to a file that was deleted, replaced or unmounted succeed, and are lost.
	InPlace() error
	// Moved says that the file has a new name, because a folder above it was renamed. Nothing may run beside it.
	Moved(name string)
}

// Copy makes a file, in any FS, that durably holds the first size bytes of another. The caller syncs its name.
func Copy(from io.ReaderAt, size int64, fsys FS, name string) (File, error) {
	to, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	_, err = io.CopyBuffer(io.NewOffsetWriter(to, 0), io.NewSectionReader(from, 0, size), make([]byte, min(size+1, 1<<20)))
	if err == nil {
		err = to.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, to.Close())
	}
	return to, nil
}
