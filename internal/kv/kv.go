// Package kv is what storage asks of an ordered store on disk. Badger provides
// it, and a simulator may provide another. It imports the standard library only.
package kv

// The most that one Write must be able to take.
const (
	MaxOps   = 12_000
	MaxBytes = 3 << 19 // of keys and values together
)

// Op sets a row, or deletes it if Value is nil.
type Op struct{ Key, Value []byte }

// Store is safe for concurrent use, except that nothing may run beside Close
// or Destroy, and their caller closes every Iterator first.
type Store interface {
	// Get returns a copy of a row's value, or nil.
	Get(key []byte) ([]byte, error)
	// Write applies ops in order, all or none. They are durable when it returns.
	Write(ops []Op) error
	// Iterate opens a view that later writes do not change.
	Iterate() Iterator
	// Size is the bytes that the store takes on disk.
	Size() int64
	Close() error
	// Destroy closes the store without writing more. Its files are then garbage.
	Destroy() error
}

// Iterator reads rows in key order.
type Iterator interface {
	// Seek makes the first row at or after key the next one.
	Seek(key []byte)
	// Next returns a row, valid until the next call, or a nil key at the end.
	Next() (key, value []byte, err error)
	Close()
}
