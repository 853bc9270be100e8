package rows

import (
	"bytes"
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/chunk"
)

// Reader reads the keys of a View in order.
type Reader struct {
	*View

	key, value []byte // the row read ahead, if held
	held       bool
	head       []byte // key of the last head
	body       []byte // and its body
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
	v, err := s.View()
	if err != nil {
		return nil, err
	}
	v.it.Seek(from)
	return &Reader{View: v}, nil
}

// peek reads the next row into r.key and r.value, unless one is held there.
func (r *Reader) peek() (err error) {
	if r.held {
		return nil
	}
	r.key, r.value, err = r.next()
	r.held = err == nil
	return err
}

// nextHead moves past the next head, and returns its key and value.
func (r *Reader) nextHead() (h headKey, value head, ok bool, err error) {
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
	r.head, r.body, r.held = append(r.head[:0], r.key...), append(r.body[:0], value.body...), false
	h, err = readHeadKey(r.head)
	r.sum += HeadSum(h.hash, r.body)
	return h, value, err == nil, err
}

// Next returns the next key. Its ID and Packed last until the next call, and a paged key reads its
// pages until Close. A key whose long name a crash kept from being written comes with an empty
// name; the log holds that key, and recovery completes it.
func (r *Reader) Next() (Record, bool, error) {
	h, value, ok, err := r.nextHead()
	if !ok {
		return Record{}, false, err
	}
	record := Record{ID: h.id, Hash: h.hash, Packed: r.body}
	if value.large {
		record.Packed = nil
		record.Large, err = r.readLarge(h, value.paged)
	}
	if record.Large != nil {
		record.ID.Name = record.Large.Name
	}
	return record, err == nil, err
}

// readLarge reads the rows that follow a head, and checks that they are all there.
func (r *Reader) readLarge(h headKey, paged bool) (l *Large, err error) {
	defer Catch(&err)
	pages, missing := chunk.Dots{}, 0
	if paged {
		l = &Large{Name: bytes.Clone(h.id.Name), HasRows: true, Paged: true}
		l.Key, err = crdt.DecodeRoot(r.body, r.pager(r.head))
		if err != nil {
			return nil, err
		}
		l.Key.WalkPages(func(page crdt.Page) bool {
			pages.Add(pageDot(page.ID))
			missing++
			return true
		})
	} else {
		l = NewLarge(h.id.Name, r.body, true)
	}
	named := !h.hashed
	strays, err := r.eachStored(func(dot crdt.Dot, joined []byte) bool {
		switch {
		case dot == nameDot:
			l.Name, named = bytes.Clone(joined), true
		case pages.Has(dot):
			missing--
		case paged || dot.Origin == 0:
			l.Untidy = true
		default:
			l.Key.Add(joinedEntry(dot, joined))
		}
		return true
	})
	if err == nil && missing > 0 {
		err = ErrNoPage
	}
	l.Untidy = l.Untidy || strays || !named || l.Key.Empty()
	return l, err
}

// NextName is Next for SCAN: it reads no parts but a long name's, and tells how the key stands.
func (r *Reader) NextName() (record Record, standing crdt.Standing, ok bool, err error) {
	h, value, ok, err := r.nextHead()
	if !ok {
		return record, standing, false, err
	}
	record, standing = (Record{ID: h.id, Hash: h.hash}), value.standing
	if !value.large {
		r.small.Load(r.body)
		return record, r.small.Standing(), true, nil
	}
	if h.hashed {
		_, err = r.eachStored(func(dot crdt.Dot, joined []byte) bool {
			if dot == nameDot {
				record.ID.Name = bytes.Clone(joined)
			}
			return false
		})
	}
	if h.hashed && record.ID.Name == nil {
		standing = crdt.Standing{}
	}
	r.held = false
	r.it.Seek(append(bytes.Clone(r.head), bytes.Repeat([]byte{0xff}, partFixed+1)...))
	return record, standing, err == nil, err
}

// eachStored visits what is stored after a head, by dot, with its parts joined unless it is a page. It reports
// whether it met strays: parts that a crash left, of something half written or half deleted.
func (r *Reader) eachStored(visit func(dot crdt.Dot, joined []byte) (more bool)) (strays bool, err error) {
	var (
		joined []byte
		want   part // the next part of what is being joined, if its index is not zero
	)
	for {
		if err := r.peek(); err != nil {
			return strays, err
		}
		suffix, inside := bytes.CutPrefix(r.key, r.head)
		p, count, piece := readPart(suffix, r.value)
		if want.index > 0 && (!inside || p != want) {
			return strays, errors.New("part of a large value is missing")
		}
		if !inside {
			return strays, nil
		}
		r.held, r.sum = false, r.sum+partSum(r.key)
		if p.index > 0 && p != want {
			strays = true
			continue
		}
		if p.dot == nameDot || p.dot.Origin != 0 {
			joined = append(joined, piece...)
		}
		want = part{p.dot, p.index + 1}
		if want.index < count {
			continue
		}
		if !visit(p.dot, joined) {
			return strays, nil
		}
		joined, want = joined[:0], part{}
	}
}
