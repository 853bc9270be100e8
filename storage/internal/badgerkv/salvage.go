package badgerkv

import (
	"errors"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/sluicedb/sluice/internal/kv"
)

// Remains is a kv.Cursor over the rows that can still be read from a damaged store. Where the
// newest version of a row is lost, it gives an older one if there is any, even of a deleted row.
type Remains struct {
	liveRows
	tables []*tableFile
	losses map[string]error // by their text, so that each is there once
}

// Salvage opens what is left in dir, and changes nothing there. It fails for a shortage, but not for damage.
func Salvage(fsys FS, dir string) (_ *Remains, err error) {
	r := &Remains{losses: map[string]error{}}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	names, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	ids, err := r.tablesToRead(fsys, dir, names)
	if err != nil {
		return nil, err
	}
	var sources []y.Iterator
	var flushed uint64
	for _, id := range ids {
		t, err := openTable(fsys, dir, id)
		if err == nil {
			r.tables, flushed = append(r.tables, t), max(flushed, t.MaxVersion())
			sources = append(sources, &lenientCursor{table: t, remains: r})
		} else if !r.noteLoss(err) {
			return nil, err
		}
	}
	for _, path := range journalPaths(dir, names) {
		entries, err := readJournal(fsys, path, flushed)
		if err != nil && !r.noteLoss(err) {
			return nil, err
		}
		memtable, _ := memtableOf(entries)
		sources = append(sources, memtable.cursor())
	}
	r.rows = merge(sources)
	return r, nil
}

// tablesToRead goes by the manifest. Without one it takes every table, and the rows' versions sort them out.
func (r *Remains) tablesToRead(fsys FS, dir string, names []string) (ids []uint64, err error) {
	for _, name := range names {
		if id, ok := tableID(name); ok {
			ids = append(ids, id)
		}
	}
	named, err := readManifest(fsys, dir)
	if err == nil {
		return slices.Collect(maps.Keys(named)), nil
	}
	if r.noteLoss(err) {
		return ids, nil
	}
	return nil, err
}

// noteLoss reports whether err is damage.
func (r *Remains) noteLoss(err error) bool {
	if !errors.Is(err, kv.ErrDamaged) {
		return false
	}
	r.losses[err.Error()] = err
	return true
}

// Losses names each damaged file that has been met so far, and says what is wrong with it.
func (r *Remains) Losses() (losses []error) {
	for _, text := range slices.Sorted(maps.Keys(r.losses)) {
		losses = append(losses, r.losses[text])
	}
	return losses
}

// Next implements kv.Cursor. It never fails.
func (r *Remains) Next() (key, value []byte, err error) {
	key, value = r.next()
	return key, value, nil
}

// Close implements kv.Cursor.
func (r *Remains) Close() {
	for _, t := range r.tables {
		unmap(t.Data)
	}
	r.tables = nil
}

// lenientCursor is a y.Iterator over one table that steps over the blocks that it cannot read.
type lenientCursor struct {
	table   *tableFile
	remains *Remains
	guard   guard
	cursor  cursor
	key     []byte // the current one, or the last that was sought
	value   y.ValueStruct
}

func (c *lenientCursor) Rewind() { c.Seek(c.table.Smallest()) }

func (c *lenientCursor) Seek(key []byte) {
	c.key = append(c.key[:0], key...)
	c.cursor = cursor{run: run{c.table}, guard: &c.guard}
	c.move(func() { c.cursor.Seek(c.key) })
}

func (c *lenientCursor) Next() { c.move(c.cursor.Next) }

// move takes a step, and while that fails, goes to the start of the next block instead.
func (c *lenientCursor) move(step func()) {
	err := c.try(step)
	if err == nil {
		return
	}
	c.remains.noteLoss(err)
	starts := c.table.KeySplits(math.MaxInt, nil)
	next := sort.Search(len(starts), func(i int) bool { return y.CompareKeys([]byte(starts[i]), c.key) > 0 })
	for _, start := range starts[next:] {
		if c.try(func() { c.cursor.Seek([]byte(start)) }) == nil {
			return
		}
	}
	c.cursor = cursor{}
}

func (c *lenientCursor) try(step func()) (err error) {
	c.guard = guard{}
	defer c.guard.leave(enter(), &err)
	step()
	if c.cursor.Valid() {
		stored := c.cursor.Value()
		c.value = y.ValueStruct{Meta: stored.Meta, Value: append(c.value.Value[:0], stored.Value...)}
		c.key = append(c.key[:0], c.cursor.Key()...)
	}
	return nil
}

func (c *lenientCursor) Valid() bool          { return c.cursor.Valid() }
func (c *lenientCursor) Key() []byte          { return c.key }
func (c *lenientCursor) Value() y.ValueStruct { return c.value }
func (c *lenientCursor) Close() error         { return nil }
