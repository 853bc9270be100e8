package archive

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/replication"
)

// keepingUp is how old its latest write may be when a file is closed, for its writer to count as keeping up.
const keepingUp = 250 * time.Millisecond

// Writer turns a stream's events into log files. It holds them until Publish, so
// the caller bounds Size. One Publish at a time may run beside the other methods.
type Writer struct {
	store  blob.Store
	source Source

	mu      sync.Mutex
	next    name // of the open file
	from    crdt.Vector
	vector  crdt.Vector
	body    []byte
	spare   []byte
	missing []string
	last    name // of the last file closed; zero before the first
	filled  bool // the last file closed had reached FileTarget
	queue   []*closedFile
	broken  error // the events had a hole, so nothing after it may be stored

	published     crdt.Frontier
	publishedTime crdt.Time
}

// closedFile no longer changes, so that a retry puts the same bytes under the same name.
type closedFile struct {
	header
	name name
	body []byte
	// encoded is kept from the first try, since no two encryptions of a body are alike. Only Publish uses it.
	encoded []byte
}

func (f *closedFile) put(ctx context.Context, store blob.Store) (err error) {
	if f.encoded == nil {
		f.encoded, err = encodeData(f.header, f.body)
	}
	if err != nil {
		return err
	}
	return store.Put(ctx, f.Name, f.encoded)
}

// NewWriter returns a Writer for the events that follow from. After a Gap, make a new one.
func NewWriter(store blob.Store, source Source, from crdt.Frontier) *Writer {
	from.Vector = from.Vector.Clone()
	return &Writer{
		store: store, source: source, from: from.Vector, vector: from.Vector.Clone(), published: from,
		next: name{cluster: source.ClusterID, epoch: from.Epoch, writer: newWriterID()},
	}
}

// Add takes the next event, and keeps no part of it. If it does not follow the
// last, Publish stores what came before and then fails for good.
func (w *Writer) Add(e replication.FeedEvent) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.broken != nil || e.Kind == replication.FeedGap || e.Epoch < w.next.epoch:
	case e.Epoch > w.next.epoch:
		w.broken = fmt.Errorf("the stream went from epoch %d to %d with no flush between", w.next.epoch, e.Epoch)
	case e.Kind == replication.FeedFrames:
		w.broken = w.addFrames(e.Frames)
	case e.Kind == replication.FeedMark:
		w.missing = slices.Clone(e.Missing)
		if len(e.Missing) == 0 {
			w.next.time = max(w.next.time, e.Time)
		}
	case e.Kind == replication.FeedFlush:
		w.addFlush(e)
	}
}

func (w *Writer) addFrames(frames []byte) error {
	for r := codec.NewReader(frames); r.More(); {
		encoded := r.Bytes()
		f, err := crdt.PeekFrame(encoded)
		switch {
		case err != nil:
			return fmt.Errorf("a frame of the stream: %w", err)
		case w.vector.Has(f.Last()):
			continue
		case f.Epoch != w.next.epoch || !f.Ready(w.vector):
			return fmt.Errorf("the stream left out frames before %d of origin %x", f.First.Seq, f.First.Origin)
		}
		w.vector.Advance(f.Last())
		w.next.latest = max(w.next.latest, f.Time)
		w.body = codec.AppendBytes(w.body, encoded)
		if len(w.body) >= FileTarget {
			w.closeFile()
		}
	}
	return nil
}

// addFlush puts the flush after every write that it deleted, whatever the members' clocks say.
func (w *Writer) addFlush(e replication.FeedEvent) {
	at := max(e.Time, w.next.end()+1)
	w.next.time, w.missing = at-1, slices.Clone(e.Missing)
	w.closeFile()
	w.next = name{cluster: w.next.cluster, epoch: w.next.epoch + 1, writer: w.next.writer, time: at}
	previous := w.last
	w.last = w.next.sibling(flushFile, 0)
	h := header{Name: w.last.String(), Source: w.source, Missing: w.missing, Previous: previous.String(), Start: e.Next}
	w.queue = append(w.queue, &closedFile{header: h, name: w.last})
	w.from, w.vector, w.missing = nil, nil, nil
}

func (w *Writer) closeFile() {
	h := header{Name: w.next.String(), Source: w.source, From: w.from, Vector: w.vector.Clone(), Missing: w.missing}
	if w.last != (name{}) {
		h.Previous = w.last.String()
	}
	// Files fill only under heavy writes, which need the processors. But a writer that is behind
	// may be held up by its destination, and larger files would then put it further behind.
	filled := len(w.body) >= FileTarget
	h.hurried, w.filled = (filled || w.filled) && time.Since(w.next.latest.Wall()) < keepingUp, filled
	w.queue = append(w.queue, &closedFile{header: h, name: w.next, body: w.body})
	w.last, w.from, w.body, w.spare = w.next, h.Vector, w.spare, nil
	w.next.seq++
}

// Pending reports whether there is something worth a file: frames, a flush, or the
// first complete mark past those or past the start. So an idle cluster writes none.
func (w *Writer) Pending() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	owed := w.last.time <= w.next.latest || w.last.kind == flushFile
	return len(w.body) > 0 || len(w.queue) > 0 || w.broken != nil || owed && w.next.time > max(w.last.time, w.next.latest)
}

// Size is the bytes of frames that have yet to be published.
func (w *Writer) Size() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	size := len(w.body)
	for _, f := range w.queue {
		size += len(f.body)
	}
	return size
}

// Publish stores all that has been added, even if only the time has moved. After
// an error it may be called again.
func (w *Writer) Publish(ctx context.Context) error {
	if err := w.PublishClosed(ctx); err != nil { // first, so that failed tries do not each close a file
		return err
	}
	w.mu.Lock()
	if len(w.body) > 0 || w.next.time > w.last.time {
		w.closeFile()
	}
	broken := w.broken
	w.mu.Unlock()
	if err := w.PublishClosed(ctx); err != nil {
		return err
	}
	return broken
}

// PublishClosed is Publish for only the files that are full or have ended. It leaves less than FileTarget.
// It stores them in order, so that a hole always means a loss.
func (w *Writer) PublishClosed(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for range len(w.queue) {
		f := w.queue[0]
		w.mu.Unlock()
		err := f.put(ctx, w.store)
		w.mu.Lock()
		if err != nil {
			return err
		}
		w.queue = slices.Delete(w.queue, 0, 1)
		w.published, w.publishedTime = crdt.Frontier{Epoch: f.name.epoch, Vector: f.Vector}, f.name.time
		if cap(f.body) <= 2*FileTarget {
			w.spare = f.body[:0]
		}
	}
	return nil
}

// Published returns how far the stored files go, and the time up to which they
// hold every write. That is 0 until a complete mark or a flush has been stored.
func (w *Writer) Published() (crdt.Frontier, crdt.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return crdt.Frontier{Epoch: w.published.Epoch, Vector: w.published.Vector.Clone()}, w.publishedTime
}

// Claim returns what a lease may say of the stored files. It reports false while
// some of what was added is not stored, and before the first complete mark.
func (w *Writer) Claim() (Claim, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.body) > 0 || len(w.queue) > 0 || w.broken != nil || w.next.time == 0 {
		return Claim{}, false
	}
	claim := Claim{Frontier: crdt.Frontier{Epoch: w.next.epoch, Vector: w.vector.Clone()}, Through: w.next.time}
	if w.last != (name{}) {
		claim.File = w.last.String()
	}
	return claim, true
}
