package rows

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

// MaxBatch is the most that Write should be asked to put in one transaction.
// It leaves room for one more part, and for the state.
const MaxBatch = 1 << 20

// ErrClosed reports use of a Store after Close.
var ErrClosed = errors.New("the rows are closed")

// Store is the rows of one database. Write needs a lock of the caller's.
type Store struct {
	// mu is held shared for each call into kv, never for a Reader's whole life,
	// so that a stalled reader cannot hold up the end of an epoch.
	mu      sync.RWMutex
	kv      kv.Store // nil once closed
	readers sync.Map // open *Reader
	sum     uint32
	size    atomic.Int64
}

// Open takes over an ordered store and returns its state, if it has one.
func Open(store kv.Store) (_ *Store, _ *State, err error) {
	s := &Store{kv: store}
	s.size.Store(store.Size())
	value, err := store.Get(stateKey)
	if err == nil && value == nil {
		return s, nil, nil
	}
	var state State
	if err == nil {
		value, err = unseal(stateKey, value)
	}
	if err == nil {
		state, s.sum, err = readState(value)
	}
	if err != nil {
		return nil, nil, errors.Join(err, store.Close())
	}
	return s, &state, nil
}

// Size is the bytes that the rows took on disk after the last Write.
func (s *Store) Size() int64 { return s.size.Load() }

// Write moves about maxBytes from the front of q to disk, together with state,
// in one durable transaction. If it fails, q is as it was.
func (s *Store) Write(q *Queue, maxBytes int, state State) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.kv == nil {
		return ErrClosed
	}
	n, size, sum := q.prefix(maxBytes)
	value := state.append(nil, s.sum+sum)
	value = binary.BigEndian.AppendUint32(value, checksum(stateKey, value))
	if err := s.kv.Write(append(q.ops[:n:n], kv.Op{Key: stateKey, Value: value})); err != nil {
		return err
	}
	s.sum += sum
	q.drop(n, size)
	s.size.Store(s.kv.Size())
	return nil
}

// Record is one stored key. Exactly one of Packed and Large is set, unless it has no rows.
type Record struct {
	ID     crdt.KeyID
	Hash   uint64
	Packed []byte
	Large  *Large
}

// Load reads one key.
func (s *Store) Load(id crdt.KeyID, hash uint64) (Record, error) {
	record, key := Record{ID: id, Hash: hash}, appendHeadKey(nil, id, hash)
	value, err := s.get(key)
	if err != nil || value == nil {
		return record, err
	}
	if h := readHead(value); !h.large {
		record.Packed = h.packed
		return record, nil
	}
	r, err := s.reader(key)
	if err != nil {
		return record, err
	}
	defer r.Close()
	if found, _, err := r.Next(); err != nil {
		return record, err
	} else if record.Large = found.Large; record.Large == nil || !bytes.Equal(r.head, key) {
		return record, errors.New("a key's first row is missing")
	}
	record.Large.Name = bytes.Clone(id.Name)
	return record, nil
}

func (s *Store) get(key []byte) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.kv == nil {
		return nil, ErrClosed
	}
	value, err := s.kv.Get(key)
	if err != nil || value == nil {
		return nil, err
	}
	return unseal(key, value)
}

// Close ends every Reader, and hands the ordered store to release.
func (s *Store) Close(release func(kv.Store) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	store := s.kv
	if s.kv = nil; store == nil {
		return nil
	}
	for r := range s.readers.Range {
		r.(*Reader).it.Close()
	}
	return release(store)
}
