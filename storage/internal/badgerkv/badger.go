// Package badgerkv sets badger up as a kv.Store, and steps around its traps.
// It may import badger and internal/kv.
package badgerkv

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/sluicedb/sluice/internal/kv"
)

type store struct {
	db  *badger.DB
	dir string

	writeMu sync.Mutex
	space   journalSpace
}

// Open opens or makes the store in dir, and checks every table's checksums.
func Open(dir string, log *slog.Logger) (_ kv.Store, err error) {
	defer survive(&err)
	if err := removeEmptyFiles(dir); err != nil {
		return nil, err
	}
	db, err := badger.Open(badger.DefaultOptions(dir).
		WithLogger(logger{log}).
		// Sync covers only the active memtable, so sync each transaction instead.
		WithSyncWrites(true).
		// A block that fails its checksum during a read looks like missing rows,
		// with no error. So tables are checked when they are opened, blocks are
		// left uncompressed, and each row carries a checksum of its own.
		WithChecksumVerificationMode(options.OnTableRead).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		// Rows stay below the threshold, so the value log is never used and never needs collecting.
		WithValueThreshold(1 << 20).
		WithValueLogFileSize(1 << 20).
		WithMemTableSize(16 << 20).
		WithNumMemtables(3).
		WithNumCompactors(2).
		WithBaseLevelSize(64 << 20).
		// A compaction builds many tables at once, each in a buffer of twice its size.
		WithBaseTableSize(2 << 20).
		WithDetectConflicts(false).
		WithMetricsEnabled(false))
	if err != nil {
		return nil, err
	}
	return &store{db: db, dir: dir}, nil
}

// removeEmptyFiles clears what a kill can leave between making a file and
// sizing it, which would fail the next Open.
func removeEmptyFiles(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if ext := filepath.Ext(e.Name()); ext != ".mem" && ext != ".vlog" && e.Name() != "DISCARD" {
			continue
		}
		if info, statErr := e.Info(); statErr == nil && info.Size() == 0 {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

// survive turns the panic that a damaged block can cause into an error.
func survive(err *error) {
	if cause := recover(); cause != nil {
		line, _, _ := strings.Cut(strings.TrimSpace(fmt.Sprint(cause)), "\n")
		*err = fmt.Errorf("unreadable table: %s", line)
	}
}

func (s *store) Get(key []byte) (value []byte, err error) {
	defer survive(&err)
	txn := s.db.NewTransaction(false)
	defer txn.Discard()
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return item.ValueCopy([]byte{})
}

func (s *store) Write(ops []kv.Op) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.space.claim(s.dir, ops); err != nil {
		return err
	}
	return s.db.Update(func(txn *badger.Txn) (err error) {
		for i := 0; i < len(ops) && err == nil; i++ {
			if op := ops[i]; op.Value == nil {
				err = txn.Delete(op.Key)
			} else {
				err = txn.Set(op.Key, op.Value)
			}
		}
		return err
	})
}

// Size counts blocks, since badger's files are sparse, and its own figure is a minute old.
func (s *store) Size() (size int64) {
	entries, _ := os.ReadDir(s.dir)
	for _, e := range entries {
		var st syscall.Stat_t
		if syscall.Stat(filepath.Join(s.dir, e.Name()), &st) == nil {
			size += st.Blocks * 512
		}
	}
	return size
}

func (s *store) Close() error { return s.db.Close() }

// Destroy drops the memtable first: Close would write it out, and the disk may be full.
func (s *store) Destroy() error { return errors.Join(s.db.DropAll(), s.db.Close()) }

type iterator struct {
	txn     *badger.Txn
	it      *badger.Iterator
	seek    []byte
	seeking bool
	value   []byte
}

func (s *store) Iterate() kv.Iterator {
	return &iterator{txn: s.db.NewTransaction(false), seeking: true}
}

func (i *iterator) Seek(key []byte) { i.seek, i.seeking = append(i.seek[:0], key...), true }

func (i *iterator) Next() (key, value []byte, err error) {
	defer survive(&err)
	if i.it == nil {
		i.it = i.txn.NewIterator(badger.IteratorOptions{})
	}
	if i.seeking {
		i.it.Seek(i.seek)
	} else if i.it.Valid() {
		i.it.Next()
	}
	if i.seeking = false; !i.it.Valid() {
		return nil, nil, nil
	}
	item := i.it.Item()
	i.value, err = item.ValueCopy(i.value[:0])
	return item.Key(), i.value, err
}

func (i *iterator) Close() {
	if i.it != nil {
		i.it.Close()
	}
	i.txn.Discard()
}
