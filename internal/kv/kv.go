// Package kv is what storage asks of an ordered store on disk. Badger provides
// it, and a simulator may provide another. It imports the standard library only.
package kv

import (
	"bytes"
	"context"
	"errors"
)

// ErrDamaged is wrapped by every error that means that stored rows cannot be read back. Any
// other failure has lost nothing and changed nothing, and the call can be made again.
var ErrDamaged = errors.New("damaged")

// ErrOutOfOrder refuses an Append.
var ErrOutOfOrder = errors.New("the rows to append are out of order")

// The most that one Write must be able to take.
const (
	MaxOps   = 12_000
	MaxBytes = 3 << 19 // of keys and values together
)

// Op sets a row, or deletes it if Value is nil.
type Op struct{ Key, Value []byte }

// Store is safe for concurrent use, except that nothing may run beside Close,
// whose caller closes every Iterator first.
type Store interface {
	// Get returns a copy of a row's value, or nil.
	Get(key []byte) ([]byte, error)
	// Write applies ops in order, all or none. A crash or Close may undo the last
	// Writes, back to the last Sync, but none without all that came after it.
	Write(ops []Op) error
	// Append is Write and then Sync for rows that are in order, and come after every row that the store
	// has had. It refuses others with ErrOutOfOrder. It takes any number, and leaves nothing to compact.
	Append(ops []Op) error
	// Sync makes every Write so far durable.
	Sync() error
	// Compact does one bounded piece of the work that keeps reads fast and gives
	// space back, and reports whether there was any. Write does it if nobody else has.
	Compact(ctx context.Context) (worked bool, err error)
	// Scrub checks the next part of what is on disk, and returns its size. It
	// returns zero once it has been through everything, and then starts again.
	Scrub() (checked int64, err error)
	// CopyTo is Sync, and then makes a durable store of the same rows in an empty directory. The two share their
	// space until they are changed. No Write may run beside it.
	CopyTo(dir string) error
	// Moved says that the store's directory has been renamed, or has the store go on in the copy that
	// CopyTo has just made. Nothing may run beside it.
	Moved(dir string)
	// Iterate opens a view that later writes do not change.
	Iterate() Iterator
	// Size is the bytes that the store takes on disk, or will take after Sync.
	Size() int64
	// Close writes nothing.
	Close() error
}

// Iterator is a view of a Store.
type Iterator interface {
	Cursor
	// Get is Store.Get, and does not move the Cursor.
	Get(key []byte) ([]byte, error)
}

// Cursor reads rows in key order.
type Cursor interface {
	// Seek makes the first row at or after key the next one.
	Seek(key []byte)
	// Next returns a row, valid until the next call, or a nil key at the end.
	Next() (key, value []byte, err error)
	Close()
}

// CheckOrder fails with ErrOutOfOrder unless the keys of ops rise, from after last on.
func CheckOrder(last []byte, ops []Op) error {
	for _, op := range ops {
		if bytes.Compare(last, op.Key) >= 0 {
			return ErrOutOfOrder
		}
		last = op.Key
	}
	return nil
}
