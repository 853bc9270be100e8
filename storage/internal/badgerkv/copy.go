package badgerkv

import (
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
)

// CopyTo links the tables, which never change. Holding the folder's lock keeps a compaction from removing one meanwhile.
func (s *store) CopyTo(dir string) error {
	if err := s.Sync(); err != nil {
		return err
	}
	f := s.folder
	f.mu.Lock()
	defer f.mu.Unlock()
	v := f.latest.acquire()
	defer v.release()
	for _, t := range v.tree.levels.tables() {
		if err := f.fs.Link(t.path, table.NewFilename(t.ID(), dir)); err != nil {
			return readError(t.path, err)
		}
	}
	manifest, err := encodeManifest(&v.tree.levels)
	if err != nil {
		return err
	}
	file, err := f.fs.Open(filepath.Join(dir, badger.ManifestFilename))
	if err != nil {
		return err
	}
	if err := writeAndSync(file, manifest); err != nil {
		return err
	}
	return f.fs.SyncDir(dir)
}

func (s *store) Moved(dir string) {
	f := s.folder
	v := f.latest.acquire()
	defer v.release()
	f.dir = dir
	for _, t := range v.tree.levels.tables() {
		t.path = table.NewFilename(t.ID(), dir)
	}
	for i, path := range f.garbage {
		f.garbage[i] = filepath.Join(dir, filepath.Base(path))
	}
}
