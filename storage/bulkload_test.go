package storage

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// exported is a snapshot as a backup holds it.
type exported struct {
	Transfer
	chunks [][]byte
}

func (f *fixture) export() exported {
	f.t.Helper()
	x, err := f.DB().Export(nil)
	f.check(err)
	defer x.Close()
	all := exported{Transfer: x.Transfer}
	for {
		chunk, _, err := x.Next()
		f.check(err)
		if chunk == nil {
			return all
		}
		all.chunks = append(all.chunks, chunk)
	}
}

// build makes the image restore-1 of the snapshot. If plain is set, every key comes by the merge.
func (x exported) build(s *Store, plain bool) error {
	m, err := s.NewImage("restore-1", x.Vector, x.Clock)
	if err != nil {
		return err
	}
	if plain {
		m.bulk = nil
	}
	for i := 0; i < len(x.chunks) && err == nil; i++ {
		err = m.AddChunk(x.chunks[i])
	}
	for done := false; !done && err == nil; {
		done, err = m.StepSnapshot()
	}
	if err == nil {
		_, err = m.Finish()
	}
	if err != nil {
		m.Abort()
	}
	return err
}

func (f *fixture) beginFrom(image string) {
	f.t.Helper()
	_, err := f.AdvanceFrom(f.DB().Epoch()+1, Start{Image: image}, false)
	f.check(err)
}

// mixedSource holds small keys in several spaces, and keys on both sides of each limit to being small.
func mixedSource(t *testing.T, small int) *fixture {
	f := start(t, false, 64<<20)
	f.opts.World.StepBytes = 32 << 10
	for i := range small {
		name := fmt.Sprint("key", i)
		f.set(name, strings.Repeat("v", i%90))
		counter := crdt.KeyID{Space: crdt.NewSpace(i%3, crdt.GCount), Name: []byte(name)}
		f.write(counter, func(k *crdt.Key, c *crdt.Change) { crdt.GCountInc(k, c, 5) })
	}
	for size := 3400; size < 4400; size += 100 {
		f.set(fmt.Sprint("value", size), strings.Repeat("v", size))
	}
	for _, size := range []int{0, rows.MaxName, rows.MaxName + 1} {
		f.set(strings.Repeat("n", size), "v")
	}
	for _, entries := range []uint64{3, 60, 150, 1000} {
		for ts := range entries {
			f.write(key(crdt.TLog, fmt.Sprint("log", entries)), func(k *crdt.Key, c *crdt.Change) { crdt.TLogInsert(k, c, crdt.Stamped{Time: ts}) })
		}
	}
	return f
}

func TestABulkLoadGivesWhatAMergeDoes(t *testing.T) {
	source := mixedSource(t, 2000)
	snapshot := source.export()
	source.set("key7", "written afterwards")
	want := source.contents()
	for name, cacheSize := range map[string]int64{"one run": 64 << 20, "many runs": 128 << 10, "too many runs": 16 << 10} {
		for _, plain := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", plain ", plain), func(t *testing.T) {
				f := start(t, true, cacheSize)
				f.check(snapshot.build(f.Store, plain))
				if puts := f.io.puts.Load(); name == "many runs" && (puts > 2000) != plain {
					t.Errorf("%d rows went through the memtable", puts)
				}
				f.beginFrom("restore-1")
				f.expect("key1999", strings.Repeat("v", 1999%90))
				rest, err := source.DB().Export(snapshot.Vector)
				f.check(err)
				rest.Epoch = f.DB().Epoch()
				f.check(f.DB().importAll(rest))
				f.merge(toTheEnd)
				for range 2 {
					f.expectContents(f.contents(), want)
					if got, want := f.DB().Stats().ByDB, source.DB().Stats().ByDB; got != want {
						t.Fatalf("it counts %v, not %v", got, want)
					}
					f.checkpoint()
					f.kill()
					f.check(f.open())
				}
			})
		}
	}
}

// The log holds only some of the keys, so it must never pass for all of them.
func TestABulkLoadThatLosesItsRowsIsDamaged(t *testing.T) {
	f := start(t, true, 1<<20)
	f.check(mixedSource(t, 10).export().build(f.Store, false))
	f.beginFrom("restore-1")
	lost := f.DB().path("rows")
	f.kill()
	f.check(os.Rename(lost, f.opts.Dir+"/lost"))
	if err := f.open(); !errors.Is(err, ErrDamaged) {
		t.Errorf("it opens with %v", err)
	}
	f.check(os.Rename(f.opts.Dir+"/lost", lost))
	f.check(f.open())
	f.expect("key3", "vvv")
}

func TestABulkLoadRefusesAKeyThatComesTwice(t *testing.T) {
	source, f := start(t, false, 1<<20), start(t, true, 1<<20)
	source.setMany(3)
	snapshot := source.export()
	snapshot.chunks = slices.Insert(snapshot.chunks, 0, snapshot.chunks[0])
	if err := snapshot.build(f.Store, false); !errors.Is(err, codec.ErrMalformed) || len(f.Images()) != 0 {
		t.Fatalf("it gives %v, and %d images", err, len(f.Images()))
	}
}

// Whichever operation fails, there is a whole image or none, and the next try succeeds.
func TestEveryFileOperationOfABulkLoadMayFail(t *testing.T) {
	source := start(t, false, 1<<20)
	source.setMany(300)
	source.set("large", strings.Repeat("v", 5000))
	snapshot, want := source.export(), source.contents()
	for n, reached := 1, true; reached; n++ {
		r := newFaultRun(t, new(faultFS))
		r.opts.World.StepBytes = 1 << 10
		r.check(r.open())
		failing := r.fs.calls + n
		r.fs.from, r.fs.upTo, r.fs.cause = failing, failing, syscall.EIO
		err := snapshot.build(r.Store, false)
		reached, r.fs.upTo = r.fs.calls >= failing, 0
		r.restart()
		if made := len(r.Images()) == 1; made != (err == nil) {
			t.Fatalf("operation %d: it gives %v, and %d images", n, err, len(r.Images()))
		}
		if err != nil {
			r.must("the next try", snapshot.build(r.Store, false))
		}
		r.beginFrom("restore-1")
		r.expectContents(r.contents(), want)
		r.must("a stop", errors.Join(r.Close(), os.RemoveAll(r.opts.Dir)))
	}
}
