package consensus

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/raftfsm"
)

const stampKey = "Stamp"

// ErrMoved means that a store's file still exists, but its path no longer leads to it.
var ErrMoved = errors.New("was moved or unmounted")

// File keeps hold of a store's file while servers come and go on it.
//
// A voter must never go on from an older copy of its file, or from an empty one: it
// could vote twice in a term, or forget an entry that it had confirmed. So a server
// that failed is started again only on the very file that it had, whatever has since
// appeared at the path. A File is not safe for concurrent use.
type File struct {
	path   string
	held   *os.File
	stamp  uint64 // the last that a probe wrote; a lower one in the file shows an older copy
	damage error  // once set, the file is never opened again
}

// Hold opens the file of a store that is in use. Close it.
func Hold(path string) (*File, error) {
	held, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &File{path: path, held: held}, nil
}

// Close lets go of the file.
func (f *File) Close() error { return f.held.Close() }

// InPlace fails if the path no longer leads to the file: with vfs.ErrGone if the file
// has no name left, and otherwise with ErrMoved. It writes nothing.
func (f *File) InPlace() error {
	held, err := f.held.Stat()
	if err != nil {
		return err
	}
	if stat, ok := held.Sys().(*syscall.Stat_t); ok && stat.Nlink == 0 {
		return fmt.Errorf("%s %w", f.path, vfs.ErrGone)
	}
	named, err := os.Stat(f.path)
	if errors.Is(err, os.ErrNotExist) || (err == nil && !os.SameFile(held, named)) {
		return fmt.Errorf("%s %w", f.path, ErrMoved)
	}
	return err
}

// Probe writes to the store of a running server and syncs it, since an idle server
// would not find out that it cannot. It also folds the tail. A failure stops the server.
func (f *File) Probe(server *Node) error {
	return server.guard.do(func(store backend) error {
		if err := f.restamp(store); err != nil {
			return err
		}
		return fold(store)
	})
}

func (f *File) restamp(store backend) error {
	stored, err := store.GetUint64([]byte(stampKey))
	if err != nil && !isNotFound(err) {
		return err
	}
	if stored < f.stamp {
		return fmt.Errorf("%w: an older copy was written over it", raftfsm.ErrDamaged)
	}
	if err := store.SetUint64([]byte(stampKey), stored+1); err != nil {
		return err
	}
	f.stamp = stored + 1
	return nil
}

// Reopen opens the store again after its server was closed, and proves that it can be
// written. A file that was deleted is first put back. An error that is
// raftfsm.ErrDamaged is final, and any other may pass.
func (f *File) Reopen() (*Store, error) {
	if f.damage != nil {
		return nil, f.damage
	}
	store, err := f.reopen()
	if errors.Is(err, raftfsm.ErrDamaged) {
		f.damage = err
	}
	return store, err
}

func (f *File) reopen() (*Store, error) {
	err := f.InPlace()
	if errors.Is(err, vfs.ErrGone) {
		if failure := f.putBack(); failure != nil {
			return nil, fmt.Errorf("%w, and cannot be put back: %w", err, failure)
		}
	} else if err != nil {
		return nil, err
	}
	// Through bbolt's map, a disk that cannot be read just now would look like damage.
	if err := f.copyTo(io.Discard); err != nil {
		return nil, err
	}
	store, err := Open(f.path)
	if err != nil {
		return nil, err
	}
	// This also makes durable whatever a failed sync left in the page cache alone: bbolt
	// syncs a transaction's pages before the page that commits it, and this replaces that page.
	if err := store.use(func() error { return f.restamp(store.backend) }); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

func (f *File) copyTo(w io.Writer) error {
	_, err := io.Copy(w, io.NewSectionReader(f.held, 0, math.MaxInt64))
	return err
}

// putBack copies the deleted file, which is whole for as long as it is open, to its path.
// It makes the file's folder but not the one above, which may be a mount that is missing.
func (f *File) putBack() error {
	dir := filepath.Dir(f.path)
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	fresh, err := os.OpenFile(f.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(f.copyTo(fresh), fresh.Sync())
	if err == nil {
		err = errors.Join(vfs.OS{}.SyncDir(filepath.Dir(dir)), os.Rename(fresh.Name(), f.path))
	}
	if err == nil {
		err = vfs.OS{}.SyncDir(dir)
	}
	if err != nil {
		return errors.Join(err, fresh.Close(), os.RemoveAll(fresh.Name()))
	}
	deleted := f.held
	f.held = fresh
	return deleted.Close()
}
