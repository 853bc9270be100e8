package storage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

var bigHash = key(crdt.Redis, "hash")

const (
	pagedCache  = 256 << 10
	pagedFields = 20_000 // which take more than ten times that
)

func fieldValue(i int, version string) []byte { return fmt.Appendf(nil, "%s%0100d", version, i) }

// setFields writes every step-th field, a hundred to a command.
func (f *fixture) setFields(step int, version string) {
	f.t.Helper()
	for from := 0; from < pagedFields; from += 100 * step {
		err := f.session.Atomically(Intent{Keys: []crdt.KeyID{bigHash}, Writes: true, Growth: 1}, func() (err error) {
			for i := from; i < from+100*step && err == nil; i += step {
				err = f.object("hash", func(o *crdt.Object, c *crdt.Change) { o.SetField(c, fmt.Append(nil, i), fieldValue(i, version)) })
			}
			return err
		})
		f.check(errors.Join(err, f.session.Commit()))
		f.expectBoundedCache()
	}
}

// expectBoundedCache allows for the pages that one command has changed.
func (f *fixture) expectBoundedCache() {
	f.t.Helper()
	if used := f.DB().Stats().CacheBytes; used > pagedCache+1<<20 {
		f.t.Fatalf("the cache holds %d bytes", used)
	}
}

func (f *fixture) expectField(i int, version string) {
	f.t.Helper()
	f.look(bigHash, func(k *crdt.Key) {
		if got, _ := new(crdt.Open(k, 1)).Field(fmt.Append(nil, i)); !bytes.Equal(got, fieldValue(i, version)) {
			f.t.Errorf("field %d is %q", i, got)
		}
	})
}

func TestAKeyMayBeLargerThanTheCache(t *testing.T) {
	t.Parallel()
	f := start(t, true, pagedCache)
	f.setFields(1, "old")
	f.checkpoint()
	f.restart()
	f.expectBoundedCache()
	gets := f.io.gets.Load()
	for i := 0; i < pagedFields; i += 100 {
		f.expectField(i, "old")
		f.expectBoundedCache()
	}
	if gets = f.io.gets.Load() - gets; gets > 2*pagedFields/100 {
		t.Errorf("%d reads took %d rows", pagedFields/100, gets)
	}
	f.remove(bigHash)
	f.checkpoint()
	f.restart()
	if paged, unpaged := f.pagedKeys(); paged+unpaged > 0 {
		t.Error("its rows outlive its delete")
	}
}

func TestAPeerNeedsNoMoreMemoryForAKeyThanItsCache(t *testing.T) {
	t.Parallel()
	writer, f := start(t, false, 1<<30), start(t, true, pagedCache)
	writer.opts.World.StepBytes, f.opts.World.StepBytes = 16<<10, 64<<10
	write := func(step int, version string) {
		for i := 0; i < pagedFields; i += step {
			writer.command(bigHash, func(k *crdt.Key, c *crdt.Change) {
				new(crdt.Open(k, 1)).SetField(c, fmt.Append(nil, i), fieldValue(i, version))
			})
		}
	}
	transfer := func() {
		f.accept(writer)
		for f.DB().Merging() {
			f.merge(1)
			f.expectBoundedCache()
		}
	}
	write(1, "first")
	transfer()
	write(7, "second") // so that the next transfer takes an entry from every page
	transfer()
	tail := writer.DB().Tail()
	write(50, "third")
	f.relay(tail)
	f.expectBoundedCache()
	f.expectContents(f.contents(), writer.contents())
}

func TestARepeatedReadOfAColdKeyStopsNeedingTheDisk(t *testing.T) {
	t.Parallel()
	f := start(t, true, pagedCache)
	f.setFields(1, "old")
	f.checkpoint()
	f.restart()
	readSome := func() (gets int64) {
		before := f.io.gets.Load()
		for i := range 10 {
			f.expectField(i, "old")
		}
		return f.io.gets.Load() - before
	}
	if first, second := readSome(), readSome(); first == 0 || second > first/2 {
		t.Errorf("the reads took %d rows, and then %d", first, second)
	}
}

func TestAPageThatCannotBeReadIsDamageAndNeverAnAbsentField(t *testing.T) {
	t.Parallel()
	f := start(t, true, pagedCache)
	f.setFields(1, "old")
	f.checkpoint()
	for _, table := range f.files("rows/*.sst") {
		file, err := os.OpenFile(table, os.O_WRONLY, 0)
		f.check(err)
		_, err = file.WriteAt(make([]byte, 64<<10), 0)
		f.check(errors.Join(err, file.Close()))
	}
	var err error
	for i := 0; i < pagedFields && err == nil; i++ {
		err = f.session.Atomically(Intent{Keys: []crdt.KeyID{bigHash}}, func() error {
			k, err := f.session.Read(bigHash)
			if err == nil && !new(crdt.Open(k, 1)).Has(fmt.Append(nil, i)) {
				t.Fatalf("field %d reads as absent", i)
			}
			return err
		})
		f.session.Unlock()
	}
	if !errors.Is(err, ErrDamaged) || !f.Damaged() {
		t.Errorf("the reads ended with %v", err)
	}
}

// Before a slow write runs, it looks up when the key's next field lapses, which can take a page.
func TestASlowWriteFailsIfThePageOfItsNextDeadlineCannotBeRead(t *testing.T) {
	t.Parallel()
	f := start(t, true, pagedCache)
	write := Intent{Keys: []crdt.KeyID{bigHash}, Writes: true, Growth: 1}
	f.check(f.session.Atomically(write, func() (err error) {
		for i := 0; i < pagedFields && err == nil; i++ {
			deadline := []int64{f.session.Now().UnixMilli() + 1000, 1 << 44}[i%2]
			err = f.object("hash", func(o *crdt.Object, c *crdt.Change) { o.SetFieldUntil(c, fmt.Append(nil, i), []byte("v"), deadline) })
		}
		return err
	}))
	f.check(f.session.Commit())
	f.checkpoint()
	f.opts.World.Now = func() time.Time { return time.Now().Add(time.Hour) }
	f.restart()
	f.look(bigHash, func(*crdt.Key) {}) // its root is in memory, and no page
	for _, table := range f.files("rows/*.sst") {
		f.check(os.Truncate(table, 0))
	}
	err := f.session.Slowly(write, func() error { return nil })
	f.session.Unlock()
	if !errors.Is(err, ErrDamaged) {
		t.Errorf("the write ended with %v", err)
	}
}

// pagedKeys counts the large keys that the rows hold as pages, and those that they do not.
func (f *fixture) pagedKeys() (paged, unpaged int) {
	f.t.Helper()
	r, err := f.DB().rows.Load().ReadAll()
	f.check(err)
	defer r.Close()
	for {
		record, ok, err := r.Next()
		f.check(err)
		switch {
		case !ok:
			return paged, unpaged
		case record.Large == nil:
		case record.Large.Untidy:
			f.t.Fatalf("%.20s has rows that are no part of it", record.ID.Name)
		case record.Large.Paged:
			paged++
		default:
			unpaged++
		}
	}
}

func TestLargeKeysMoveIntoPagesThroughAKillAtAnyStep(t *testing.T) {
	t.Parallel()
	for steps, finished := 0, false; !finished; steps++ {
		f := start(t, true, 1<<30)
		f.check(f.Close())
		f.opts.InitialFormat, f.opts.World.StepBytes = Format1, 40_000
		f.check(f.open())
		f.check(errors.Join(f.addMembers("large", 0, 1500), f.addMembers(strings.Repeat("n", 2000), 0, 10), f.session.Commit()))
		f.setString("long", strings.Repeat("v", 600<<10), 0)
		f.checkpoint()
		if paged, unpaged := f.pagedKeys(); paged > 0 || unpaged != 3 {
			t.Fatalf("format 1 has %d paged keys, and %d others", paged, unpaged)
		}
		want := f.contents()

		f.opts.InitialFormat, f.opts.World.StepBytes = Format2, 20_000
		f.restart()
		for i := 0; i < steps && !finished; i++ {
			var err error
			finished, err = f.DB().StepCheckpoint()
			f.check(errors.Join(err, f.DB().rows.Load().Sync()))
		}
		f.kill()
		f.check(f.open())
		f.expectContents(f.contents(), want)
		f.checkpoint()
		if paged, unpaged := f.pagedKeys(); paged != 3 || unpaged > 0 {
			t.Fatalf("after a kill at step %d there are %d paged keys, and %d others", steps, paged, unpaged)
		}
		f.restart()
		f.expectContents(f.contents(), want)
	}
}
