package rows

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/chunk"
)

// largeWrite brings the rows of one large key up to date, by comparing the key with them. It
// adds what is new, then switches the head, and only then deletes. So wherever a crash cuts
// it, a paged key is as it was or as it is, and one of format 1 lacks no entry.
type largeWrite struct {
	*Large
	q    *Queue
	hash uint64
	head []byte // the key of its first row

	view   *View // of the rows before it began; nil if there were none
	old    head  // the head there
	stored crdt.PageID
	sum    uint32 // of the head as the queue leaves it

	pause func() bool // lets the queue be written; see Unfold
}

// AddLarge queues what Large.Take returned. Its rows come with the calls of Unfold.
func (q *Queue) AddLarge(space crdt.Space, hash uint64, l *Large) {
	head := appendHeadKey(nil, crdt.KeyID{Space: space, Name: l.Name}, hash) // it outlasts the queue's chunks
	q.large = append(q.large, &largeWrite{Large: l, q: q, hash: hash, head: head})
}

// Unfold makes rows for the large keys that wait, until the queue holds size bytes or none is left. All at
// once, they would take as much memory as the keys. The store is nil if it has never been written.
// A failure is a ReadError, and is final.
func (q *Queue) Unfold(store *Store, size int) error {
	for q.limit = size; q.failure == nil && q.bytes < size && len(q.large) > 0; {
		if q.resume == nil {
			q.resume, q.stop = iter.Pull(func(yield func(struct{}) bool) {
				q.large[0].pause = func() bool { return yield(struct{}{}) }
				q.failure = q.large[0].run(store)
			})
		}
		if _, paused := q.resume(); !paused && q.failure == nil {
			q.large[0], q.resume = nil, nil
			q.large = q.large[1:]
		}
	}
	return q.failure
}

// Detach makes the rest of the rows of a large key that Unfold has begun. The Queue then needs
// no View of that store, and can be written to a copy of it.
func (q *Queue) Detach() error {
	if q.resume != nil && q.failure == nil {
		q.limit = math.MaxInt
		q.resume()
		q.large, q.resume = q.large[1:], nil
	}
	return q.failure
}

// Close releases a Queue that will not be written to its end.
func (q *Queue) Close() {
	if q.resume != nil {
		q.stop()
	}
}

func (w *largeWrite) run(store *Store) (err error) {
	defer Catch(&err)
	if w.HasRows {
		w.view, err = store.View()
		check(err)
		defer w.view.Close()
		w.Key.SetPager(w.view.pager(w.head))
		w.readHead()
	}
	switch {
	case w.Key.Empty():
		w.deleteAll()
	case w.Paged:
		w.writePages()
	default:
		w.writeEntries()
	}
	return nil
}

func check(err error) {
	if err != nil {
		Abandon(ReadError{err})
	}
}

// breathe comes between rows.
func (w *largeWrite) breathe() {
	if w.q.bytes >= w.q.limit && !w.pause() {
		Abandon(ErrClosed)
	}
}

func (w *largeWrite) readHead() {
	value, err := w.view.get(w.head)
	if err == nil && value == nil {
		err = errNoHead
	}
	check(err)
	w.old = readHead(value)
	w.sum = HeadSum(w.hash, w.old.body)
}

func (w *largeWrite) putHead(flags byte, body []byte) {
	w.q.putHead(w.head, w.hash, w.Key.Standing().Append([]byte{flags}), body, w.sum)
	w.sum = HeadSum(w.hash, body)
}

func (w *largeWrite) putParts(dot crdt.Dot, b []byte) {
	for i := int(partCount(len(b))) - 1; i >= 0; i-- {
		w.q.putPart(w.head, part{dot, uint16(i)}, b)
		w.breathe()
	}
}

// storedParts returns how many parts the old rows hold under a dot.
func (w *largeWrite) storedParts(dot crdt.Dot) uint16 {
	_, count, err := getter(w.view.get).firstPart(w.head, dot)
	check(err)
	return count
}

// eachRow visits the old rows that follow the head. It says of each whether a crash has left it
// behind: as part of something that is not whole, or as a page that no head came to name.
func (w *largeWrite) eachRow(visit func(p part, stray bool)) {
	if !w.old.large {
		return
	}
	w.view.it.Seek(append(bytes.Clone(w.head), 0))
	for next := (part{}); ; {
		key, value, err := w.view.next()
		check(err)
		suffix, inside := bytes.CutPrefix(key, w.head)
		if !inside {
			return
		}
		p, _, _ := readPart(suffix, value)
		whole := p.index == 0 || p == next
		if whole {
			next = part{p.dot, p.index + 1}
		}
		visit(p, !whole || p.dot.Origin == 0 && p.dot.Seq > uint64(w.stored))
		w.breathe()
	}
}

// deleteRows deletes the old rows that are neither stray, nor the name, nor wanted.
func (w *largeWrite) deleteRows(wanted chunk.Dots) {
	w.eachRow(func(p part, stray bool) {
		if !stray && p.dot != nameDot && !wanted.Has(p.dot) {
			w.q.deletePart(w.head, p)
		}
	})
}

// begin makes the key ready for new parts, and returns the dots that have some.
// A tidy paged key needs nothing.
func (w *largeWrite) begin() (stored chunk.Dots) {
	stored = chunk.Dots{}
	w.eachRow(func(p part, stray bool) {
		if stray { // or the sum would count it twice when it is written again
			w.q.deletePart(w.head, p)
		} else {
			stored.Add(p.dot)
		}
	})
	if !w.old.large {
		w.putHead(flagLarge, w.old.body)
	}
	if len(w.Name) > MaxName && !stored.Has(nameDot) {
		w.putParts(nameDot, w.Name)
	}
	return stored
}

// writePages stores the pages that are newer than the old root. This is also how a key leaves format 1.
func (w *largeWrite) writePages() {
	var before *crdt.Key
	if w.old.paged {
		var err error
		before, err = crdt.DecodeRoot(w.old.body, w.view.pager(w.head))
		check(err)
		w.stored = before.LastPage()
	}
	tidy := w.old.paged && !w.Untidy
	if !tidy {
		w.begin()
	}
	var fresh []crdt.Page
	kept := chunk.Dots{} // the old pages that a new one, or the root, leads to
	w.Key.WalkPages(func(page crdt.Page) bool {
		if page.ID <= w.stored {
			kept.Add(pageDot(page.ID))
			return !tidy
		}
		fresh = append(fresh, page)
		return true
	})
	// In the order of their rows, they make tables that overlap nothing.
	slices.SortFunc(fresh, func(a, b crdt.Page) int { return cmp.Compare(a.ID, b.ID) })
	var encoded []byte
	for _, page := range fresh {
		encoded = page.Append(encoded[:0])
		w.putParts(pageDot(page.ID), encoded)
	}
	w.putHead(flagLarge|flagPaged, w.Key.AppendRoot(nil))
	if !tidy {
		w.deleteRows(kept)
		return
	}
	before.WalkPages(func(page crdt.Page) bool {
		dot := pageDot(page.ID)
		if kept.Has(dot) {
			return false
		}
		for i := range w.storedParts(dot) {
			w.q.deletePart(w.head, part{dot, i})
		}
		w.breathe()
		return true
	})
}

// writeEntries writes format 1, for as long as release 0.1 must be able to read the rows. It reads the
// whole key. The entries that the key had while it was small stay in its head.
func (w *largeWrite) writeEntries() {
	stored, live := w.begin(), chunk.Dots{}
	var inHead crdt.Key
	inHead.Load(w.old.body)
	for e := range inHead.Entries {
		stored.Add(e.Dot)
	}
	var encoded []byte
	for e := range w.Key.Entries {
		live.Add(e.Dot)
		if !stored.Has(e.Dot) {
			encoded = append(codec.AppendBytes(encoded[:0], e.Member), e.Payload...)
			w.putParts(e.Dot, encoded)
		}
	}
	inHead.Drop(func(d crdt.Dot) bool { return !live.Has(d) })
	w.putHead(flagLarge, inHead.Packed())
	w.deleteRows(live)
}

// deleteAll first makes the head name no page. A long name goes in one transaction with the head, or
// a crash could leave a row that no command can name.
func (w *largeWrite) deleteAll() {
	if w.view == nil {
		return
	}
	if w.old.paged {
		w.putHead(flagLarge, nil)
	}
	var name []part
	w.eachRow(func(p part, _ bool) {
		if p.dot == nameDot {
			name = append(name, p)
		} else {
			w.q.deletePart(w.head, p)
		}
	})
	for _, p := range name {
		w.q.deletePart(w.head, p)
		w.q.tieToNext()
	}
	w.q.add(w.head, nil, -w.sum)
}
