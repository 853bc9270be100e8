package badgerkv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/internal/vfs"
)

// writtenFS counts the bytes that go into tables.
type writtenFS struct {
	unsynced
	bytes *int
}

type writtenFile struct {
	vfs.File
	bytes *int
}

func (w writtenFS) Open(name string) (vfs.File, error) {
	f, err := w.unsynced.Open(name)
	if filepath.Ext(name) == ".sst" {
		f = writtenFile{f, w.bytes}
	}
	return f, err
}

func (w writtenFile) WriteAt(b []byte, offset int64) (int, error) {
	*w.bytes += len(b)
	return w.File.WriteAt(b, offset)
}

// This is how the pages of growing lists come: each write has the state, a head and some new rows.
func TestRowsThatAreOnlyAddedAreNotCopiedAgainAndAgain(t *testing.T) {
	for name, c := range map[string]struct {
		lists  int
		copies float64
	}{
		"one list, whose rows go straight to the last level": {1, 1.1},
		"lists with too few rows in each flush for that":     {6, 3},
	} {
		t.Run(name, func(t *testing.T) {
			dir, written := t.TempDir(), 0
			s, err := Open(writtenFS{bytes: &written}, dir, Sizes{Memtable: 32 << 10, Table: 16 << 10, BaseLevel: 256 << 10})
			must(t, err)
			defer func() { must(t, s.Close()) }()
			for i := range 1000 {
				head := fmt.Appendf(nil, "list%d", i%c.lists)
				ops := []kv.Op{{Key: []byte("a"), Value: rowValue(i, 0)}, {Key: head, Value: rowValue(i, 0)}}
				for page := range 4 {
					ops = append(ops, kv.Op{Key: fmt.Appendf(nil, "%s.%06d", head, 4*i+page), Value: make([]byte, 1000)})
				}
				must(t, errors.Join(s.Write(ops), compactAll(t, s)))
			}
			if size := int(s.Size()); float64(written) > c.copies*float64(size) || len(tables(t, dir)) > size/(8<<10) {
				t.Errorf("%d bytes were written to store %d, in %d tables", written, size, len(tables(t, dir)))
			}
		})
	}
}

// Compactions run beside the flushes here, and the new rows of each write lie in a gap of their own.
func TestRowsInGapsAndCompactionsMakeNoTablesOverlap(t *testing.T) {
	dir, want := t.TempDir(), map[string][]byte{}
	sizes := Sizes{Memtable: 4 << 10, Table: 2 << 10, BaseLevel: 8 << 10}
	s := open(t, dir, sizes)
	ctx, stop := context.WithCancel(t.Context())
	var compactor sync.WaitGroup
	compactor.Go(func() {
		for ctx.Err() == nil {
			if _, err := s.Compact(t.Context()); err != nil {
				t.Error(err)
			}
			runtime.Gosched()
		}
	})
	for round, gap := range rand.New(rand.NewPCG(1, 2)).Perm(200) {
		var ops []kv.Op
		for i := range 30 {
			ops = append(ops, kv.Op{Key: rowKey(100*gap + i), Value: rowValue(i, round)})
		}
		ops = append(ops, kv.Op{Key: rowKey(100*gap + 30)}, kv.Op{Key: rowKey(100 * (round % 7)), Value: rowValue(0, round)})
		for _, op := range ops {
			want[string(op.Key)] = op.Value
		}
		must(t, s.Write(ops))
	}
	stop()
	compactor.Wait()
	must(t, s.Sync())
	expectView(t, open(t, dir, sizes).Iterate(), want)
}

// The writes cluster in a few stretches of keys, so compactions spare tables and skip levels.
// Views stay open while the memtable that they began with is flushed.
func TestClusteredWritesReadAsAMapDoes(t *testing.T) {
	const keys = 4000
	dir, random, want := t.TempDir(), rand.New(rand.NewPCG(1, 2)), map[string][]byte{}
	sizes := Sizes{Memtable: 8 << 10, Table: 2 << 10, BaseLevel: 8 << 10}
	s := open(t, dir, sizes)
	for round := range 8 {
		view, then := s.Iterate(), maps.Clone(want)
		for range 60 {
			var ops []kv.Op
			start, width, deleting := random.IntN(keys), 1+random.IntN([]int{30, 300, keys}[random.IntN(3)]), random.IntN(4) == 0
			for range 40 {
				i := (start + random.IntN(width)) % keys
				op := kv.Op{Key: rowKey(i), Value: rowValue(i, random.IntN(100))}
				if deleting {
					op.Value = nil
				}
				ops, want[string(op.Key)] = append(ops, op), op.Value
			}
			must(t, s.Write(ops))
			if random.IntN(3) == 0 {
				must(t, compactAll(t, s))
			}
		}
		expectView(t, view, then)
		if round%2 == 1 { // which also checks that the tables of a level do not overlap
			must(t, s.Sync())
			s = open(t, dir, sizes)
		}
		expectView(t, s.Iterate(), want)
	}
}

// expectView closes a view. In want, a deleted row is nil.
func expectView(t *testing.T, view kv.Iterator, want map[string][]byte) {
	t.Helper()
	defer view.Close()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got, err := view.Get([]byte(name)); err != nil || !bytes.Equal(got, want[name]) {
			t.Fatalf("%s reads as %q, %v; want %q", name, got, err, want[name])
		}
		if want[name] == nil {
			continue
		}
		if key, value, err := view.Next(); err != nil || string(key) != name || !bytes.Equal(value, want[name]) {
			t.Fatalf("the next row is %s, %q, %v; want %s, %q", key, value, err, name, want[name])
		}
	}
	if key, _, err := view.Next(); key != nil || err != nil {
		t.Fatalf("after the last row comes %s, %v", key, err)
	}
}
