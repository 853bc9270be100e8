package badgerkv

import (
	"math"

	"github.com/dgraph-io/badger/v4/y"
)

// cursor is a y.Iterator over a run. Badger's own cannot tell a bad block from the end of a table. This one tells its guard.
type cursor struct {
	run   run
	guard *guard

	rest   run // the table being read, and those after it; empty at the end
	number int // of the block
	block  block
	row    int
	key    []byte // a copy
	value  []byte // as it is encoded in the table
}

func (c *cursor) Rewind() { c.Seek(appendVersioned(nil, nil, math.MaxUint64)) }

func (c *cursor) Seek(key []byte) {
	rest := c.run.from(y.ParseKey(key))
	if len(rest) > 0 && y.CompareKeys(rest[0].Biggest(), key) < 0 {
		rest = rest[1:]
	}
	c.rest = rest
	if len(rest) > 0 && c.enterBlock(rest[0].blockFor(key)) {
		c.moveTo(c.block.search(key))
	}
}

// enterBlock reads a block of the current table, and reports whether it could.
func (c *cursor) enterBlock(number int) bool {
	c.guard.table = c.rest[0]
	b, err := c.rest[0].block(number)
	if err != nil {
		c.guard.fail(err)
		c.rest = nil
	}
	c.number, c.block = number, b
	return err == nil
}

// moveTo goes to a row of the current block, or from the end of that to the next block.
func (c *cursor) moveTo(row int) {
	if row == c.block.count() {
		next := c.number + 1
		if next == len(c.rest[0].blocks) {
			c.rest, next = c.rest[1:], 0
		}
		if len(c.rest) == 0 || !c.enterBlock(next) {
			return
		}
		row = 0
	}
	shared, rest, value := c.block.row(row)
	c.row, c.key, c.value = row, append(append(c.key[:0], shared...), rest...), value
}

func (c *cursor) Next() {
	c.guard.table = c.rest[0]
	c.moveTo(c.row + 1)
}

func (c *cursor) Valid() bool { return len(c.rest) > 0 }
func (c *cursor) Key() []byte { return c.key }

func (c *cursor) Value() (value y.ValueStruct) {
	c.guard.table = c.rest[0]
	value.Decode(c.value)
	return value
}

// Close has nothing to do, since it is the tree that keeps tables mapped.
func (c *cursor) Close() error { return nil }

func cursors(runs []run, g *guard) (sources []y.Iterator) {
	for _, r := range runs {
		sources = append(sources, &cursor{run: r, guard: g})
	}
	return sources
}

// liveRows is the part of a kv.Iterator that leaves out deleted rows and versions.
type liveRows struct {
	rows   *newest
	seek   []byte
	placed bool // rows has been moved to seek
	value  []byte
}

func (l *liveRows) Seek(key []byte) { l.seek, l.placed = append(l.seek[:0], key...), false }

func (l *liveRows) next() (key, value []byte) {
	if !l.placed {
		l.rows.Seek(appendVersioned(nil, l.seek, math.MaxUint64))
		l.placed = true
	} else if l.rows.Valid() {
		l.rows.Next()
	}
	for ; l.rows.Valid(); l.rows.Next() {
		if stored := l.rows.Value(); stored.Meta&metaDeleted == 0 {
			l.value = append(l.value[:0], stored.Value...)
			return y.ParseKey(l.rows.Key()), l.value
		}
	}
	return nil, nil
}

// iterator is the kv.Iterator of a view. After a failure it gives that error for good.
type iterator struct {
	liveRows
	view  view
	guard guard
}

func newIterator(v view) *iterator {
	i := &iterator{view: v}
	sources := cursors(v.tree.runs, &i.guard)
	if v.memtable != nil {
		sources = append(sources, v.memtable.cursor())
	}
	i.rows = merge(sources)
	return i
}

func (i *iterator) Next() (key, value []byte, err error) {
	defer i.guard.leave(enter(), &err)
	if i.guard.err == nil {
		key, value = i.next()
	}
	if i.guard.err != nil {
		return nil, nil, i.guard.err
	}
	return key, value, nil
}

func (i *iterator) Get(key []byte) ([]byte, error) { return i.view.get(key) }

func (i *iterator) Close() { i.view.release() }
