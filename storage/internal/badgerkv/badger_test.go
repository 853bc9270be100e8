package badgerkv

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/internal/kv/kvtest"
	"github.com/sluicedb/sluice/internal/vfs"
)

// tiny makes a few hundred rows reach several levels.
var tiny = Sizes{Memtable: 16 << 10, Table: 8 << 10, BaseLevel: 16 << 10}

// unsynced spares the tests that do not lose power the wait for the disk.
type unsynced struct{ OS }

type unsyncedFile struct{ vfs.File }

func (u unsynced) Open(name string) (vfs.File, error) {
	f, err := u.OS.Open(name)
	return unsyncedFile{f}, err
}
func (unsynced) SyncDir(string) error { return nil }
func (unsyncedFile) Sync() error      { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, sizes Sizes) kv.Store {
	t.Helper()
	s, err := Open(unsynced{}, dir, sizes)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func rowKey(i int) []byte { return fmt.Appendf(nil, "key%06d", i) }

func rowValue(i, round int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%d.%d;", i, round), 12) }

func writeRows(t *testing.T, s kv.Store, n, round int) {
	t.Helper()
	for _, i := range rand.New(rand.NewPCG(1, uint64(round))).Perm(n) {
		must(t, s.Write([]kv.Op{{Key: rowKey(i), Value: rowValue(i, round)}}))
	}
	must(t, s.Sync())
}

func compactAll(t *testing.T, s kv.Store) (err error) {
	for worked := true; worked; {
		worked, err = s.Compact(t.Context())
	}
	return err
}

func tables(t *testing.T, dir string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, "*.sst"))
	must(t, err)
	return names
}

// openBadger returns a badger.DB that compacts only when it is told to, so that its folder can be copied.
func openBadger(t *testing.T, dir string) *badger.DB {
	t.Helper()
	db, err := badger.Open(badger.DefaultOptions(dir).WithLogger(nil).WithCompression(options.None).
		WithBlockCacheSize(0).WithMemTableSize(8 << 20).WithValueLogFileSize(1 << 20).
		WithNumCompactors(0).WithNumLevelZeroTablesStall(1000))
	must(t, err)
	return db
}

func TestContract(t *testing.T) {
	for _, sizes := range []Sizes{DefaultSizes, {Memtable: 1 << 10, Table: 64, BaseLevel: 128}} {
		kvtest.Run(t, func(t *testing.T) kvtest.Place {
			return kvtest.Place{Dir: t.TempDir(), Spare: t.TempDir(), Open: func(dir string) (kv.Store, error) { return Open(unsynced{}, dir, sizes) }}
		})
	}
}

func TestOverwritesAndDeletesGiveTheirSpaceBack(t *testing.T) {
	const rows = 3000
	s := open(t, t.TempDir(), tiny)
	writeRows(t, s, rows, 0)
	must(t, compactAll(t, s))
	once := s.Size()
	for round := 1; round <= 3; round++ {
		writeRows(t, s, rows, round)
	}
	must(t, compactAll(t, s))
	for i := range rows {
		if got, err := s.Get(rowKey(i)); err != nil || !bytes.Equal(got, rowValue(i, 3)) {
			t.Fatalf("row %d: got %q, %v", i, got, err)
		}
	}
	if s.Size() > 2*once {
		t.Errorf("rows of %d bytes take %d after three overwrites", once, s.Size())
	}
	for i := range rows {
		must(t, s.Write([]kv.Op{{Key: rowKey(i)}}))
	}
	must(t, errors.Join(s.Sync(), compactAll(t, s)))
	if s.Size() > once/20 {
		t.Errorf("rows of %d bytes take %d after their deletes", once, s.Size())
	}
}

func TestAFewDeletedRowsGiveTheirSpaceBackIfTheyAreLong(t *testing.T) {
	const rows, long = 3000, 20
	s := open(t, t.TempDir(), tiny)
	writeRows(t, s, rows, 0)
	must(t, compactAll(t, s))
	short := s.Size()
	for _, value := range [][]byte{make([]byte, 64<<10), nil} {
		for i := range long {
			must(t, s.Write([]kv.Op{{Key: append(rowKey(i*rows/long), '+'), Value: value}}))
		}
		must(t, errors.Join(s.Sync(), compactAll(t, s)))
	}
	if s.Size() > short*5/4 {
		t.Errorf("rows of %d bytes take %d", short, s.Size())
	}
}

// A rollback to a release that runs a badger.DB rests on this, and so does the upgrade from one.
func TestBadgerAndThisPackageReadEachOthersFiles(t *testing.T) {
	const rows = 1000
	dir, killed := t.TempDir(), t.TempDir()
	writeRows(t, open(t, dir, tiny), rows, 0)

	db := openBadger(t, dir)
	must(t, db.Update(func(txn *badger.Txn) error {
		for i := range rows {
			item, err := txn.Get(rowKey(i))
			must(t, err)
			if got, err := item.ValueCopy(nil); err != nil || !bytes.Equal(got, rowValue(i, 0)) {
				t.Fatalf("badger reads row %d as %q, %v", i, got, err)
			}
			must(t, txn.Set(rowKey(i), rowValue(i, 1)))
		}
		return txn.Delete(rowKey(0))
	}))
	must(t, os.CopyFS(killed, os.DirFS(dir))) // with the new rows only in the memtable's journal
	must(t, errors.Join(db.Flatten(1), db.Close()))

	for _, dir := range []string{dir, killed} {
		s := open(t, dir, tiny)
		must(t, s.Sync())
		s = open(t, dir, tiny)
		for i := range rows {
			want := rowValue(i, 1)
			if i == 0 {
				want = nil
			}
			if got, err := s.Get(rowKey(i)); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("row %d: got %q, %v", i, got, err)
			}
		}
	}
}

// This is why the last good tables cannot be kept beside a badger.DB by linking them.
func TestABadgerDBEmptiesATableThatHasAnotherName(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "kept")
	s := open(t, dir, DefaultSizes)
	writeRows(t, s, 100, 0)
	must(t, os.Link(tables(t, dir)[0], link))
	db := openBadger(t, dir)
	must(t, errors.Join(db.DropPrefix(rowKey(1)), db.Close())) // it compacts the table
	if info, err := os.Stat(link); err != nil || info.Size() != 0 {
		t.Fatalf("the link still holds the table: %v, %v", info, err)
	}
}

func TestDamageNeverGrowsAndNeverReadsAsUnset(t *testing.T) {
	for name, harm := range map[string]func(f *os.File) error{
		"a sector overwritten": func(f *os.File) error { _, err := f.WriteAt(make([]byte, 4096), 64<<10); return err },
		"cut short":            func(f *os.File) error { return f.Truncate(128 << 10) },
	} {
		t.Run(name, func(t *testing.T) {
			const rows = 3000
			dir := t.TempDir()
			s := open(t, dir, Sizes{Memtable: 1 << 20, Table: 1 << 20, BaseLevel: 16 << 10})
			writeRows(t, s, rows, 0)
			table := tables(t, dir)[0]
			f, err := os.OpenFile(table, os.O_RDWR, 0)
			must(t, err)
			must(t, errors.Join(harm(f), f.Close()))

			wantDamage := func(what string, err error) {
				t.Helper()
				if !errors.Is(err, kv.ErrDamaged) || !strings.Contains(err.Error(), table) {
					t.Fatalf("%s: got %v, want damage that names the file", what, err)
				}
			}
			unreadable := func() (n int) {
				for i := range rows {
					got, err := s.Get(rowKey(i))
					if err != nil {
						wantDamage("a read", err)
						n++
					} else if !bytes.Equal(got, rowValue(i, 0)) {
						t.Fatalf("row %d reads as %q", i, got)
					}
				}
				return n
			}
			before := unreadable()
			wantDamage("a compaction", compactAll(t, s))
			_, err = s.Scrub()
			wantDamage("the scrub", err)
			if after := unreadable(); before == 0 || before == rows || after != before {
				t.Errorf("%d rows were unreadable, and after a compaction %d", before, after)
			}
			it := s.Iterate()
			defer it.Close()
			for key := rowKey(0); key != nil; {
				key, _, err = it.Next()
			}
			wantDamage("an iteration", err)
		})
	}
}
