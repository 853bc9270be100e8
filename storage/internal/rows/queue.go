package rows

import (
	"encoding/binary"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

// Queue is row writes that wait their turn. A crash may cut it anywhere, so
// they are ordered such that every prefix leaves readable keys: a head is
// written before its parts and deleted after them, and a first part, which
// makes its entry or page exist, is written last and deleted first.
//
// Its memory comes free only when all its rows have been written, so the caller adds none to a queue that it has begun to write.
type Queue struct {
	ops   []kv.Op
	notes []opNote
	front int // the ops before it have been written
	bytes int

	// The keys and values lie in chunks, which are used again once the queue has been emptied.
	chunks [][]byte
	inUse  int     // of the chunks
	arena  []byte  // what is left of the last of those
	batch  []kv.Op // a buffer of Store.Write

	// These serve Unfold.
	large   []*largeWrite // keys whose rows are yet to be made
	limit   int
	resume  func() (struct{}, bool) // goes on with the first of them; nil until that has begun
	stop    func()
	failure error
}

type opNote struct {
	sum  uint32 // what the op adds to the sum over all rows
	tied bool   // it goes in the same transaction as the next
}

// chunkSize is that of most chunks. The first are smaller, since most checkpoints are.
const chunkSize = 256 << 10

// maxTied is more than the parts of the longest name.
const maxTied = 2000

// Bytes is the size of the waiting keys and values.
func (q *Queue) Bytes() int { return q.bytes }

// Empty reports whether nothing waits.
func (q *Queue) Empty() bool { return len(q.ops) == 0 && len(q.large) == 0 }

// room returns an empty slice that can take n bytes without allocating.
func (q *Queue) room(n int) []byte {
	if len(q.arena) < n {
		if q.inUse == len(q.chunks) {
			q.chunks = append(q.chunks, nil)
		}
		if len(q.chunks[q.inUse]) < n {
			q.chunks[q.inUse] = make([]byte, max(n, min(q.bytes, chunkSize)))
		}
		q.arena = q.chunks[q.inUse]
		q.inUse++
	}
	b := q.arena[:0:n]
	q.arena = q.arena[n:]
	return b
}

func (q *Queue) add(key, value []byte, sum uint32) {
	if value != nil {
		value = binary.BigEndian.AppendUint32(value, checksum(key, value))
	}
	if n := len(q.ops); n == cap(q.ops) { // append would grow them in small steps, each of which is garbage
		q.ops, q.notes = slices.Grow(q.ops, n), slices.Grow(q.notes, n)
	}
	q.ops, q.notes = append(q.ops, kv.Op{Key: key, Value: value}), append(q.notes, opNote{sum: sum})
	q.bytes += len(key) + len(value)
}

func (q *Queue) tieToNext() { q.notes[len(q.notes)-1].tied = true }

func (q *Queue) headKey(id crdt.KeyID, hash uint64) []byte {
	return appendHeadKey(q.room(headFixed+min(len(id.Name), MaxName)), id, hash)
}

func (q *Queue) putHead(key []byte, hash uint64, prefix, packed []byte, oldSum uint32) {
	q.add(key, append(append(q.room(len(prefix)+len(packed)+4), prefix...), packed...), HeadSum(hash, packed)-oldSum)
}

// AddSmall queues a packed key whose stored head has the sum oldSum.
func (q *Queue) AddSmall(id crdt.KeyID, hash uint64, packed []byte, oldSum uint32) {
	if len(packed) > 0 {
		q.putHead(q.headKey(id, hash), hash, []byte{0}, packed, oldSum)
	} else if oldSum != 0 {
		q.add(q.headKey(id, hash), nil, -oldSum)
	}
}

func (q *Queue) partKey(head []byte, p part) []byte {
	return p.append(append(q.room(len(head)+partFixed), head...))
}

func (q *Queue) deletePart(head []byte, p part) {
	key := q.partKey(head, p)
	q.add(key, nil, -partSum(key))
}

// putPart queues one part of whole.
func (q *Queue) putPart(head []byte, p part, whole []byte) {
	start := int(p.index) * partSize
	key, piece := q.partKey(head, p), whole[start:min(len(whole), start+partSize)]
	q.add(key, append(binary.BigEndian.AppendUint16(q.room(len(piece)+6), partCount(len(whole))), piece...), partSum(key))
}

// prefix returns the next transaction: at least one row, if there is one.
func (q *Queue) prefix(maxBytes int) (ops []kv.Op, size int, sum uint32) {
	ops, notes, n := q.ops[q.front:], q.notes[q.front:], 0
	for ; n < len(ops) && (n == 0 || notes[n-1].tied || size < maxBytes && n < kv.MaxOps-maxTied); n++ {
		size += len(ops[n].Key) + len(ops[n].Value)
		sum += notes[n].sum
	}
	return ops[:n], size, sum
}

// drop takes n rows that have been written from the front.
func (q *Queue) drop(n, size int) {
	q.front, q.bytes = q.front+n, q.bytes-size
	if q.front == len(q.ops) {
		q.ops, q.notes, q.front, q.inUse, q.arena = q.ops[:0], q.notes[:0], 0, 0, nil
	}
}
