package badgerkv

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/y"
)

// folder moves the directory from one set of tables to the next, so that a crash at any point leaves one of them whole.
type folder struct {
	fs     FS
	dir    string
	latest *latest
	lastID atomic.Uint64

	mu sync.Mutex
	// unsettled means that the durable manifest may not be that of the latest tree: there is none yet, or
	// a commit failed at a point where it may have taken effect. Until that is mended, no garbage is removed.
	unsettled bool
	garbage   []string // files that the latest tree does not need
	journals  []string // files that become garbage with the next flush
}

func openFolder(fsys FS, dir string) (*folder, error) {
	names, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{fs: fsys, dir: dir}
	var named map[uint64]badger.TableManifest
	// The first manifest is durable before the first table is made, so tables without one are damage.
	if slices.ContainsFunc(names, func(name string) bool { return name == badger.ManifestFilename || filepath.Ext(name) == ".sst" }) {
		named, err = f.readDurableManifest()
		if err != nil {
			return nil, err
		}
	} else {
		f.unsettled = true
	}
	for _, name := range names {
		id, isTable := tableID(name)
		if _, needed := named[id]; isTable && !needed {
			f.garbage = append(f.garbage, filepath.Join(dir, name))
		}
		if isTable {
			f.lastID.Store(max(f.lastID.Load(), id))
		}
	}
	f.journals = journalPaths(dir, names)
	opened, err := f.openTables(named)
	if err != nil {
		return nil, err
	}
	f.latest = &latest{view: view{tree: opened, version: opened.levels.maxVersion()}}
	return f, nil
}

// readDurableManifest syncs what it reads. The last process may have been killed before it
// could, and the caller will delete its log on the strength of these rows.
func (f *folder) readDurableManifest() (map[uint64]badger.TableManifest, error) {
	named, err := readManifest(f.fs, f.dir)
	if err != nil {
		return nil, err
	}
	file, err := f.fs.OpenToRead(filepath.Join(f.dir, badger.ManifestFilename))
	if err != nil {
		return nil, err
	}
	return named, errors.Join(file.Sync(), file.Close(), f.fs.SyncDir(f.dir))
}

func (f *folder) openTables(named map[uint64]badger.TableManifest) (*tree, error) {
	var l levels
	for id, entry := range named {
		t, err := openTable(f.fs, f.dir, id)
		if err != nil {
			newTree(l).release()
			return nil, err
		}
		l[entry.Level] = append(l[entry.Level], t)
	}
	l.sort()
	opened := newTree(l)
	for _, r := range opened.runs {
		for i := 1; i < len(r); i++ {
			if y.CompareKeys(r[i-1].Biggest(), r[i].Smallest()) >= 0 {
				opened.release()
				return nil, damaged(r[i].path, fmt.Sprintf("it overlaps %s, so one of them is not the table that was written", r[i-1].path))
			}
		}
	}
	return opened, nil
}

// commit makes a change durable, and then shows it to readers. It takes over the added tables, also if it fails.
func (f *folder) commit(c change) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	v := f.latest.acquire()
	defer v.release()
	next := newTree(v.tree.levels.with(c))
	err := f.writeManifest(&next.levels)
	unneeded := c.removed
	if err != nil {
		unneeded = c.added.tables()
		next.release()
	} else {
		f.latest.install(next)
	}
	for _, t := range unneeded {
		f.garbage = append(f.garbage, t.path)
	}
	if err == nil && c.flushed {
		f.garbage, f.journals = append(f.garbage, f.journals...), nil
	}
	_ = f.removeGarbage() // tidy tries again, and reports it
	return err
}

// writeManifest replaces the whole manifest. Appending would be less to write, but a failed append leaves a file in an unknown state.
func (f *folder) writeManifest(l *levels) error {
	data, err := encodeManifest(l)
	if err != nil {
		return err
	}
	draft := filepath.Join(f.dir, draftName)
	file, err := f.fs.Open(draft)
	if err != nil {
		return err
	}
	if err := writeAndSync(file, data); err != nil {
		return err
	}
	if err := f.fs.SyncDir(f.dir); err != nil { // the names of new tables must be durable before the manifest is
		return err
	}
	f.unsettled = true
	if err := f.fs.Rename(draft, filepath.Join(f.dir, badger.ManifestFilename)); err != nil {
		return err
	}
	if err := f.fs.SyncDir(f.dir); err != nil {
		return err
	}
	f.unsettled = false
	return nil
}

// settle sees that the durable manifest is that of the latest tree. It comes before any table is made.
func (f *folder) settle() error {
	f.mu.Lock()
	unsettled := f.unsettled
	f.mu.Unlock()
	if !unsettled {
		return nil
	}
	return f.commit(change{})
}

// tidy finishes what earlier failures have left undone.
func (f *folder) tidy() error {
	if err := f.settle(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.removeGarbage()
}

// removeGarbage is called with mu held. Readers that still have a table mapped can go on reading it.
func (f *folder) removeGarbage() (err error) {
	if f.unsettled {
		return nil
	}
	f.garbage = slices.DeleteFunc(f.garbage, func(path string) bool {
		removeErr := f.fs.RemoveAll(path)
		if removeErr != nil {
			err = removeErr
		}
		return removeErr == nil
	})
	return err
}

// discard removes a file that no manifest has ever named.
func (f *folder) discard(path string) {
	if f.fs.RemoveAll(path) == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.garbage = append(f.garbage, path)
}
