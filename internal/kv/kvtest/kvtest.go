// Package kvtest is the contract of a kv.Store as a test suite. Badger and the
// simulator's ordered map both pass it, which is what lets one stand in for the
// other. It may import internal/kv.
package kvtest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluicedb/sluice/internal/kv"
)

// Place is two directories, which are empty at first.
type Place struct {
	Dir, Spare string
	// Open opens the store in one of them, with what it held when it was last closed.
	Open func(dir string) (kv.Store, error)
}

// Run tests an implementation.
func Run(t *testing.T, newPlace func(*testing.T) Place) {
	for name, test := range map[string]func(*suite){
		"reads match a plain map":        readsMatchAMap,
		"appended rows are like others":  appendedRowsAreLikeOthers,
		"a view ignores later writes":    viewIgnoresLaterWrites,
		"results belong to the caller":   resultsAreCopies,
		"rows outlive the process":       rowsOutliveClose,
		"the largest write is taken":     largestWriteIsTaken,
		"a refused write leaves nothing": refusedWriteLeavesNothing,
		"a copy goes its own way":        copyGoesItsOwnWay,
	} {
		t.Run(name, func(t *testing.T) {
			s := &suite{T: t, place: newPlace(t), want: map[string][]byte{}, random: rand.New(rand.NewPCG(1, 2))}
			s.reopen()
			test(s)
			s.must(s.store.Close())
		})
	}
}

type suite struct {
	*testing.T
	place  Place
	store  kv.Store
	want   map[string][]byte
	random *rand.Rand
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) reopen() {
	var err error
	s.store, err = s.place.Open(s.place.Dir)
	s.must(err)
}

// key draws from few keys, many of them prefixes of others.
func (s *suite) key() []byte {
	key := make([]byte, 1+s.random.IntN(3))
	for i := range key {
		key[i] = []byte{0, 'k', 0xff}[s.random.IntN(3)]
	}
	return key
}

func (s *suite) write(ops []kv.Op) {
	s.must(s.store.Write(ops))
	for _, op := range ops {
		s.want[string(op.Key)] = op.Value
		if op.Value == nil {
			delete(s.want, string(op.Key))
		}
	}
}

// churn writes a batch in which keys repeat, so that the order of its ops matters.
func (s *suite) churn() {
	ops := make([]kv.Op, 20)
	for i := range ops {
		ops[i].Key = s.key()
		if s.random.IntN(3) > 0 {
			ops[i].Value = bytes.Repeat([]byte{byte(i)}, s.random.IntN(4))
		}
	}
	s.write(ops)
}

// maintain does some of the work that no reader may notice.
func (s *suite) maintain() {
	if s.random.IntN(3) > 0 {
		s.must(s.store.Sync())
	}
	_, err := s.store.Compact(s.Context())
	s.must(err)
	_, err = s.store.Scrub()
	s.must(err)
}

// expect reads it to the end, which must give the rows of want from a key on.
func (s *suite) expect(it kv.Iterator, want map[string][]byte, from []byte) {
	s.Helper()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if name < string(from) {
			continue
		}
		if key, value, err := it.Next(); err != nil || string(key) != name || !bytes.Equal(value, want[name]) {
			s.Fatalf("Next = %q, %.20q, %v; want %q, %.20q", key, value, err, name, want[name])
		}
	}
	for range 2 {
		if key, _, err := it.Next(); key != nil || err != nil {
			s.Fatalf("Next at the end = %q, %v", key, err)
		}
	}
}

func (s *suite) expectAll() {
	s.Helper()
	it := s.store.Iterate()
	defer it.Close()
	s.expect(it, s.want, nil)
}

func readsMatchAMap(s *suite) {
	s.expectAll()
	for range 100 {
		s.churn()
		s.maintain()
		it := s.store.Iterate()
		for range 10 {
			key := s.key()
			got, err := s.store.Get(key)
			if want := s.want[string(key)]; err != nil || !bytes.Equal(got, want) || (got == nil) != (want == nil) {
				s.Fatalf("Get(%q) = %#v, %v; want %#v", key, got, err, want)
			}
			it.Seek(key)
			s.expect(it, s.want, key)
		}
		it.Close()
	}
}

func viewIgnoresLaterWrites(s *suite) {
	s.churn()
	it, then := s.store.Iterate(), maps.Clone(s.want)
	defer it.Close()
	for range 30 {
		s.churn()
		s.maintain()
		it.Seek(nil)
		key := s.key()
		if got, err := it.Get(key); err != nil || !bytes.Equal(got, then[string(key)]) {
			s.Fatalf("the view's Get(%q) = %#v, %v; want %#v", key, got, err, then[string(key)])
		}
		s.expect(it, then, nil)
	}
}

func resultsAreCopies(s *suite) {
	s.write([]kv.Op{{Key: []byte("k"), Value: []byte("value")}})
	value, err := s.store.Get([]byte("k"))
	s.must(err)
	clear(value)
	s.expectAll()
}

func rowsOutliveClose(s *suite) {
	for range 2 {
		s.churn()
		s.must(s.store.Sync())
		s.must(s.store.Close())
		s.reopen()
		s.expectAll()
		if size := s.store.Size(); size <= 0 {
			s.Fatalf("Size = %d with rows stored", size)
		}
	}
}

// The copy has the rows that were not yet synced too. Neither store sees what the other writes or compacts afterwards.
func copyGoesItsOwnWay(s *suite) {
	work := func() {
		for range 30 {
			s.maintain()
			s.churn()
		}
	}
	work()
	s.must(s.store.CopyTo(s.place.Spare))
	other := maps.Clone(s.want)
	for range 3 {
		work()
		s.must(s.store.Sync())
		s.must(s.store.Close())
		s.place.Dir, s.place.Spare = s.place.Spare, s.place.Dir
		s.want, other = other, s.want
		s.reopen()
		s.expectAll()
	}
}

// batch returns so many rows, with at most size bytes in all.
func batch(rows, size int) (ops []kv.Op) {
	for i := range rows {
		key := fmt.Appendf(nil, "%d-%06d", rows, i)
		ops = append(ops, kv.Op{Key: key, Value: bytes.Repeat([]byte{byte(i)}, size/rows-len(key))})
	}
	return ops
}

func largestWriteIsTaken(s *suite) {
	s.write(batch(kv.MaxOps, kv.MaxBytes))
	s.write(batch(4, kv.MaxBytes))
	s.expectAll()
}

// A store may take more than the limits. It may not take a part.
func refusedWriteLeavesNothing(s *suite) {
	s.churn()
	if ops := batch(100, 8*kv.MaxBytes); s.store.Write(ops) == nil {
		for _, op := range ops {
			s.want[string(op.Key)] = op.Value
		}
	}
	s.expectAll()
}

func appendedRowsAreLikeOthers(s *suite) {
	s.write([]kv.Op{{Key: []byte("a"), Value: []byte("not yet synced")}})
	var ops []kv.Op
	for i := range 600 {
		ops = append(ops, kv.Op{Key: fmt.Appendf(nil, "k%04d", i), Value: bytes.Repeat([]byte{byte(i)}, 100)})
		s.want[string(ops[i].Key)] = ops[i].Value
	}
	s.must(s.store.Append(ops[:300]))
	for _, bad := range [][]kv.Op{ops[299:], {ops[301], ops[300]}, {ops[300], ops[300]}} {
		if err := s.store.Append(bad); !errors.Is(err, kv.ErrOutOfOrder) {
			s.Fatalf("Append from %q = %v", bad[0].Key, err)
		}
	}
	s.must(s.store.Append(ops[300:]))
	s.expectAll()
	s.must(s.store.Close())
	s.reopen()
	s.expectAll()
	s.write([]kv.Op{{Key: ops[0].Key}, {Key: ops[599].Key, Value: []byte("later")}})
	for range 20 {
		s.churn()
		s.maintain()
		s.expectAll()
	}
}
