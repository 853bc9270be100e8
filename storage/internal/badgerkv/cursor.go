package badgerkv

import (
	"bytes"
	"math"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// cursor is a y.Iterator over a run. Badger's own cannot tell a bad block from the end of a
// table. This one can, because it knows each table's last key, and it tells its guard.
type cursor struct {
	run   run
	guard *guard
	rest  run             // the table being read, and those after it
	it    *table.Iterator // nil at the end
}

func (c *cursor) Rewind() { c.Seek(appendVersioned(nil, nil, math.MaxUint64)) }

func (c *cursor) Seek(key []byte) {
	rest := c.run.from(y.ParseKey(key))
	if len(rest) > 0 && y.CompareKeys(rest[0].Biggest(), key) < 0 {
		rest = rest[1:]
	}
	c.enterTable(rest, key)
}

// enterTable goes to a key in the first of some tables, which does not end before that key.
func (c *cursor) enterTable(rest run, key []byte) {
	c.rest, c.it = rest, nil
	if len(rest) == 0 {
		return
	}
	c.guard.table = rest[0]
	c.it = rest[0].NewIterator(table.NOCACHE)
	c.it.Seek(key)
	c.expectRow()
}

func (c *cursor) Next() {
	c.guard.table = c.rest[0]
	if bytes.Equal(c.it.Key(), c.rest[0].Biggest()) {
		c.enterTable(c.rest[1:], c.it.Key())
		return
	}
	c.it.Next()
	c.expectRow()
}

func (c *cursor) expectRow() {
	if !c.it.Valid() {
		c.guard.fail(c.rest[0].badBlock())
		c.it = nil
	}
}

func (c *cursor) Valid() bool { return c.it != nil }
func (c *cursor) Key() []byte { return c.it.Key() }

func (c *cursor) Value() y.ValueStruct {
	c.guard.table = c.rest[0]
	return c.it.Value()
}

// Close has nothing to do, since it is the tree that keeps tables mapped.
func (c *cursor) Close() error { return nil }

func cursors(runs []run, g *guard) (sources []y.Iterator) {
	for _, r := range runs {
		sources = append(sources, &cursor{run: r, guard: g})
	}
	return sources
}

// newest is a y.Iterator that gives one version of each key: the highest, up to a limit.
type newest struct {
	y.Iterator
	upTo uint64
	key  []byte
}

// merge reads some sources as one.
func merge(sources []y.Iterator, upTo uint64) *newest {
	if len(sources) == 0 {
		sources = []y.Iterator{&cursor{}}
	}
	return &newest{Iterator: table.NewMergeIterator(sources, false), upTo: upTo}
}

func (n *newest) Rewind() {
	n.Iterator.Rewind()
	n.skip(nil)
}

func (n *newest) Seek(key []byte) {
	n.Iterator.Seek(key)
	n.skip(nil)
}

func (n *newest) Next() {
	n.key = append(n.key[:0], n.Key()...)
	n.Iterator.Next()
	n.skip(n.key)
}

// skip passes the versions that are too new, and the older ones of a key that has been given.
func (n *newest) skip(given []byte) {
	for n.Valid() && (y.ParseTs(n.Key()) > n.upTo || y.SameKey(n.Key(), given)) {
		n.Iterator.Next()
	}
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
		sources = append(sources, v.memtable.NewUniIterator(false))
	}
	i.rows = merge(sources, v.version)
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
