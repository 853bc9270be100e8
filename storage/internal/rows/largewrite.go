package rows

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
)

// largeWrite turns what a large key's rows lack into row writes, a batch at a time. All
// at once, they would take several times the memory of the key.
type largeWrite struct {
	*Large
	hash    uint64
	head    []byte // the key of its first row
	begun   bool
	cutRank int // of the cell that the first of cuts has reached
}

// AddLarge queues what Large.Take returned. Its rows come with the calls of Unfold.
func (q *Queue) AddLarge(space crdt.Space, hash uint64, l *Large) {
	head := q.headKey(crdt.KeyID{Space: space, Name: l.Name}, hash)
	q.large = append(q.large, largeWrite{Large: l, hash: hash, head: head})
}

// Unfold makes the rows for about size bytes of the large keys that wait. It reports whether any key did.
func (q *Queue) Unfold(size int) bool {
	if len(q.large) == 0 {
		return false
	}
	if done := q.large[0].step(q, size); done {
		q.large[0] = largeWrite{}
		q.large = q.large[1:]
	}
	return true
}

func (w *largeWrite) step(q *Queue, size int) (done bool) {
	switch {
	case !w.begun:
		w.begun = true
		if !w.Key.Empty() {
			q.putHead(w.head, w.hash, w.Key.Standing().Append([]byte{flagLarge}), w.inline, w.Sum)
		}
	case len(w.removed) > 0:
		n := min(len(w.removed), size/(len(w.head)+partFixed)+1)
		for _, p := range w.removed[:n] {
			q.deletePart(w.head, p)
		}
		w.removed = w.removed[n:]
	case len(w.cuts) > 0:
		w.listCutRows(size)
	case w.Key.Empty():
		w.deleteHead(q)
		return true
	case len(w.Name) > MaxName && !w.nameStored:
		q.putParts(w.head, crdt.Dot{}, w.Name)
		w.nameStored = true
	default:
		return !w.putAdded(q, size)
	}
	return false
}

// listCutRows moves some more of the first cut to removed.
func (w *largeWrite) listCutRows(size int) {
	first := w.cuts[0]
	var entries []crdt.Entry
	entries, w.cutRank = first.Before.Batch(w.cutRank, w.batchSize(size))
	if len(entries) == 0 {
		w.cuts[0] = cut{}
		w.cuts, w.cutRank = w.cuts[1:], 0
	}
	for _, e := range inRowOrder(entries) {
		if first.Doomed(e.Dot) && !w.added.remove(e.Dot) && !first.inline.Has(e.Dot) {
			w.removed = appendParts(w.removed, e)
		}
	}
}

func (w *largeWrite) deleteHead(q *Queue) {
	for i := uint16(0); w.nameStored && i < partCount(len(w.Name)); i++ {
		q.deletePart(w.head, part{index: i})
	}
	if w.Sum != 0 {
		q.add(w.head, nil, -w.Sum)
	}
}

func (w *largeWrite) putAdded(q *Queue, size int) (more bool) {
	entries, more := w.added.next(w.Key, w.batchSize(size))
	var encoded []byte
	for _, e := range inRowOrder(entries) {
		encoded = append(codec.AppendBytes(encoded[:0], e.Member), e.Payload...)
		q.putParts(w.head, e.Dot, encoded)
	}
	return more
}

// batchSize returns how many bytes of entries may make size bytes of rows, each of which repeats the key's name.
func (w *largeWrite) batchSize(size int) int {
	const shortEntry = 32
	return size*shortEntry/(shortEntry+len(w.head)) + 1
}

// inRowOrder sorts entries, since badger's memtable takes rows fastest in order.
func inRowOrder(entries []crdt.Entry) []crdt.Entry {
	slices.SortFunc(entries, func(a, b crdt.Entry) int { return a.Dot.Compare(b.Dot) })
	return entries
}
