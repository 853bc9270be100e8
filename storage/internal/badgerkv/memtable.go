package badgerkv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/sluicedb/sluice/internal/kv"
)

// arena holds rows end to end, in the order in which they were written. Each is
//
//	length of the key (2), length of the value (4), meta (1), key with its version, value
//
// A row never changes, so readers need no lock against the writer that adds more.
type arena struct {
	bytes  []byte
	used   int  // only for the writer
	mapped bool // it lies outside Go's heap, where it would be garbage after every flush
	users  atomic.Int32
}

const arenaHeaderSize = 7

// memtableSpace is what op takes in an arena.
func memtableSpace(op kv.Op) int { return arenaHeaderSize + len(op.Key) + versionSize + len(op.Value) }

// newArena returns an arena whose one user is the caller.
func newArena(size int) (*arena, error) {
	data, err := mapMemory(size)
	if err != nil {
		return nil, err
	}
	a := &arena{bytes: data, mapped: true}
	a.users.Store(1)
	return a, nil
}

func (a *arena) release() {
	if a.users.Add(-1) == 0 && a.mapped {
		unmap(a.bytes)
	}
}

func (a *arena) fits(size int) bool { return a.used+size <= len(a.bytes) }

// add returns the place of a new row, which fits.
func (a *arena) add(op kv.Op, version uint64) uint32 {
	place := a.used
	a.used += memtableSpace(op)
	row := binary.LittleEndian.AppendUint16(a.bytes[place:place:a.used], uint16(len(op.Key)+versionSize))
	row = append(binary.LittleEndian.AppendUint32(row, uint32(len(op.Value))), valueOf(op).Meta)
	_ = append(appendVersioned(row, op.Key, version), op.Value...)
	return uint32(place)
}

func (a *arena) key(place uint32) []byte {
	row := a.bytes[place:]
	return row[arenaHeaderSize:][:binary.LittleEndian.Uint16(row)]
}

func (a *arena) value(place uint32) y.ValueStruct {
	row := a.bytes[place:]
	value := row[arenaHeaderSize+int(binary.LittleEndian.Uint16(row)):]
	return y.ValueStruct{Meta: row[arenaHeaderSize-1], Value: value[:binary.LittleEndian.Uint32(row[2:])]}
}

// sizeAt is about what a row takes in a table.
func (a *arena) sizeAt(place uint32) int64 {
	return int64(arenaHeaderSize + len(a.key(place)) + len(a.value(place).Value))
}

// memtable is the rows that are in no table yet, as they were after one Write. It is a sorted list and not
// a skip list, because rows come thousands at a time and nearly in order. They then need no search.
type memtable struct {
	arena  *arena
	places []uint32 // of the newest row of each key, in the order of the keys
	size   int64
}

// with returns a memtable that also has some later rows of the arena. It reorders added.
func (m *memtable) with(added []uint32) *memtable {
	a := m.arena
	slices.SortFunc(added, func(p, q uint32) int {
		if order := y.CompareKeys(a.key(p), a.key(q)); order != 0 {
			return order
		}
		return cmp.Compare(q, p)
	})
	added = slices.CompactFunc(added, func(p, q uint32) bool { return y.SameKey(a.key(p), a.key(q)) })
	old, places := m.places, make([]uint32, 0, len(m.places)+len(added))
	for _, place := range added {
		if len(old) > 0 {
			before, replaced := a.search(old, y.ParseKey(a.key(place)))
			places, old = append(places, old[:before]...), old[before:]
			if replaced {
				old = old[1:]
			}
		}
		places = append(places, place)
	}
	return &memtable{arena: a, places: append(places, old...), size: int64(a.used)}
}

// search finds a key, which has no version, among some places that are in order.
func (a *arena) search(places []uint32, key []byte) (int, bool) {
	return slices.BinarySearchFunc(places, key, func(place uint32, key []byte) int { return bytes.Compare(y.ParseKey(a.key(place)), key) })
}

func (m *memtable) get(key []byte) (value y.ValueStruct, found bool) {
	i, found := m.arena.search(m.places, key)
	if found {
		value = m.arena.value(m.places[i])
	}
	return value, found
}

// cursor returns a cursor at the first row.
func (m *memtable) cursor() *memtableCursor { return &memtableCursor{memtable: m} }

// memtableCursor is a y.Iterator. Its Seek takes no account of the version.
type memtableCursor struct {
	*memtable
	at int
}

func (c *memtableCursor) Rewind()              { c.at = 0 }
func (c *memtableCursor) Seek(key []byte)      { c.at, _ = c.arena.search(c.places, y.ParseKey(key)) }
func (c *memtableCursor) Next()                { c.at++ }
func (c *memtableCursor) Valid() bool          { return c.at < len(c.places) }
func (c *memtableCursor) Key() []byte          { return c.arena.key(c.places[c.at]) }
func (c *memtableCursor) Value() y.ValueStruct { return c.arena.value(c.places[c.at]) }
func (c *memtableCursor) Close() error         { return nil }

func valueOf(op kv.Op) y.ValueStruct {
	if op.Value == nil {
		return y.ValueStruct{Meta: metaDeleted}
	}
	return y.ValueStruct{Value: op.Value}
}
