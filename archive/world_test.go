package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/agekey"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

var errOutage = errors.New("outage")

// shelf is a destination in memory.
type shelf struct {
	mu    sync.Mutex
	files map[string][]byte
	gets  int
	fail  func() bool // of a Put, which may have worked, or a Delete; may be nil
}

func (*shelf) String() string { return "shelf" }

func (s *shelf) Put(_ context.Context, name string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fail != nil && s.fail() {
		return errOutage
	}
	if old, ok := s.files[name]; ok && !bytes.Equal(old, data) {
		panic(name + " was rewritten")
	}
	s.files[name] = data
	if s.fail != nil && s.fail() {
		return errOutage
	}
	return nil
}

func (s *shelf) Get(_ context.Context, name string) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gets++
	if data, ok := s.files[name]; ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return nil, blob.ErrNotFound
}

func (s *shelf) names() []string { return slices.Sorted(maps.Keys(s.files)) }

func (s *shelf) List(_ context.Context, prefix string) iter.Seq2[blob.Info, error] {
	return func(yield func(blob.Info, error) bool) {
		for _, name := range s.names() {
			if strings.HasPrefix(name, prefix) && !yield(blob.Info{Name: name, Size: int64(len(s.files[name]))}, nil) {
				return
			}
		}
	}
}

func (s *shelf) Delete(_ context.Context, name string) error {
	if s.fail != nil && s.fail() {
		return errOutage
	}
	delete(s.files, name)
	return nil
}

var journalKey = crdt.KeyID{Space: crdt.NewSpace(0, crdt.TLog), Name: []byte("k")}

// world is a cluster's history, in which each write adds its own time to one log.
type world struct {
	t          *testing.T
	random     *rand.Rand
	shelf      *shelf
	source     Source
	identities agekey.Identities // of whoever reads the shelf
	now        crdt.Time
	value      []byte // of each write
	epochs     [][]crdt.Frame
	flushes    []crdt.Time // that ended each epoch
}

func newWorld(t *testing.T, seed uint64) *world {
	return &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), shelf: &shelf{files: map[string][]byte{}},
		source: Source{ClusterID: "c1", Tag: "default", Run: "run"}, now: crdt.TimeOf(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)), epochs: make([][]crdt.Frame, 1),
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) location() Location { return Location{Store: w.shelf, Identities: w.identities} }

func (w *world) tick() crdt.Time { w.now += 2; return w.now }

func (w *world) head() crdt.Frontier {
	c := crdt.Frontier{Epoch: uint64(len(w.flushes))}
	for _, f := range w.epochs[c.Epoch] {
		c.Vector.Advance(f.Last())
	}
	return c
}

func (w *world) write() {
	head, origin := w.head(), crdt.Origin(1+w.random.IntN(3))
	f := crdt.Frame{Epoch: head.Epoch, First: crdt.Dot{Origin: origin, Seq: head.Vector.Get(origin) + 1}, Count: 1, Time: w.tick()}
	if w.random.IntN(4) == 0 {
		f.Deps = head.Vector
	}
	var change crdt.Change
	change.Reset(f.First)
	crdt.TLogInsert(new(crdt.Key), &change, crdt.Stamped{Time: uint64(f.Time), Value: w.value})
	edit := change.Edit(journalKey)
	f.Body = edit.Append(nil)
	w.epochs[head.Epoch] = append(w.epochs[head.Epoch], f)
}

func (w *world) flush() { w.epochs, w.flushes = append(w.epochs, nil), append(w.flushes, w.tick()) }

// at is the model: the writes that a restore to a moment must give.
func (w *world) at(moment crdt.Time) (writes []crdt.Time) {
	epoch, _ := slices.BinarySearch(w.flushes, moment+1)
	for _, f := range w.epochs[epoch] {
		if f.Time <= moment {
			writes = append(writes, f.Time)
		}
	}
	return writes
}

func (w *world) memoryStore() *storage.Store {
	store, err := storage.Open(storage.Options{CacheSize: 4 << 20, LogRetention: 1 << 20})
	w.must(err)
	return store
}

// snapshot is taken on a member that has come to a cursor.
func (w *world) snapshot(c crdt.Frontier) error {
	store := w.memoryStore()
	defer func() { w.must(store.Close()) }()
	_, err := store.Advance(c.Epoch, false)
	w.must(err)
	var clock crdt.Time
	for _, f := range w.epochs[c.Epoch] {
		if c.Vector.Has(f.Last()) {
			clock = f.Time
			_, err := store.DB().Apply(&f, f.Append(nil))
			w.must(err)
		}
	}
	x, err := store.DB().Export(nil)
	w.must(err)
	defer x.Close()
	x.Clock = clock // the store's has seen the real time
	return writeSnapshot(w.t.Context(), w.shelf, w.source, &Export{Export: x}, w.tick(), nil)
}

func (w *world) restore(at *time.Time) (*Point, []crdt.Time, error) {
	p, err := w.location().Find(w.t.Context(), at, false)
	if err != nil {
		return nil, nil, err
	}
	scratch := Scratch{store: w.memoryStore()}
	defer func() { w.must(scratch.store.Close()) }()
	if _, err := scratch.store.Advance(p.chain.epoch, false); err != nil {
		return nil, nil, err
	}
	if _, err := p.Read(w.t.Context(), &scratchBuilder{db: scratch.store.DB()}); err != nil {
		return nil, nil, err
	}
	var writes []crdt.Time
	err = scratch.Each(w.t.Context(), func(_ crdt.KeyID, k *crdt.Key) error {
		for pair := range crdt.TLogGet(k, crdt.TLogSize(k)) {
			writes = append(writes, crdt.Time(pair.Time))
		}
		return nil
	})
	slices.Reverse(writes)
	return p, writes, err
}

// reader is a backup job. It gets the frames in an order of its own.
type reader struct {
	*Writer
	w  *world
	at crdt.Frontier
}

func (w *world) follow(from crdt.Frontier) *reader {
	return &reader{NewWriter(w.shelf, w.source, from), w, from.Clone()}
}

// step gives the Writer a frame or a flush if there is one, and then a mark. It reports whether there was.
func (r *reader) step() bool {
	w, epoch := r.w, r.at.Epoch
	ready := slices.DeleteFunc(slices.Clone(w.epochs[epoch]), func(f crdt.Frame) bool { return !f.Ready(r.at.Vector) })
	ended := int(epoch) < len(w.flushes)
	switch {
	case len(ready) > 0:
		f := ready[w.random.IntN(len(ready))]
		r.Add(replication.FeedEvent{Kind: replication.FeedFrames, Epoch: epoch, Time: f.Time, Frames: codec.AppendBytes(nil, f.Append(nil))})
		r.at.Vector.Advance(f.Last())
		r.Add(replication.FeedEvent{Kind: replication.FeedMark, Epoch: epoch, Time: w.now, Missing: []string{"slow"}})
		if w.random.IntN(2) == 0 {
			r.Add(replication.FeedEvent{Kind: replication.FeedMark, Epoch: epoch, Time: ready[0].Time - 1})
		}
	case ended:
		r.Add(replication.FeedEvent{Kind: replication.FeedFlush, Epoch: epoch, Time: w.flushes[epoch]})
		r.at = crdt.Frontier{Epoch: epoch + 1}
	default:
		r.Add(replication.FeedEvent{Kind: replication.FeedMark, Epoch: epoch, Time: w.tick()})
	}
	return len(ready) > 0 || ended
}

func (r *reader) catchUp() {
	for r.step() {
		continue
	}
	r.w.must(r.Publish(r.w.t.Context()))
}
