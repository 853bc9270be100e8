package badgerkv

import (
	"bytes"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4/y"
)

// lastLevel is as badger's default options have it.
const lastLevel = 6

// run is tables in the order of their keys, of which no two overlap.
type run []*tableFile

func (r run) size() (size int64) {
	for _, t := range r {
		size += t.Size()
	}
	return size
}

// from returns the tables that end at or after a key.
func (r run) from(key []byte) run {
	return r[sort.Search(len(r), func(i int) bool { return bytes.Compare(r[i].last(), key) >= 0 }):]
}

// levels holds the tables. Those of level 0 may overlap, and every other level is a run.
// Each version of a key is newer than those in deeper levels.
type levels [lastLevel + 1]run

// runs splits the levels into runs.
func (l *levels) runs() (runs []run) {
	for i := range l[0] {
		runs = append(runs, l[0][i:i+1])
	}
	for _, level := range l[1:] {
		if len(level) > 0 {
			runs = append(runs, level)
		}
	}
	return runs
}

func (l *levels) tables() []*tableFile { return slices.Concat(l[:]...) }

func (l *levels) maxVersion() (version uint64) {
	for _, t := range l.tables() {
		version = max(version, t.MaxVersion())
	}
	return version
}

func (l *levels) sort() {
	for _, level := range l {
		slices.SortFunc(level, func(a, b *tableFile) int { return y.CompareKeys(a.Smallest(), b.Smallest()) })
	}
}

// change replaces some tables with others.
type change struct {
	removed []*tableFile
	added   levels
	flushed bool // they hold all that the memtable does
}

func (l *levels) with(c change) (next levels) {
	for i, level := range l {
		next[i] = slices.DeleteFunc(slices.Clone(level), func(t *tableFile) bool { return slices.Contains(c.removed, t) })
		next[i] = append(next[i], c.added[i]...)
	}
	next.sort()
	return next
}

// tree is the tables that one manifest names. It never changes, and keeps them mapped while it has users.
type tree struct {
	levels levels
	runs   []run
	size   int64
	users  atomic.Int32
}

func newTree(l levels) *tree {
	t := &tree{levels: l, runs: l.runs()}
	t.users.Store(1)
	for _, file := range l.tables() {
		file.trees.Add(1)
		t.size += file.Size()
	}
	return t
}

func (t *tree) release() {
	if t.users.Add(-1) > 0 {
		return
	}
	for _, file := range t.levels.tables() {
		if file.trees.Add(-1) == 0 {
			unmap(file.Data)
		}
	}
}

// view is the store as it was after one Write.
type view struct {
	tree     *tree
	memtable *memtable // may be nil; it is newer than the tree
	version  uint64
}

func (v view) release() {
	v.tree.release()
	if v.memtable != nil {
		v.memtable.arena.release()
	}
}

func (v view) get(key []byte) (_ []byte, err error) {
	if v.memtable != nil {
		if stored, found := v.memtable.get(key); found {
			return copyOf(stored), nil
		}
	}
	var (
		g      guard
		buffer [usualKeySize]byte
		value  []byte
		found  uint64 // its version
	)
	defer g.leave(enter(), &err)
	target, hash := appendVersioned(buffer[:0], key, v.version), y.Hash(key)
	for i, r := range v.tree.runs {
		if found != 0 && i >= len(v.tree.levels[0]) { // deeper levels hold only older versions
			break
		}
		r = r.from(key)
		if len(r) == 0 || r[0].MaxVersion() <= found || !r[0].spans(key) || !r[0].mayHave(hash) {
			continue
		}
		g.table = r[0]
		stored, err := r[0].find(target)
		if err != nil {
			return nil, err
		}
		if stored.Version > found {
			value, found = copyOf(stored), stored.Version
		}
	}
	return value, nil
}

// latest holds the view that a new reader gets.
type latest struct {
	mu   sync.Mutex
	view view
}

// acquire returns a view that the caller must release.
func (l *latest) acquire() view {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.view.tree.users.Add(1)
	if l.view.memtable != nil {
		l.view.memtable.arena.users.Add(1)
	}
	return l.view
}

func (l *latest) writable() (m *memtable, version uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.view.memtable, l.view.version
}

// publish shows new readers a memtable, which may be nil, and the version of the last Write.
func (l *latest) publish(m *memtable, version uint64) {
	if m != nil {
		m.arena.users.Add(1)
	}
	l.mu.Lock()
	old := l.view.memtable
	l.view.memtable, l.view.version = m, version
	l.mu.Unlock()
	if old != nil {
		old.arena.release()
	}
}

func (l *latest) install(next *tree) {
	l.mu.Lock()
	old := l.view.tree
	l.view.tree = next
	l.mu.Unlock()
	old.release()
}
