package rows

import (
	"bytes"
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

// Reader reads whole keys from a view that later writes do not change.
type Reader struct {
	store *Store
	it    kv.Iterator

	key, value []byte // the row read ahead, if held
	held       bool
	head       []byte // key of the last head
	packed     []byte
	small      crdt.Key

	whole     bool // it began at the first row, so its sum can be checked
	sum, want uint32
}

// ReadAll opens a Reader over every key. At the end it fails unless the rows
// that it saw are exactly those that were written.
func (s *Store) ReadAll() (*Reader, error) {
	r, err := s.reader(stateKey)
	if err == nil {
		r.whole = true
	}
	return r, err
}

// ReadFrom opens a Reader at the first key of a space with at least this hash.
func (s *Store) ReadFrom(space crdt.Space, hash uint64) (*Reader, error) {
	return s.reader(appendHashPrefix(nil, space, hash))
}

func (s *Store) reader(from []byte) (*Reader, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.kv == nil {
		return nil, ErrClosed
	}
	r := &Reader{store: s, it: s.kv.Iterate()}
	r.it.Seek(from)
	s.readers.Store(r, struct{}{})
	return r, nil
}

// Close releases the view.
func (r *Reader) Close() {
	r.store.mu.RLock()
	defer r.store.mu.RUnlock()
	if _, open := r.store.readers.LoadAndDelete(r); open && r.store.kv != nil {
		r.it.Close()
	}
}

// peek reads the next row into r.key and r.value, unless one is held there.
func (r *Reader) peek() (err error) {
	if r.held {
		return nil
	}
	r.key, r.value, err = r.it.Next()
	if err == nil && r.key != nil {
		r.value, err = unseal(r.key, r.value)
	}
	r.held = err == nil
	return err
}

// nextHead moves past the next head, and returns its key and value.
func (r *Reader) nextHead() (h headKey, value head, ok bool, err error) {
	if r.store.kv == nil {
		return h, value, false, ErrClosed
	}
	err = r.peek()
	if err == nil && bytes.Equal(r.key, stateKey) {
		_, r.want, err = readState(r.value)
		if err == nil {
			r.held = false
			err = r.peek()
		}
	}
	if err != nil {
		return h, value, false, err
	}
	if r.key == nil {
		if r.whole && r.sum != r.want {
			err = errors.New("the rows do not add up to their stored sum, so some are lost or stale")
		}
		return h, value, false, err
	}
	value = readHead(r.value)
	r.head, r.packed, r.held = append(r.head[:0], r.key...), append(r.packed[:0], value.packed...), false
	h, err = readHeadKey(r.head)
	r.sum += HeadSum(h.hash, r.packed)
	return h, value, err == nil, err
}

// Next returns the next key. Its ID and Packed last until the next call. A key
// whose long name a crash kept from being written comes with an empty name; the
// log holds that key, and recovery completes it.
func (r *Reader) Next() (Record, bool, error) {
	r.store.mu.RLock()
	defer r.store.mu.RUnlock()
	h, value, ok, err := r.nextHead()
	if !ok {
		return Record{}, false, err
	}
	record := Record{ID: h.id, Hash: h.hash, Packed: r.packed}
	if value.large {
		record.Packed, record.Large = nil, NewLarge(h.id.Name, r.packed, HeadSum(h.hash, r.packed))
		err = r.readParts(record.Large, false)
		record.ID.Name = record.Large.Name
	}
	return record, err == nil, err
}

// NextName is Next for SCAN: it reads no parts, and tells how the key stands.
func (r *Reader) NextName() (record Record, standing crdt.Standing, ok bool, err error) {
	r.store.mu.RLock()
	defer r.store.mu.RUnlock()
	h, value, ok, err := r.nextHead()
	if !ok {
		return record, standing, false, err
	}
	record, standing = (Record{ID: h.id, Hash: h.hash}), value.standing
	if !value.large {
		r.small.Load(r.packed)
		standing = r.small.Standing()
	}
	if h.hashed {
		var l Large
		err = r.readParts(&l, true)
		record.ID.Name = l.Name
		if !l.nameStored {
			standing = crdt.Standing{}
		}
	}
	if value.large {
		r.held = false
		r.it.Seek(append(bytes.Clone(r.head), bytes.Repeat([]byte{0xff}, partFixed+1)...))
	}
	return record, standing, err == nil, err
}

// readParts reads the parts that follow a head into l.
func (r *Reader) readParts(l *Large, nameOnly bool) error {
	var (
		joined []byte
		want   part // the next part of the entry being joined, if its index is not zero
	)
	for {
		if err := r.peek(); err != nil {
			return err
		}
		suffix, inside := bytes.CutPrefix(r.key, r.head)
		p, count, piece := readPart(suffix, r.value)
		if want.index > 0 && (!inside || p != want) {
			return errors.New("part of a large value is missing")
		}
		if !inside || nameOnly && p.dot != (crdt.Dot{}) {
			return nil
		}
		r.held, r.sum = false, r.sum+partSum(r.key)
		if p.index > 0 && p != want { // left by a crash, from an entry half written or half deleted
			l.removed = append(l.removed, p)
			continue
		}
		joined, want = append(joined, piece...), part{p.dot, p.index + 1}
		if want.index < count {
			continue
		}
		if p.dot == (crdt.Dot{}) {
			l.Name, l.nameStored = bytes.Clone(joined), true
		} else {
			l.Key.Add(joinedEntry(p.dot, joined), nil)
		}
		joined, want = joined[:0], part{}
	}
}
