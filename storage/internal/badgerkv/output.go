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

// writeSize is about how much of a table is written at a time.
const writeSize = 256 << 10

// output writes rows, which come in order, to new tables. It removes them again unless they are taken.
// After an error, only abandon may be called.
type output struct {
	folder   *folder
	finished run

	// The table being built, if encoder is not nil.
	encoder *encoder
	id      uint64
	file    vfs.File
	bytes   int64
}

func (o *output) path() string { return table.NewFilename(o.id, o.folder.dir) }

func (o *output) add(key []byte, value y.ValueStruct) error {
	if o.encoder == nil {
		if err := o.startTable(); err != nil {
			return err
		}
	}
	o.encoder.add(key, value)
	o.bytes += int64(len(key) + len(value.Value))
	if len(o.encoder.ready()) < writeSize {
		return nil
	}
	return o.writeReady()
}

// startTable makes the file first, so that no work is wasted while files cannot be made.
func (o *output) startTable() (err error) {
	o.id, o.bytes = o.folder.lastID.Add(1), 0
	o.file, err = o.folder.fs.Open(o.path())
	if err != nil {
		return err
	}
	o.encoder = newEncoder()
	return nil
}

// finishTable ends the table being built, if there is one.
func (o *output) finishTable() error {
	if o.encoder == nil {
		return nil
	}
	o.encoder.end()
	if err := o.writeReady(); err != nil {
		return err
	}
	size, rows := o.encoder.taken, len(o.encoder.hashes)
	o.encoder.release()
	o.encoder, o.bytes = nil, 0
	t, err := o.seal(int64(size), rows)
	if err != nil {
		o.folder.discard(o.path())
		return err
	}
	o.finished = append(o.finished, t)
	return nil
}

func (o *output) writeReady() error {
	data := o.encoder.ready()
	free, _, err := o.folder.fs.Space(o.folder.dir)
	if err != nil {
		return err
	}
	if free < int64(len(data))+spareSpace {
		return &fs.PathError{Op: "write", Path: o.path(), Err: syscall.ENOSPC}
	}
	if _, err := o.file.WriteAt(data, int64(o.encoder.taken)); err != nil {
		return err
	}
	o.encoder.dropReady()
	return nil
}

// seal makes a table that has been written durable, and reads it back.
func (o *output) seal(size int64, rows int) (*tableFile, error) {
	if err := errors.Join(syncUpTo(o.file, size), o.file.Close()); err != nil {
		return nil, err
	}
	t, err := o.readBack(rows)
	if errors.Is(err, kv.ErrDamaged) { // but nothing is lost, since the table is not yet in use
		return nil, fmt.Errorf("%s does not read back as it was written", o.path())
	}
	return t, err
}

func (o *output) readBack(rows int) (*tableFile, error) {
	t, err := openTable(o.folder.fs, o.folder.dir, o.id)
	if err != nil {
		return nil, err
	}
	if t.verify() != nil || int(t.KeyCount()) != rows {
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
	if o.encoder != nil {
		o.encoder.release()
		_ = o.file.Close() // nothing needs it
		o.folder.discard(o.path())
	}
	for _, t := range o.take() {
		unmap(t.Data)
		o.folder.discard(t.path)
	}
}
