package simdisk

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"syscall"

	"github.com/sluicedb/sluice/internal/kv"
)

const rowsName = "ROWS"

type row = kv.Op

func findRow(rows []row, key []byte) (int, bool) {
	return slices.BinarySearchFunc(rows, key, func(r row, key []byte) int { return bytes.Compare(r.Key, key) })
}

// OpenRows opens the ordered map in a directory. Like badger it syncs that
// directory, and leaves the directory's own name to the caller.
func (d *Disk) OpenRows(name string) (kv.Store, error) {
	dir, err := d.dir(name)
	if err != nil {
		return nil, err
	}
	if dir.entries[rowsName] == nil {
		dir.change(rename{to: rowsName, inode: new(inode)})
		dir.syncDir()
	}
	stored := dir.entries[rowsName]
	return &store{handle: handle{disk: d, inode: stored}, rows: stored.rows}, nil
}

// store keeps its writes in memory until they are synced, as a memtable does.
type store struct {
	handle
	rows []row

	// The last CopyTo made these.
	copied   *inode
	copiedTo string
}

func (s *store) Get(key []byte) ([]byte, error) { return s.getFrom(s.rows, key) }

func (s *store) getFrom(rows []row, key []byte) ([]byte, error) {
	if err := s.call(); err != nil {
		return nil, err
	}
	s.disk.Usage.RowReads++
	if i, found := findRow(rows, key); found {
		return bytes.Clone(rows[i].Value), nil
	}
	return nil, nil
}

func (s *store) Write(ops []kv.Op) error {
	if err := s.call(); err != nil {
		return err
	}
	if s.disk.random.IntN(8) == 0 { // the memtable is full
		if err := s.Sync(); err != nil {
			return err
		}
	}
	rows, size := slices.Clone(s.rows), 0
	for _, op := range ops {
		size += len(op.Key) + len(op.Value)
		s.disk.wrote(op.Key)
		s.disk.wrote(op.Value)
		i, found := findRow(rows, op.Key)
		switch {
		case op.Value != nil && found:
			rows[i].Value = bytes.Clone(op.Value)
		case op.Value != nil:
			rows = slices.Insert(rows, i, row{Key: bytes.Clone(op.Key), Value: bytes.Clone(op.Value)})
		case found:
			rows = slices.Delete(rows, i, i+1)
		}
	}
	if len(ops) > kv.MaxOps || size > kv.MaxBytes {
		return fmt.Errorf("a write of %d rows and %d bytes is past what a store must take", len(ops), size)
	}
	s.rows = rows
	return nil
}

func (s *store) Append(ops []kv.Op) error {
	var last []byte
	if len(s.rows) > 0 {
		last = s.rows[len(s.rows)-1].Key
	}
	if err := kv.CheckOrder(last, ops); err != nil {
		return err
	}
	before := s.rows
	s.rows = slices.Clone(before)
	for _, op := range ops {
		s.disk.wrote(op.Key)
		s.disk.wrote(op.Value)
		if op.Value != nil {
			s.rows = append(s.rows, row{Key: bytes.Clone(op.Key), Value: bytes.Clone(op.Value)})
		}
	}
	err := s.Sync()
	if err != nil {
		s.rows = before
	}
	return err
}

func (s *store) Sync() error {
	dying, err := s.disk.dying(), s.call()
	if err != nil && (!dying || s.disk.random.IntN(2) == 0) {
		return err
	}
	if s.disk.Free == 0 {
		return syscall.ENOSPC
	}
	if err == nil && s.disk.fails() != nil {
		return errIO
	}
	s.inode.rows = s.rows
	return err
}

func (s *store) CopyTo(name string) error {
	if err := s.Sync(); err != nil {
		return err
	}
	dir, err := s.disk.dir(name)
	if err == nil {
		err = s.disk.create(dir, rowsName, &inode{rows: s.rows})
	}
	if err != nil {
		return err
	}
	s.copied, s.copiedTo = dir.entries[rowsName], name
	return s.disk.SyncDir(name)
}

func (s *store) Moved(name string) {
	if name == s.copiedTo {
		s.inode = s.copied
	}
}

func (*store) Compact(context.Context) (worked bool, err error) { return false, nil }

func (*store) Scrub() (checked int64, err error) { return 0, nil }

func (s *store) Iterate() kv.Iterator { return &iterator{store: s, rows: s.rows} }

func (s *store) Size() (size int64) {
	for _, r := range s.rows {
		size += int64(len(r.Key) + len(r.Value))
	}
	return size
}

type iterator struct {
	store      *store
	rows       []row
	next       int
	key, value []byte // reused, so that a caller that keeps them too long is found out
}

func (it *iterator) Get(key []byte) ([]byte, error) { return it.store.getFrom(it.rows, key) }

func (it *iterator) Seek(key []byte) { it.next, _ = findRow(it.rows, key) }

func (it *iterator) Next() (key, value []byte, err error) {
	if err := it.store.call(); err != nil || it.next == len(it.rows) {
		return nil, nil, err
	}
	r := it.rows[it.next]
	it.key, it.value, it.next = append(it.key[:0], r.Key...), append(it.value[:0], r.Value...), it.next+1
	return it.key, it.value, nil
}

func (*iterator) Close() {}

// Rows counts the rows of all ordered maps on the disk.
func (d *Disk) Rows() int { return d.root.countRows() }

func (i *inode) countRows() int {
	n := len(i.rows)
	for _, child := range i.entries {
		n += child.countRows()
	}
	return n
}
