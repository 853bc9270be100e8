package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/zeebo/xxh3"
	"go.etcd.io/bbolt"
)

// flakyDisk is a space and a store on a disk that fails its n-th operation, and loses unsynced sectors with the power.
type flakyDisk struct {
	*raft.InmemStore
	cached, durable []byte
	dirty           map[int64]bool // by sector
	syncs           int
	failIn          int // operations until the one that fails; none does while this is negative
	random          *rand.Rand
}

func newFlakyDisk(seed uint64) *flakyDisk {
	const size = 24 * sectorSize
	return &flakyDisk{InmemStore: raft.NewInmemStore(), cached: make([]byte, size), durable: make([]byte, size),
		dirty: map[int64]bool{}, failIn: -1, random: rand.New(rand.NewPCG(seed, 0))}
}

// operate runs a change. One that fails may take effect all the same.
func (d *flakyDisk) operate(change func() error) error {
	d.failIn--
	if d.failIn != -1 {
		return change()
	}
	if d.random.IntN(2) == 0 {
		_ = change()
	}
	return syscall.EIO
}

func (d *flakyDisk) Size() int64 { return int64(len(d.cached)) }

func (d *flakyDisk) ReadAt(p []byte, at int64) (int, error) { return copy(p, d.cached[at:]), nil }

func (d *flakyDisk) WriteAt(p []byte, at int64) (int, error) {
	return len(p), d.operate(func() error {
		copy(d.cached[at:at+int64(len(p))], p)
		for ; len(p) > 0; p, at = p[min(len(p), sectorSize):], at+sectorSize {
			d.dirty[at/sectorSize] = true
		}
		return nil
	})
}

// Sync takes the sectors for clean even if it fails, as Linux does.
func (d *flakyDisk) Sync() error {
	d.syncs++
	err := d.operate(func() error { return nil })
	d.writeBack(err == nil)
	return err
}

func (d *flakyDisk) writeBack(all bool) {
	for _, sector := range slices.Sorted(maps.Keys(d.dirty)) {
		if all || d.random.IntN(2) == 0 {
			copy(d.durable[sector*sectorSize:][:sectorSize], d.cached[sector*sectorSize:])
		}
	}
	clear(d.dirty)
}

func (d *flakyDisk) losePower() {
	d.writeBack(false)
	copy(d.cached, d.durable)
}

func (d *flakyDisk) StoreLogs(entries []*raft.Log) error {
	return d.operate(func() error { return d.InmemStore.StoreLogs(entries) })
}

func (d *flakyDisk) DeleteRange(first, last uint64) error {
	return d.operate(func() error { return d.InmemStore.DeleteRange(first, last) })
}

func (d *flakyDisk) open() (*tailed, error) { return newTailed(d, d, 7, func() bool { return true }) }

// contents returns a log in a form that can be compared.
func contents(t *testing.T, store raft.LogStore) (all []string) {
	t.Helper()
	first, errFirst := store.FirstIndex()
	last, errLast := store.LastIndex()
	must(t, errors.Join(errFirst, errLast))
	all = append(all, fmt.Sprint(first, " to ", last))
	for index := first; index <= last+1; index++ {
		var e raft.Log
		if err := store.GetLog(index, &e); !errors.Is(err, raft.ErrLogNotFound) {
			must(t, err)
			all = append(all, fmt.Sprintf("%d %d %v %x %x %d", e.Index, e.Term, e.Type, xxh3.Hash(e.Data), e.Extensions, e.AppendedAt.UnixNano()))
		}
	}
	return all
}

// randomChange returns something that Raft might do next to a log.
func randomChange(random *rand.Rand, log raft.LogStore) func(raft.LogStore) error {
	first, _ := log.FirstIndex()
	last, _ := log.LastIndex()
	next, longest := last+1, 3*sectorSize/2
	switch roll := random.IntN(40); {
	case roll < 4 && last > first:
		conflict := last - random.Uint64N(min(last-first, 5))
		return func(s raft.LogStore) error { return s.DeleteRange(conflict, last) }
	case roll == 4 && last > 0: // a compaction, perhaps of everything
		compacted := first + random.Uint64N(last-first+1)
		return func(s raft.LogStore) error { return s.DeleteRange(first, compacted) }
	case roll == 5:
		longest = 40 * sectorSize
	}
	entries := make([]*raft.Log, 1+random.IntN(3))
	for i := range entries {
		entries[i] = &raft.Log{Index: next + uint64(i), Term: random.Uint64(), Type: raft.LogType(random.IntN(3)), AppendedAt: time.Unix(0, random.Int64()),
			Data: bytes.Repeat([]byte{byte(1 + random.IntN(255))}, random.IntN(longest)), Extensions: make([]byte, random.IntN(2))}
	}
	return func(s raft.LogStore) error { return s.StoreLogs(entries) }
}

// A change that fails may or may not take effect. Whichever a reopening shows, no later power loss undoes it.
func TestATailedLogMatchesAPlainOneThroughFailuresAndPowerLosses(t *testing.T) {
	for seed := range uint64(60) {
		disk, twin := newFlakyDisk(seed), raft.NewInmemStore()
		store, err := disk.open()
		must(t, err)
		for step := range 100 {
			if disk.failIn < 0 {
				disk.failIn = disk.random.IntN(20)
			}
			change, before := randomChange(disk.random, twin), contents(t, twin)
			failed := change(store) != nil
			for again := failed || disk.random.IntN(10) == 0; again; again = err != nil {
				if disk.random.IntN(2) == 0 {
					disk.losePower()
				}
				disk.failIn = disk.random.IntN(10)
				store, err = disk.open()
				if err != nil && !errors.Is(err, syscall.EIO) {
					t.Fatalf("seed %d, step %d: %v", seed, step, err)
				}
			}
			got := contents(t, store)
			if failed && slices.Equal(got, before) {
				continue
			}
			must(t, change(twin))
			if want := contents(t, twin); !slices.Equal(got, want) {
				t.Fatalf("seed %d, step %d: the log holds %q, want %q", seed, step, got, want)
			}
		}
	}
}

func noop(index uint64) *raft.Log {
	return &raft.Log{Index: index, Term: 1, Type: raft.LogNoop, Data: []byte("some data")}
}

func TestAnAppendTakesOneSyncAndDamageIsNotTakenForATornEnd(t *testing.T) {
	disk := newFlakyDisk(0)
	store, err := disk.open()
	must(t, err)
	must(t, store.StoreLog(noop(1)))
	disk.syncs = 0
	for index := uint64(2); index <= 4; index++ {
		must(t, store.StoreLog(noop(index)))
	}
	if last, _ := disk.LastIndex(); disk.syncs != 3 || last != 1 {
		t.Fatalf("three appends took %d syncs, and bbolt has entries up to %d", disk.syncs, last)
	}
	for at := range 2 * sectorSize {
		if at%sectorSize < len(store.tail.encode([]*raft.Log{noop(2)})) {
			disk.cached[at] ^= 0x10
			if _, err := disk.open(); !errors.Is(err, raftfsm.ErrDamaged) {
				t.Fatalf("with byte %d damaged: %v", at, err)
			}
			disk.cached[at] ^= 0x10
		}
	}
}

func TestEntriesAfterASnapshotsGapAreKept(t *testing.T) {
	disk, twin := newFlakyDisk(0), raft.NewInmemStore()
	store, err := disk.open()
	must(t, err)
	for _, index := range []uint64{1, 2, 3, 50, 51} {
		must(t, errors.Join(store.StoreLog(noop(index)), twin.StoreLog(noop(index))))
	}
	disk.losePower()
	store, err = disk.open()
	must(t, err)
	if got, want := contents(t, store), contents(t, twin); !slices.Equal(got, want) {
		t.Fatalf("the log holds %q, want %q", got, want)
	}
}

// loneServer starts a cluster of one at a level, on a file.
func loneServer(t *testing.T, level raftfsm.Level) (node *Node, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "raft.db")
	store, err := Create(path)
	must(t, err)
	_, err = store.Found(raftfsm.Founded("cluster", raftfsm.Member{ID: "a"}, 0).AtLevel(level))
	must(t, err)
	node, err = Start(Config{ID: "a", Log: slog.New(slog.DiscardHandler), Applied: func(raftfsm.State) {}}, store)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	select {
	case <-node.Elected():
	case <-time.After(30 * time.Second):
		t.Fatal("a lone voter was not elected")
	}
	must(t, node.Barrier(t.Context()))
	return node, path
}

func note(t *testing.T, node *Node, text string) {
	t.Helper()
	_, err := node.Propose(t.Context(), raftfsm.Command{Note: &raftfsm.Note{Outcome: text}})
	must(t, err)
}

// afterAKill returns a copy of a file that is in use.
func afterAKill(t *testing.T, node *Node, path string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "raft.db")
	must(t, node.store.use(func() error {
		content, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(copied, content, 0o600))
	}))
	return copied
}

// lastWithoutTail returns the last entry that release 0.1 finds in a file.
func lastWithoutTail(t *testing.T, path string) uint64 {
	t.Helper()
	bolt, err := raftboltdb.NewBoltStore(path)
	must(t, err)
	last, err := bolt.LastIndex()
	must(t, errors.Join(err, bolt.Close()))
	return last
}

func TestTheTailIsUsedOnlyOnceNoEarlierReleaseCanOpenTheFile(t *testing.T) {
	node, path := loneServer(t, raftfsm.Level1)
	note(t, node, "at level 1")
	if last := lastWithoutTail(t, afterAKill(t, node, path)); last != node.State().Index {
		t.Fatalf("release 0.1 finds %d of %d entries", last, node.State().Index)
	}
	_, err := node.Propose(t.Context(), raftfsm.Command{Raise: &raftfsm.Raise{To: raftfsm.Level2, Pledged: []string{"a"}}})
	must(t, err)
	raised := node.State().Index
	note(t, node, "at level 2")
	copied := afterAKill(t, node, path)
	if last := lastWithoutTail(t, copied); last != raised {
		t.Fatalf("bbolt has entries up to %d, want %d", last, raised)
	}
	store, err := Open(copied)
	must(t, err)
	got, want := contents(t, store.backend), contents(t, node.guard)
	must(t, store.Close())
	if !slices.Equal(got, want) {
		t.Fatalf("after a kill the log holds %q, want %q", got, want)
	}
	if last := lastWithoutTail(t, copied); last != raised+1 {
		t.Fatalf("a clean stop left bbolt with entries up to %d, want %d", last, raised+1)
	}
}

func TestAFileOfAnEarlierReleaseGetsATail(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft.db")
	bolt, err := raftboltdb.NewBoltStore(path)
	must(t, err)
	must(t, errors.Join(bolt.StoreLog(noop(1)), bolt.Close()))
	store, err := Open(path)
	must(t, err)
	store.tailAllowed.Store(true)
	// These fill the tail several times, while bbolt's pages around it come and go.
	twin := raft.NewInmemStore()
	must(t, twin.StoreLog(noop(1)))
	for index := uint64(2); index < 70; index++ {
		entry := noop(index)
		entry.Data = bytes.Repeat([]byte{byte(index)}, 10_000)
		must(t, errors.Join(store.backend.StoreLog(entry), twin.StoreLog(entry)))
	}
	if len(store.backend.(*tailed).tail.entries) == 0 {
		t.Fatal("the tail is not in use")
	}
	must(t, store.bolt.Close()) // with no fold
	store, err = Open(path)
	must(t, err)
	got := contents(t, store.backend)
	must(t, store.Close())
	if want := contents(t, twin); !slices.Equal(got, want) {
		t.Fatalf("the log holds %q, want %q", got, want)
	}
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.View(func(tx *bbolt.Tx) error { return <-tx.Check() }), db.Close()))
}

func TestADeletedFileIsPutBackWithItsTail(t *testing.T) {
	node, path := loneServer(t, raftfsm.Level2)
	file, err := Hold(path)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	note(t, node, "in the tail")
	want := contents(t, node.guard)
	must(t, os.Remove(path))
	_ = node.store.fail(syscall.EIO) // so that Close does not fold
	must(t, node.Close())
	store, err := file.Reopen()
	must(t, err)
	got := contents(t, store.backend)
	must(t, store.Close())
	if !slices.Equal(got, want) {
		t.Fatalf("the log holds %q, want %q", got, want)
	}
}

func TestAScrubLeavesNoTraceInTheTail(t *testing.T) {
	node, path := loneServer(t, raftfsm.Level2)
	const secret = "a user's value"
	_, err := node.Decide(t.Context(), &raftfsm.Batch{Frame: []byte(secret)})
	must(t, err)
	holdsSecret := func() bool {
		content, err := os.ReadFile(path)
		must(t, err)
		return bytes.Contains(content, []byte(secret))
	}
	if !holdsSecret() {
		t.Fatal("the file never held the batch")
	}
	must(t, node.Scrub(t.Context(), node.State().Index))
	if holdsSecret() {
		t.Fatal("the file still holds the batch")
	}
	note(t, node, "the store works afterwards")
}

func TestADamagedSeedDoesNotEmptyTheTail(t *testing.T) {
	node, path := loneServer(t, raftfsm.Level2)
	note(t, node, "in the tail")
	copied := afterAKill(t, node, path)
	content, err := os.ReadFile(copied)
	must(t, err)
	content[bytes.Index(content, keyOf(node.store.backend.(*tailed).tail.seed))] ^= 1
	must(t, os.WriteFile(copied, content, 0o600))
	if _, err := Open(copied); !errors.Is(err, raftfsm.ErrDamaged) {
		t.Fatalf("the file opens with %v", err)
	}
}
