package rows

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

// View is the rows as they were at one instant, for one goroutine. It keeps the pages of a
// copy of a key readable, when later checkpoints have replaced them.
type View struct {
	store *Store
	it    kv.Iterator
	key   []byte // of the last row; the store's own copy goes if the store is closed
}

// View opens a View. It reads no file. Close it.
func (s *Store) View() (*View, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.kv == nil {
		return nil, ErrClosed
	}
	v := &View{store: s, it: s.kv.Iterate()}
	s.views.Store(v, struct{}{})
	return v, nil
}

// Close releases the View.
func (v *View) Close() {
	v.store.mu.RLock()
	defer v.store.mu.RUnlock()
	if _, open := v.store.views.LoadAndDelete(v); open && v.store.kv != nil {
		v.it.Close()
	}
}

// Pager returns a crdt.Pager for a key, which lasts until Close.
func (v *View) Pager(id crdt.KeyID, hash uint64) crdt.Pager {
	return v.pager(appendHeadKey(nil, id, hash))
}

func (v *View) pager(head []byte) crdt.Pager { return &pager{get: v.get, head: bytes.Clone(head)} }

func (v *View) get(key []byte) ([]byte, error) {
	return v.store.read(func(kv.Store) ([]byte, error) { return v.it.Get(key) }, key)
}

// next returns the next row without its checksum, or a nil key at the end. Both last until the next call.
func (v *View) next() (key, value []byte, err error) {
	v.store.mu.RLock()
	defer v.store.mu.RUnlock()
	if v.store.kv == nil {
		return nil, nil, ErrClosed
	}
	key, value, err = v.it.Next()
	if err != nil || key == nil {
		return nil, nil, err
	}
	v.key = append(v.key[:0], key...)
	value, err = unseal(key, value)
	return v.key, value, err
}
