package badgerkv

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/sluicedb/sluice/internal/kv"
)

// scrub reads the tables as the next start would find them: by their names, and from the disk rather than the page cache.
type scrub struct {
	folder *folder

	mu      sync.Mutex
	pending []uint64 // the tables that this pass has yet to check
	begun   bool
}

// step checks one table and returns its size. At the end of a pass it checks the manifest, and returns zero.
func (s *scrub) step() (checked int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.begun {
		s.pending, s.begun = s.folder.tableIDs(), true
	}
	for ; len(s.pending) > 0 && checked == 0; s.pending = s.pending[1:] {
		checked, err = s.check(s.pending[0])
		if err != nil {
			return 0, err
		}
	}
	if checked > 0 {
		return checked, nil
	}
	s.begun = false
	return 0, s.folder.mendManifest()
}

// check returns zero for a table that has been compacted away.
func (s *scrub) check(id uint64) (checked int64, err error) {
	t := s.folder.table(id)
	if t == nil {
		return 0, nil
	}
	err = checkOnDisk(s.folder.fs, t)
	v := s.folder.latest.acquire()
	defer v.release()
	if !slices.Contains(v.tree.levels.tables(), t) {
		return 0, nil
	}
	t.letGo() // of what a start or a scan has read
	return t.Size(), err
}

// checkOnDisk does not touch t's mapping, which may be gone.
func checkOnDisk(fsys FS, t *tableFile) error {
	data, err := readFromDisk(fsys, t.path, int(t.Size()))
	if err != nil {
		return readError(t.path, err)
	}
	defer unmap(data)
	found, err := parseTable(t.path, t.ID(), data[:t.Size()])
	if err != nil {
		return err
	}
	if found.MaxVersion() != t.MaxVersion() || found.KeyCount() != t.KeyCount() {
		return damaged(t.path, "it is not the table that was written")
	}
	return found.verify()
}

// readFromDisk returns mapped memory that begins with a file, which must have exactly size bytes.
func readFromDisk(fsys FS, path string, size int) ([]byte, error) {
	f, err := fsys.OpenToRead(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read
	bypassCache(f)
	// Such a read must be of whole pages, into memory that is aligned like them.
	pages := size/os.Getpagesize() + 1
	data, err := mapMemory(pages * os.Getpagesize())
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && info.Size() != int64(size) {
		err = damaged(path, "the file has been cut short, or has grown")
	}
	if err == nil {
		_, err = io.ReadAtLeast(f, data, size)
	}
	if err != nil {
		unmap(data)
		return nil, err
	}
	return data, nil
}

func (f *folder) tableIDs() (ids []uint64) {
	v := f.latest.acquire()
	defer v.release()
	for _, t := range v.tree.levels.tables() {
		ids = append(ids, t.ID())
	}
	return ids
}

// table returns a table of the latest tree, or nil.
func (f *folder) table(id uint64) *tableFile {
	v := f.latest.acquire()
	defer v.release()
	tables := v.tree.levels.tables()
	if i := slices.IndexFunc(tables, func(t *tableFile) bool { return t.ID() == id }); i >= 0 {
		return tables[i]
	}
	return nil
}

// mendManifest writes the manifest again if it is damaged. Nothing is lost, since the latest tree has all that it said.
func (f *folder) mendManifest() error {
	f.mu.Lock()
	named, err := readManifest(f.fs, f.dir)
	if errors.Is(err, kv.ErrDamaged) || err == nil && len(named) != len(f.tableIDs()) {
		f.unsettled, err = true, nil
	}
	f.mu.Unlock()
	return errors.Join(err, f.settle())
}
