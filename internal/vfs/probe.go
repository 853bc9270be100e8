package vfs

import (
	"errors"
	"slices"
	"syscall"
)

// ErrGone reports an open file that its name no longer leads to.
var ErrGone = errors.New("was deleted, replaced or unmounted")

// IsShortage reports whether err says only that the system ran out of space,
// inodes, descriptors or memory. That passes, and says nothing of what is stored.
func IsShortage(err error) bool {
	shortages := []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}
	return slices.ContainsFunc(shortages, func(shortage error) bool { return errors.Is(err, shortage) })
}

// Probe is a small file by which a process learns that the storage under a
// folder has failed or gone away, even while it has nothing else to write there.
type Probe struct {
	fs   FS
	name string
	file File
}

// NewProbe opens or makes the named file. Close it.
func NewProbe(fs FS, name string) (*Probe, error) {
	file, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	return &Probe{fs: fs, name: name, file: file}, nil
}

// InPlace fails if the folder was deleted, replaced or unmounted. It writes nothing.
func (p *Probe) InPlace() error { return p.file.InPlace() }

// Check is InPlace, and also fails if the storage is read-only or cannot write and
// sync. A shortage is no failure.
func (p *Probe) Check() error {
	if err := p.write(); !IsShortage(err) {
		return err
	}
	return nil
}

func (p *Probe) write() error {
	if err := p.InPlace(); err != nil {
		return err
	}
	// A file that is already open can be written whatever its permissions have become.
	again, err := p.fs.Open(p.name)
	if err != nil {
		return err
	}
	if err := again.Close(); err != nil {
		return err
	}
	if _, err := p.file.WriteAt([]byte{'\n'}, 0); err != nil {
		return err
	}
	return p.file.Sync()
}

// Close closes the file, and leaves it for the next start.
func (p *Probe) Close() error { return p.file.Close() }
