package storage

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

// fixture is a Store on real files and real badger, whose upkeep the test runs.
type fixture struct {
	*Store
	t       testing.TB
	opts    Options
	session *Session
	logged  *lockedBuffer
	io      *rowCounts
}

type lockedBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Write(p)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.String()
}

type rowCounts struct{ gets, puts atomic.Int64 }

type countedRows struct {
	kv.Store
	*rowCounts
}

func (c countedRows) Get(key []byte) ([]byte, error) { c.gets.Add(1); return c.Store.Get(key) }
func (c countedRows) Iterate() kv.Iterator           { return countedView{c.Store.Iterate(), c.rowCounts} }
func (c countedRows) Write(ops []kv.Op) error        { c.puts.Add(int64(len(ops))); return c.Store.Write(ops) }

type countedView struct {
	kv.Iterator
	*rowCounts
}

func (c countedView) Get(key []byte) ([]byte, error) { c.gets.Add(1); return c.Iterator.Get(key) }

func start(t testing.TB, disk bool, cacheSize int64) *fixture {
	f := &fixture{t: t, logged: new(lockedBuffer), io: new(rowCounts)}
	f.opts = Options{CacheSize: cacheSize, LogRetention: 1 << 20, MinFreeDisk: 1, Log: slog.New(slog.NewTextHandler(f.logged, nil))}
	if disk {
		f.opts.Dir = t.TempDir()
	}
	world := *realWorld()
	open := world.OpenRows
	world.real, world.OpenRows = false, func(dir string) (kv.Store, error) {
		store, err := open(dir)
		return countedRows{store, f.io}, err
	}
	f.opts.World = &world
	f.check(f.open())
	t.Cleanup(func() { f.check(f.Close()) })
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) open() error {
	store, err := Open(f.opts)
	if err == nil {
		f.Store, f.session = store, store.NewSession()
	}
	return err
}

func (f *fixture) restart() {
	f.t.Helper()
	f.check(f.Close())
	f.check(f.open())
}

// kill drops the Store with no mark of a clean stop.
func (f *fixture) kill() {
	f.DB().end(nil)
	f.check(f.Close())
}

func key(t crdt.Type, name string) crdt.KeyID {
	return crdt.KeyID{Space: crdt.NewSpace(0, t), Name: []byte(name)}
}

func (f *fixture) try(id crdt.KeyID, command func(*crdt.Key, *crdt.Change)) error {
	err := f.session.Write(id, func(k *crdt.Key, c *crdt.Change) error { command(k, c); return nil })
	f.check(f.session.Commit())
	return err
}

func (f *fixture) write(id crdt.KeyID, command func(*crdt.Key, *crdt.Change)) {
	f.t.Helper()
	f.check(f.try(id, command))
}

// command is write as a client's command makes it: within a budget, or else on a draft.
func (f *fixture) command(id crdt.KeyID, command func(*crdt.Key, *crdt.Change)) {
	f.t.Helper()
	f.check(errors.Join(runCommand(f.session, id, command), f.session.Commit()))
}

func runCommand(s *Session, id crdt.KeyID, command func(*crdt.Key, *crdt.Change)) error {
	return s.Atomically(Intent{Keys: []crdt.KeyID{id}, Writes: true, Growth: 1}, func() error {
		return s.Write(id, func(k *crdt.Key, c *crdt.Change) error { command(k, c); return nil })
	})
}

// look is command for a read.
func (f *fixture) look(id crdt.KeyID, read func(*crdt.Key)) {
	f.t.Helper()
	err := f.session.Atomically(Intent{Keys: []crdt.KeyID{id}}, func() error {
		k, err := f.session.Read(id)
		if err == nil {
			read(k)
		}
		return err
	})
	f.check(errors.Join(err, f.session.Commit()))
}

func (f *fixture) set(name, value string) {
	f.t.Helper()
	f.write(key(crdt.MVReg, name), func(k *crdt.Key, c *crdt.Change) { crdt.MVRegSet(k, c, []byte(value)) })
}

func (f *fixture) setMany(n int) {
	f.t.Helper()
	for i := range n {
		f.set(fmt.Sprint("key", i), "value")
	}
}

func (f *fixture) remove(id crdt.KeyID) {
	f.t.Helper()
	f.check(f.session.Shrink(id, func(k *crdt.Key, c *crdt.Change) error { crdt.Delete(k, c, id.Space.Type()); return nil }))
	f.check(f.session.Commit())
}

func (f *fixture) expect(name, want string) {
	f.t.Helper()
	k, err := f.session.Read(key(crdt.MVReg, name))
	got := ""
	if err == nil {
		got = string(bytes.Join(crdt.MVRegGet(k), []byte(",")))
	}
	f.session.Unlock()
	if got != want || err != nil {
		f.t.Fatalf("%.40s: got %.40q, %v; want %.40q", name, got, err, want)
	}
}

func (f *fixture) checkpoint() {
	f.t.Helper()
	for range 2 { // one may be under way
		for done := false; !done; {
			var err error
			done, err = f.DB().StepCheckpoint()
			f.check(err)
		}
	}
}

func (f *fixture) scan(space crdt.Space, count int, between func()) (names []string) {
	f.t.Helper()
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		page, next, err := f.session.Scan(space, cursor, count)
		f.session.Unlock()
		f.check(err)
		for _, name := range page {
			names = append(names, string(name))
		}
		cursor = next
		between()
	}
	slices.Sort(names)
	return names
}

// contents is every key's entries, by encoded key.
type contents map[string]string

func (c contents) put(id crdt.KeyID, k *crdt.Key) error {
	var entries []byte
	for e := range k.Entries {
		entries = e.Append(entries)
	}
	c[string(id.Append(nil))] = string(entries)
	if k.Empty() {
		delete(c, string(id.Append(nil)))
	}
	return nil
}

func (f *fixture) snapshot() *Snapshot {
	f.t.Helper()
	s, err := f.DB().Snapshot()
	f.check(err)
	return s
}

func (f *fixture) read(s *Snapshot, at crdt.Vector) contents {
	f.t.Helper()
	defer s.Close()
	c := contents{}
	f.check(s.ReadAt(at, func(id crdt.KeyID, k *crdt.Key) error {
		if _, twice := c[string(id.Append(nil))]; twice {
			return fmt.Errorf("%q came twice", id.Name)
		}
		return c.put(id, k)
	}))
	return c
}

func (f *fixture) contents() contents { f.t.Helper(); return f.read(f.snapshot(), nil) }

func (f *fixture) expectContents(got, want contents) {
	f.t.Helper()
	if !maps.Equal(got, want) {
		f.t.Fatalf("got %d keys that differ from the %d wanted", len(got), len(want))
	}
}
