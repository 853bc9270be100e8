// Package badgerkv is a kv.Store made of badger's tables and manifest.
// It may import badger, internal/kv and internal/vfs.
//
// Its directory is always one that badger.Open accepts. It does not run a badger.DB,
// though, because that cannot be kept from giving wrong answers. A DB takes a block
// that it cannot read for a missing row or for the end of a table, and it commits a
// compaction of which a part failed. It flushes and compacts through mapped files on
// goroutines of its own, where a full disk or a truncated table kills the process.
// Checking its work afterwards does not help either: it truncates a table before it
// unlinks it, so not even a hard link keeps the last good one.
//
// So this package decides when to flush and compact, on its caller's goroutine, and
// holds to three rules:
//
//  1. A table is written, synced and read back before the manifest names it.
//  2. A table is removed only after a manifest without it is durable.
//  3. A block is checked whenever it is read, and a failure is an error that names the file.
//
// A failed operation therefore changes nothing, and can be tried again.
package badgerkv

import (
	"errors"
	"fmt"
	"sync"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/sluicedb/sluice/internal/kv"
)

// Sizes shape the tree of tables. Tests make them small, so that few rows reach every level.
type Sizes struct {
	Memtable  int64 // is flushed before it outgrows this
	Table     int64 // the least at which a compaction starts another table
	BaseLevel int64 // the level that takes in level 0 is kept to about this
}

// DefaultSizes suit a node.
var DefaultSizes = Sizes{Memtable: 8 << 20, Table: 4 << 20, BaseLevel: 64 << 20}

// Locks are taken in this order: writeMu, compactMu, folder.mu, latest.mu.
type store struct {
	sizes  Sizes
	folder *folder
	latest *latest
	scrub  scrub

	writeMu   sync.Mutex
	added     []uint32 // a buffer of Write
	compactMu sync.Mutex
}

// Open opens the store in dir, which may be empty. It writes nothing, so it needs no free space.
func Open(fsys FS, dir string, sizes Sizes) (kv.Store, error) {
	f, err := openFolder(fsys, dir)
	if err != nil {
		return nil, err
	}
	s := &store{sizes: sizes, folder: f, latest: f.latest, scrub: scrub{folder: f}}
	if err := s.replayJournals(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *store) Get(key []byte) ([]byte, error) {
	v := s.latest.acquire()
	defer v.release()
	return v.get(key)
}

func (s *store) Iterate() kv.Iterator { return newIterator(s.latest.acquire()) }

// Write keeps no journal. Until Sync, the caller's log is what makes the rows durable.
func (s *store) Write(ops []kv.Op) error {
	var size int
	for _, op := range ops {
		if err := checkKey(op.Key); err != nil {
			return err
		}
		size += memtableSpace(op)
	}
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	m, err := s.roomFor(size)
	if err != nil {
		return err
	}
	defer m.arena.release()
	_, version := s.latest.writable()
	s.added = s.added[:0]
	for _, op := range ops {
		s.added = append(s.added, m.arena.add(op, version+1))
	}
	s.latest.publish(m.with(s.added), version+1)
	return nil
}

// roomFor returns a memtable whose arena can take size bytes more. The caller holds writeMu, and releases the arena.
func (s *store) roomFor(size int) (*memtable, error) {
	if m, _ := s.latest.writable(); m != nil {
		a := m.arena
		a.users.Add(1)
		if a.fits(size) {
			return m, nil
		}
		if err := s.flush(); err != nil {
			a.release()
			return nil, err
		}
		if a.users.Load() == 1 && a.mapped && size <= len(a.bytes) { // no reader has it, and none can get it any more
			a.used = 0
			return &memtable{arena: a}, nil
		}
		a.release()
	}
	a, err := newArena(max(size, int(s.sizes.Memtable)))
	return &memtable{arena: a}, err
}

func checkKey(key []byte) error {
	if len(key) == 0 || len(key) > maxKeySize {
		return fmt.Errorf("a row's key must have 1 to %d bytes, not %d", maxKeySize, len(key))
	}
	return nil
}

// copyOf returns a stored value as kv gives it: nil for a deleted row, and never nil for another.
func copyOf(value y.ValueStruct) []byte {
	if value.Meta&metaDeleted != 0 {
		return nil
	}
	return append([]byte{}, value.Value...)
}

func (s *store) Sync() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.flush()
}

func (s *store) Scrub() (checked int64, err error) { return s.scrub.step() }

func (s *store) Size() int64 {
	v := s.latest.acquire()
	defer v.release()
	if v.memtable == nil {
		return v.tree.size
	}
	return v.tree.size + v.memtable.size
}

func (s *store) Close() error {
	s.latest.publish(nil, 0)
	s.latest.install(newTree(levels{}))
	return nil
}
