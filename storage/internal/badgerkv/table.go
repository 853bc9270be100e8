package badgerkv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"golang.org/x/sys/unix"
)

// Badger ends each key with a version, and the highest version of a key is its row.
const (
	versionSize = 8
	maxKeySize  = 65_000
	// usualKeySize is the room on the stack for a key. A longer one is allocated.
	usualKeySize = 128
)

// The bits of a stored value's Meta that are in use.
const (
	metaDeleted        = 1 << 0
	metaInTransaction  = 1 << 6
	metaEndTransaction = 1 << 7
)

func appendVersioned(dst, key []byte, version uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, key...), math.MaxUint64-version)
}

// tableFile is one table, mapped for as long as a tree holds it.
type tableFile struct {
	*table.Table
	path   string
	trees  atomic.Int32
	mapped []byte // the part of it that is the file itself, and not a copy

	index  *fb.TableIndex
	blocks []blockPlace
	filter y.Filter
	second []byte // see spans

	dead      int64 // see deadBytes
	deadKnown bool
}

func openTable(fsys FS, dir string, id uint64) (*tableFile, error) {
	path := table.NewFilename(id, dir)
	data, copiedFrom, err := mapTable(fsys, path)
	if err != nil {
		return nil, readError(path, err)
	}
	t, err := parseTable(path, id, data)
	if err != nil {
		unmap(data)
		return nil, err
	}
	t.mapped = data[:copiedFrom]
	_ = t.readSecond() // if the block is bad, the lookups that need it say so
	return t, nil
}

// letGo leaves the blocks that have been read to the system's cache, so that they no longer count as this process's memory.
func (t *tableFile) letGo() { _ = unix.Madvise(t.mapped, unix.MADV_DONTNEED) } // it is only advice

// mapTable maps a table's blocks, and copies its index. Badger checks an index only once, and
// one that changed afterwards would send a lookup to the wrong block, or say that a row is not there.
func mapTable(fsys FS, path string) (data []byte, copiedFrom int64, err error) {
	f, err := fsys.OpenToRead(path)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = f.Close() }() // it was only read
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, err
	}
	indexStart, err := findIndex(f, size)
	if err != nil {
		return nil, 0, err
	}
	data, err = mapFile(f, size)
	if err != nil {
		return nil, 0, err
	}
	copiedFrom = indexStart - indexStart%int64(os.Getpagesize())
	if err := detach(f, data, copiedFrom); err != nil {
		unmap(data)
		return nil, 0, err
	}
	return data, copiedFrom, nil
}

// findIndex steps back over the two fields that end a table: its index, and the checksum of that.
// Each is followed by its length.
func findIndex(f *os.File, size int64) (start int64, err error) {
	var length [4]byte
	start = size
	for range 2 {
		start -= int64(len(length))
		if start < 0 {
			break
		}
		if _, err := f.ReadAt(length[:], start); err != nil {
			return 0, err
		}
		start -= int64(binary.BigEndian.Uint32(length[:]))
	}
	if start <= 0 {
		return 0, damaged(f.Name(), "it does not end with an index, and may have been cut short")
	}
	return start, nil
}

// parseTable checks a table's index and its last block.
func parseTable(path string, id uint64, data []byte) (_ *tableFile, err error) {
	t := &tableFile{path: path}
	g := guard{table: t}
	defer g.leave(enter(), &err)
	t.Table, err = table.OpenInMemoryTable(data, id, &table.Options{ChkMode: options.OnBlockRead, Compression: options.None})
	if err != nil {
		return nil, damaged(path, "its index or its last block fails its checksum")
	}
	t.readIndex()
	return t, nil
}

// verify checks every block.
func (t *tableFile) verify() (err error) {
	g := guard{table: t}
	defer g.leave(enter(), &err)
	for i := range t.blocks {
		if _, err := t.block(i); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableFile) badBlock() error { return damaged(t.path, "a block fails its checksum") }

// first and last are the keys at the table's ends, without their versions.
func (t *tableFile) first() []byte { return y.ParseKey(t.Smallest()) }
func (t *tableFile) last() []byte  { return y.ParseKey(t.Biggest()) }

// spans says whether a key lies between the table's ends, and not between its first two keys. That gap is most of
// the keys as a rule, in a table of level 0. Its first row is the state, and the others are from one stretch of a checkpoint.
func (t *tableFile) spans(key []byte) bool {
	fromFirst := bytes.Compare(key, t.first())
	return fromFirst == 0 || fromFirst > 0 && bytes.Compare(key, t.second) >= 0 && bytes.Compare(key, t.last()) <= 0
}

func (t *tableFile) readSecond() (err error) {
	g := guard{table: t}
	defer g.leave(enter(), &err)
	c := cursor{run: run{t}, guard: &g}
	c.Rewind()
	if c.Valid() {
		c.Next()
	}
	if c.Valid() {
		t.second = y.ParseKey(c.Key())
	}
	return nil
}

// guard turns what goes wrong in reading tables into an error that names the file. The reader
// panics at some bad blocks, and a mapped page that the disk cannot supply is a SIGBUS.
// Every use of a table's blocks, and of a value that lies in one, comes after
//
//	defer g.leave(enter(), &err)
type guard struct {
	table *tableFile // the one that was touched last
	err   error      // the first failure, after which no result can be trusted
}

func enter() (panicOnFault bool) { return debug.SetPanicOnFault(true) }

func (g *guard) leave(panicOnFault bool, err *error) {
	debug.SetPanicOnFault(panicOnFault)
	cause := recover()
	_, fault := cause.(interface{ Addr() uintptr })
	switch {
	case cause == nil:
	case g.table == nil:
		panic(cause) // no table has been touched, so this is a bug
	case fault:
		g.fail(damaged(g.table.path, "the file has been cut short, or the disk cannot read it"))
	default:
		g.fail(g.table.badBlock())
	}
	if g.err != nil {
		*err = g.err
	}
}

func (g *guard) fail(err error) {
	if g.err == nil {
		g.err = err
	}
}

// tableID returns the number in the name of a table's file.
func tableID(name string) (id uint64, ok bool) {
	_, err := fmt.Sscanf(name, "%d.sst", &id)
	return id, err == nil && name == table.IDToFilename(id)
}
