package vfs

import (
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
)

// Memory is an FS that writes no file. The zero value is empty.
type Memory struct {
	mu    sync.Mutex
	files map[string]*memoryFile // nil for a directory
}

func (m *Memory) put(name string, f *memoryFile) {
	if m.files == nil {
		m.files = map[string]*memoryFile{}
	}
	m.files[name] = f
}

// Open implements FS.
func (m *Memory) Open(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files[name] == nil {
		m.put(name, new(memoryFile))
	}
	return m.files[name], nil
}

// List implements FS.
func (m *Memory) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var names []string
	for name := range m.files {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names, nil
}

// Mkdir implements FS.
func (m *Memory) Mkdir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(dir, nil)
	return nil
}

// take removes a tree and returns its files by their names below root.
func (m *Memory) take(root string) map[string]*memoryFile {
	taken := map[string]*memoryFile{}
	for name, f := range m.files {
		if rest, ok := strings.CutPrefix(name, root); ok && (rest == "" || rest[0] == '/') {
			taken[rest] = f
			delete(m.files, name)
		}
	}
	return taken
}

// Rename implements FS.
func (m *Memory) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for rest, f := range m.take(from) {
		m.put(to+rest, f)
	}
	return nil
}

// Link implements FS.
func (m *Memory) Link(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files[from] == nil {
		return &fs.PathError{Op: "link", Path: from, Err: fs.ErrNotExist}
	}
	m.put(to, m.files[from])
	return nil
}

// RemoveAll implements FS.
func (m *Memory) RemoveAll(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.take(name)
	return nil
}

// SyncDir implements FS.
func (*Memory) SyncDir(string) error { return nil }

// Space implements FS. Memory is bounded by those who write to it.
func (*Memory) Space(string) (free, total int64, err error) {
	return math.MaxInt64 / 2, math.MaxInt64 / 2, nil
}

const pageSize = 64 << 10

// memoryFile is kept in pages so that growing it copies little. Only the last
// page may be short.
type memoryFile struct {
	mu    sync.RWMutex
	pages [][]byte
	size  int64
}

func (f *memoryFile) ReadAt(p []byte, off int64) (n int, err error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for n < len(p) {
		at := off + int64(n)
		if at >= f.size {
			return n, io.EOF
		}
		n += copy(p[n:], f.pages[at/pageSize][at%pageSize:])
	}
	return n, nil
}

func (f *memoryFile) WriteAt(p []byte, off int64) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.grow(off + int64(len(p)))
	for n < len(p) {
		at := off + int64(n)
		n += copy(f.pages[at/pageSize][at%pageSize:], p[n:])
	}
	return n, nil
}

func (f *memoryFile) grow(size int64) {
	for f.size < size {
		if f.size == 0 {
			f.pages = [][]byte{nil} // most files of a test's cluster stay tiny
		} else if f.size%pageSize == 0 {
			f.pages = append(f.pages, make([]byte, 0, pageSize))
		}
		last := &f.pages[len(f.pages)-1]
		n := min(size-f.size, int64(pageSize-len(*last)))
		*last = append(*last, make([]byte, n)...)
		f.size += n
	}
}

func (f *memoryFile) Truncate(size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if size < f.size {
		f.pages, f.size = f.pages[:(size+pageSize-1)/pageSize], size
		if rest := size % pageSize; rest > 0 {
			f.pages[len(f.pages)-1] = f.pages[len(f.pages)-1][:rest]
		}
	}
	f.grow(size)
	return nil
}

func (f *memoryFile) Size() (int64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.size, nil
}

func (*memoryFile) Sync() error    { return nil }
func (*memoryFile) InPlace() error { return nil }
func (*memoryFile) Close() error   { return nil }
func (*memoryFile) Moved(string)   {}
