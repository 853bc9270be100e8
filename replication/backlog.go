package replication

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage"
)

const (
	maxBacklog    = 32 << 20
	frameOverhead = 160
)

// backlog holds frames that came before those they depend on, so that they do
// not block the link that brings those. What does not fit is dropped, and fetched later.
type backlog struct {
	queues []*queue
	bytes  int
}

// queue is one origin's early frames, in order.
type queue struct {
	origin crdt.Origin
	frames []early
}

type early struct {
	frame   crdt.Frame
	encoded []byte
}

// add keeps a copy of a frame that is known to decode.
func (b *backlog) add(encoded []byte) {
	if b.bytes+len(encoded) > maxBacklog {
		return
	}
	e := early{encoded: bytes.Clone(encoded)}
	e.frame, _ = crdt.DecodeFrame(e.encoded)
	first := e.frame.First
	i := slices.IndexFunc(b.queues, func(q *queue) bool { return q.origin == first.Origin })
	if i < 0 {
		i, b.queues = len(b.queues), append(b.queues, &queue{origin: first.Origin})
	}
	q := b.queues[i]
	at, held := slices.BinarySearchFunc(q.frames, first.Seq, func(e early, seq uint64) int { return cmp.Compare(e.frame.First.Seq, seq) })
	if !held {
		q.frames = slices.Insert(q.frames, at, e)
		b.bytes += len(encoded) + frameOverhead
	}
}

// drain applies all that has become ready, and reports whether there was any.
func (b *backlog) drain(apply func(*crdt.Frame, []byte) storage.Outcome) (drained bool) {
	for again := true; again; {
		again = false
		for _, q := range b.queues {
			for len(q.frames) > 0 && apply(&q.frames[0].frame, q.frames[0].encoded) != storage.Early {
				b.bytes -= len(q.frames[0].encoded) + frameOverhead
				q.frames[0], q.frames = early{}, q.frames[1:]
				again, drained = true, true
			}
		}
	}
	b.queues = slices.DeleteFunc(b.queues, func(q *queue) bool { return len(q.frames) == 0 })
	return drained
}
