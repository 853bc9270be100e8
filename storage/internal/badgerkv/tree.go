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
	added   run
	level   int  // of the added tables
	flushed bool // they hold all that the memtable does
}

func (l *levels) with(c change) (next levels) {
	for i, level := range l {
		next[i] = slices.DeleteFunc(slices.Clone(level), func(t *tableFile) bool { return slices.Contains(c.removed, t) })
	}
	next[c.level] = append(next[c.level], c.added...)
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
	memtable *memtable // may be nil; it is newer than the tree, and may gain later versions
	version  uint64
}

func (v view) release() { v.tree.release() }

func (v view) get(key []byte) (value []byte, err error) {
	target := appendVersioned(make([]byte, 0, len(key)+versionSize), key, v.version)
	if v.memtable != nil {
		if stored := v.memtable.Get(target); stored.Version != 0 {
			return copyOf(stored), nil
		}
	}
	var g guard
	defer g.leave(enter(), &err)
	hash, found := y.Hash(key), uint64(0)
	for _, r := range v.tree.runs {
		r = r.from(key)
		if len(r) == 0 || r[0].MaxVersion() <= found || !r[0].overlaps(key, key) || r[0].DoesNotHave(hash) {
			continue
		}
		c := cursor{run: r[:1], guard: &g}
		c.Seek(target)
		if g.err != nil {
			return nil, g.err
		}
		if c.Valid() && y.SameKey(c.Key(), target) && y.ParseTs(c.Key()) > found {
			value, found = copyOf(c.Value()), y.ParseTs(c.Key())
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
	return l.view
}

func (l *latest) writable() (m *memtable, version uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.view.memtable, l.view.version
}

// publish shows new readers the rows of a memtable up to a version.
func (l *latest) publish(m *memtable, version uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.view.memtable, l.view.version = m, version
}

func (l *latest) install(next *tree) {
	l.mu.Lock()
	old := l.view.tree
	l.view.tree = next
	l.mu.Unlock()
	old.release()
}
