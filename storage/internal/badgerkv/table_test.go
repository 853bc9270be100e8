package badgerkv

import (
	"bytes"
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/sluicedb/sluice/internal/kv"
)

// versionedRows returns rows in order. Their keys share starts of all lengths, some have several versions,
// some are deleted, and some are longer than a block.
func versionedRows(random *rand.Rand) (rows []*y.ValueStruct, keys [][]byte) {
	for range 1 + random.IntN(3000) {
		key := make([]byte, 1+random.IntN([]int{4, 12, 2 * usualKeySize}[random.IntN(3)]))
		for i := range key {
			key[i] = []byte{0, 'k', 0xff}[random.IntN(3)]
		}
		keys = append(keys, appendVersioned(nil, key, 1+random.Uint64N(5)))
	}
	slices.SortFunc(keys, y.CompareKeys)
	keys = slices.CompactFunc(keys, bytes.Equal)
	for i := range keys {
		op := kv.Op{Value: bytes.Repeat([]byte{byte(i)}, random.IntN([]int{2, 100, 100, 100, 2 * blockSize}[random.IntN(5)]))}
		if random.IntN(10) == 0 {
			op.Value = nil
		}
		rows = append(rows, new(valueOf(op)))
	}
	return rows, keys
}

// Each table is read by this package and by badger, whichever of them wrote it.
func TestTablesAreWrittenAndReadAsBadgerDoes(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		values, keys := versionedRows(random)
		ours, data := newEncoder(), []byte(nil)
		theirs := table.NewTableBuilder(table.Options{BlockSize: 8 << 10, BloomFalsePositive: 0.01, TableSize: 1 << 20})
		for i, key := range keys {
			ours.add(key, *values[i])
			theirs.Add(key, *values[i], 0)
			if random.IntN(50) == 0 {
				data = append(data, ours.ready()...)
				ours.dropReady()
			}
		}
		ours.end()
		for _, data := range [][]byte{append(data, ours.ready()...), theirs.Finish()} {
			file, err := parseTable("table", 1, data)
			must(t, errors.Join(err, file.verify(), file.VerifyChecksum()))
			if int(file.KeyCount()) != len(keys) || file.MaxVersion() != y.ParseTs(slices.MaxFunc(keys, byVersion)) {
				t.Fatalf("seed %d: the index counts %d keys, up to version %d", seed, file.KeyCount(), file.MaxVersion())
			}
			expectRows(t, file.NewIterator(table.NOCACHE), keys, values)
			expectRows(t, &cursor{run: run{file}, guard: new(guard)}, keys, values)
			_, others := versionedRows(random)
			expectLookupsAsBadgers(t, file, append(others, keys...))
		}
		ours.release()
		theirs.Close()
	}
}

func byVersion(a, b []byte) int { return cmp.Compare(y.ParseTs(a), y.ParseTs(b)) }

func sameValue(a, b y.ValueStruct) bool { return a.Meta == b.Meta && bytes.Equal(a.Value, b.Value) }

func expectRows(t *testing.T, it y.Iterator, keys [][]byte, values []*y.ValueStruct) {
	t.Helper()
	it.Rewind()
	for i, key := range keys {
		if !it.Valid() || !bytes.Equal(it.Key(), key) || !sameValue(it.Value(), *values[i]) {
			t.Fatalf("%T does not give row %d as it was written", it, i)
		}
		it.Next()
	}
	if it.Valid() {
		t.Fatalf("%T gives a row too many", it)
	}
}

func expectLookupsAsBadgers(t *testing.T, file *tableFile, targets [][]byte) {
	t.Helper()
	ours, theirs := &cursor{run: run{file}, guard: new(guard)}, file.NewIterator(table.NOCACHE)
	for _, target := range targets {
		ours.Seek(target)
		theirs.Seek(target)
		if ours.Valid() != theirs.Valid() || ours.Valid() && !bytes.Equal(ours.Key(), theirs.Key()) {
			t.Fatalf("a seek of %q ends elsewhere than badger's", target)
		}
		var want y.ValueStruct
		if theirs.Valid() && y.SameKey(theirs.Key(), target) {
			want = theirs.Value()
			want.Version = y.ParseTs(theirs.Key())
		}
		if got, err := file.find(target); err != nil || got.Version != want.Version || !sameValue(got, want) {
			t.Fatalf("%q is found at version %d, want %d: %v", target, got.Version, want.Version, err)
		}
		if hash := y.Hash(y.ParseKey(target)); want.Version != 0 && (!file.mayHave(hash) || file.DoesNotHave(hash)) {
			t.Fatalf("the filter denies %q", target)
		}
	}
}
