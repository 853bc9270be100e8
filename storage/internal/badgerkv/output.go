package badgerkv

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/internal/vfs"
)

// spareSpace is left free by every table, for the manifest and for the caller's log.
const spareSpace = 512 << 10

// output writes rows, which come in order, to new tables. It removes them again unless they are taken.
type output struct {
	folder   *folder
	finished run

	// The table being built, if builder is not nil.
	builder *table.Builder
	id      uint64
	file    vfs.File
	rows    uint32
	bytes   int64
}

func (o *output) path() string { return table.NewFilename(o.id, o.folder.dir) }

func (o *output) add(key []byte, value y.ValueStruct) error {
	if o.builder == nil {
		if err := o.startTable(); err != nil {
			return err
		}
	}
	if value.Meta&metaDeleted != 0 {
		o.builder.AddStaleKey(key, value, 0) // which the table counts, so that we know when to compact it away
	} else {
		o.builder.Add(key, value, 0)
	}
	o.rows++
	o.bytes += int64(len(key) + len(value.Value))
	return nil
}

// startTable makes the file first, so that no work is wasted while files cannot be made.
func (o *output) startTable() (err error) {
	o.id, o.rows, o.bytes = o.folder.lastID.Add(1), 0, 0
	o.file, err = o.folder.fs.Open(o.path())
	if err != nil {
		return err
	}
	o.builder = table.NewTableBuilder(*tableOptions())
	return nil
}

// finishTable ends the table being built, if there is one.
func (o *output) finishTable() error {
	if o.builder == nil {
		return nil
	}
	data := o.builder.Finish()
	o.builder.Close()
	o.builder, o.bytes = nil, 0
	t, err := o.store(data)
	if err != nil {
		o.folder.discard(o.path())
		return err
	}
	o.finished = append(o.finished, t)
	return nil
}

func (o *output) store(data []byte) (*tableFile, error) {
	free, _, err := o.folder.fs.Space(o.folder.dir)
	if err == nil && free < int64(len(data))+spareSpace {
		err = &fs.PathError{Op: "write", Path: o.path(), Err: syscall.ENOSPC}
	}
	if err != nil {
		return nil, errors.Join(err, o.file.Close())
	}
	if err := writeAndSync(o.file, data); err != nil {
		return nil, err
	}
	t, err := o.readBack()
	if errors.Is(err, kv.ErrDamaged) { // but nothing is lost, since the table is not yet in use
		return nil, fmt.Errorf("%s does not read back as it was written", o.path())
	}
	return t, err
}

func (o *output) readBack() (*tableFile, error) {
	t, err := openTable(o.folder.fs, o.folder.dir, o.id)
	if err != nil {
		return nil, err
	}
	if t.verify() != nil || t.KeyCount() != o.rows {
		unmap(t.Data)
		return nil, kv.ErrDamaged
	}
	t.letGo()
	return t, nil
}

// take hands over the finished tables.
func (o *output) take() run {
	finished := o.finished
	o.finished = nil
	return finished
}

func (o *output) abandon() {
	if o.builder != nil {
		o.builder.Close()
		_ = o.file.Close() // it is empty
		o.folder.discard(o.path())
	}
	for _, t := range o.take() {
		unmap(t.Data)
		o.folder.discard(t.path)
	}
}
