package rows

import (
	"bytes"
	"cmp"
	"context"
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
	// mu is held shared for each call into kv, never for a View's whole life,
	// so that a stalled reader cannot hold up the end of an epoch.
	mu    sync.RWMutex
	kv    kv.Store // nil once closed
	views sync.Map // open *View
	sum   uint32
	size  atomic.Int64

	open    context.Context // ends when Close is called, so that it waits for no compaction
	closing context.CancelFunc
}

// Open takes over an ordered store and returns its state, if it has one.
func Open(store kv.Store) (_ *Store, _ *State, err error) {
	s := &Store{kv: store}
	s.open, s.closing = context.WithCancel(context.Background())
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
		return nil, nil, errors.Join(err, s.Close())
	}
	return s, &state, nil
}

// Size is the bytes that the rows take on disk.
func (s *Store) Size() int64 { return s.size.Load() }

// Write stores about maxBytes from the front of q, together with state, in one
// transaction, which is durable after Sync. If it fails, q is as it was.
func (s *Store) Write(q *Queue, maxBytes int, state State) error {
	ops, size, sum := q.prefix(maxBytes)
	value := state.encode(s.sum + sum)
	value = binary.BigEndian.AppendUint32(value, checksum(stateKey, value))
	q.batch = append(append(q.batch[:0], kv.Op{Key: stateKey, Value: value}), ops...) // its row comes before all others
	if err := s.use(func(store kv.Store) error { return store.Write(q.batch) }); err != nil {
		return err
	}
	s.sum += sum
	q.drop(len(ops), size)
	return nil
}

// Append durably stores and empties q, whose keys are in the order of Compare and come after all that are stored.
// It stores no state, so the rows cannot be opened again until a Write has followed. If it fails, q is as it was.
func (s *Store) Append(q *Queue) error {
	if err := s.use(func(store kv.Store) error { return store.Append(q.ops) }); err != nil {
		return err
	}
	for _, note := range q.notes {
		s.sum += note.sum
	}
	q.drop(len(q.ops), q.bytes)
	return nil
}

// Compare orders keys as their rows are, if their names are no longer than MaxName.
func Compare(a, b *Record) int {
	switch {
	case a.ID.Space != b.ID.Space:
		return cmp.Compare(a.ID.Space, b.ID.Space)
	case a.Hash != b.Hash:
		return cmp.Compare(a.Hash, b.Hash)
	}
	return cmp.Or(cmp.Compare(len(a.ID.Name), len(b.ID.Name)), bytes.Compare(a.ID.Name, b.ID.Name))
}

// Record is one stored key. Exactly one of Packed and Large is set, unless it has no rows.
type Record struct {
	ID     crdt.KeyID
	Hash   uint64
	Packed []byte
	Large  *Large
}

// loadedAtOnce is how much of a paged key comes with it, so that a key of middling size is read in one go.
const loadedAtOnce = 64 << 10

// Load reads one key, whose rows nobody changes meanwhile. The caller gives a paged key a new Pager.
func (s *Store) Load(id crdt.KeyID, hash uint64) (record Record, err error) {
	record = Record{ID: id, Hash: hash}
	key := appendHeadKey(make([]byte, 0, headFixed+min(len(id.Name), MaxName)), id, hash)
	value, err := s.get(key)
	if err != nil || value == nil {
		return record, err
	}
	switch h := readHead(value); {
	case h.paged:
		record.Large, err = s.loadPaged(key, h.body)
	case h.large:
		record.Large, err = s.loadEntries(key)
	default:
		record.Packed = h.body
	}
	if err == nil && record.Large != nil {
		record.Large.Name = bytes.Clone(id.Name)
	}
	return record, err
}

func (s *Store) loadPaged(head, root []byte) (_ *Large, err error) {
	defer Catch(&err)
	k, err := crdt.DecodeRoot(root, &pager{get: s.get, head: head})
	if err != nil {
		return nil, err
	}
	if k.LongestCell() < 16*loadedAtOnce { // a huge value may not be wanted at all
		k.Fetch(loadedAtOnce)
	}
	return &Large{Key: k, HasRows: true, Paged: true}, nil
}

func (s *Store) loadEntries(head []byte) (*Large, error) {
	r, err := s.reader(head)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	found, _, err := r.Next()
	if err == nil && (found.Large == nil || !bytes.Equal(r.head, head)) {
		err = errNoHead
	}
	return found.Large, err
}

func (s *Store) get(key []byte) ([]byte, error) {
	return s.read(func(store kv.Store) ([]byte, error) { return store.Get(key) }, key)
}

// read keeps the ordered store open while get fetches a row, and checks that.
func (s *Store) read(get func(kv.Store) ([]byte, error), key []byte) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.kv == nil {
		return nil, ErrClosed
	}
	value, err := get(s.kv)
	if err != nil || value == nil {
		return nil, err
	}
	return unseal(key, value)
}

// Sync makes every Write so far durable.
func (s *Store) Sync() error { return s.use(kv.Store.Sync) }

// Compact is kv.Store.Compact.
func (s *Store) Compact() (worked bool, err error) {
	err = s.use(func(store kv.Store) (err error) {
		worked, err = store.Compact(s.open)
		return err
	})
	return worked, err
}

// CopyTo is kv.Store.CopyTo.
func (s *Store) CopyTo(dir string) error {
	return s.use(func(store kv.Store) error { return store.CopyTo(dir) })
}

// Moved is kv.Store.Moved.
func (s *Store) Moved(dir string) { s.kv.Moved(dir) }

// Scrub is kv.Store.Scrub.
func (s *Store) Scrub() (checked int64, err error) {
	err = s.use(func(store kv.Store) (err error) {
		checked, err = store.Scrub()
		return err
	})
	return checked, err
}

// use keeps the ordered store open for one call that may change its size.
func (s *Store) use(call func(kv.Store) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.kv == nil {
		return ErrClosed
	}
	err := call(s.kv)
	s.size.Store(s.kv.Size())
	return err
}

// Close ends every View, and closes the ordered store.
func (s *Store) Close() error {
	s.closing()
	s.mu.Lock()
	defer s.mu.Unlock()
	store := s.kv
	s.kv = nil
	if store == nil {
		return nil
	}
	for v := range s.views.Range {
		v.(*View).it.Close()
	}
	return store.Close()
}
