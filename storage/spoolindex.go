package storage

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/chunk"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// pieceNumber counts the pieces of a transfer in the order in which they came.
type pieceNumber struct {
	key   uint64 // how many keys came before the piece's own
	piece int    // how many pieces of that key came before it
}

func (n pieceNumber) compare(o pieceNumber) int {
	return cmp.Or(cmp.Compare(n.key, o.key), cmp.Compare(n.piece, o.piece))
}

// after returns the number of the piece that follows p, whose own is n.
func (n pieceNumber) after(p chunk.Piece) pieceNumber {
	if p.More {
		return pieceNumber{n.key, n.piece + 1}
	}
	return pieceNumber{key: n.key + 1}
}

// chunkStart is where a chunk lies in a spool, and the number of its first piece.
type chunkStart struct {
	position uint64
	first    pieceNumber
}

// spoolIndex finds a key in a spool. It is built while the transfer arrives, and never stored,
// because a recovery applies a transfer whole before any client is served.
type spoolIndex struct {
	limit  int // of keys; past it the index gives up, and holds nothing
	gaveUp bool
	keys   []uint64 // half of each key's hash, above its pieceNumber.key; in order once it is sealed
	chunks []chunkStart
}

const keyNumberMask = math.MaxUint32

// newSpoolIndex returns an index that takes at most an eighth of the memory that the cache may, or 8 MiB.
func newSpoolIndex(cacheSize int64) *spoolIndex {
	const bytesPerKey, leastKeys = 8, 1 << 20
	return &spoolIndex{limit: int(min(max(cacheSize/8/bytesPerKey, leastKeys), math.MaxInt32))}
}

// add notes a piece of the key with a hash, in the chunk at a position.
func (x *spoolIndex) add(position, hash uint64, n pieceNumber) {
	if x.gaveUp || n.key >= uint64(x.limit) {
		*x = spoolIndex{gaveUp: true}
		return
	}
	if len(x.chunks) == 0 || x.chunks[len(x.chunks)-1].position != position {
		x.chunks = append(x.chunks, chunkStart{position, n})
	}
	if n.piece == 0 {
		x.keys = append(x.keys, hash&^keyNumberMask|n.key)
	}
}

// seal comes after the last add, and before the first lookup.
func (x *spoolIndex) seal() { slices.Sort(x.keys) }

// candidates returns the numbers of the keys that may have a hash.
func (x *spoolIndex) candidates(hash uint64) (keys []uint64) {
	hash &^= keyNumberMask
	first, _ := slices.BinarySearch(x.keys, hash)
	for _, entry := range x.keys[first:] {
		if entry&^keyNumberMask != hash {
			break
		}
		keys = append(keys, entry&keyNumberMask)
	}
	return keys
}

// chunkOf returns the chunk that holds a piece.
func (x *spoolIndex) chunkOf(n pieceNumber) chunkStart {
	i, found := slices.BinarySearchFunc(x.chunks, n, func(c chunkStart, n pieceNumber) int { return c.first.compare(n) })
	if !found {
		i--
	}
	return x.chunks[i]
}

// pieceReader reads the pieces of a spool in order.
type pieceReader struct {
	chunks *wal.Reader
	number pieceNumber // of the next piece
	body   []byte      // what is left of the current chunk
	ended  bool
}

func (s *spool) piecesFrom(start chunkStart) *pieceReader {
	return &pieceReader{chunks: s.log.Reader(start.position), number: start.first}
}

// nextChunk moves on once the current chunk is used up. After an error it can be called again.
func (r *pieceReader) nextChunk() error {
	if len(r.body) > 0 {
		return nil
	}
	position := r.chunks.Position()
	record, ok, err := r.chunks.Next()
	kind := chunk.Keys
	if ok && record.Kind == chunkRecord {
		kind, r.body, err = chunk.Decode(record.Body)
	}
	if err != nil {
		r.chunks.MoveTo(position)
		return err
	}
	if !ok || kind == chunk.Live {
		r.ended, r.body = true, nil
	}
	return nil
}

// spooledPiece is a piece, and what follows it in its chunk.
type spooledPiece struct {
	chunk.Piece
	rest []byte
}

// peek appends the next pieces of the current chunk, up to the capacity of dst.
func (r *pieceReader) peek(dst []spooledPiece) []spooledPiece {
	for body := r.body; len(body) > 0 && len(dst) < cap(dst); {
		rest := codec.NewReader(body)
		piece := chunk.ReadPiece(&rest)
		body = rest.Rest()
		dst = append(dst, spooledPiece{piece, body})
	}
	return dst
}

// pass moves on from the next piece, which peek has returned.
func (r *pieceReader) pass(piece *spooledPiece) {
	r.body, r.number = piece.rest, r.number.after(piece.Piece)
}

// eachInChunk visits the rest of the current chunk. A piece for which visit fails stays the next.
func (r *pieceReader) eachInChunk(visit func(pieceNumber, chunk.Piece) error) error {
	var buffer [1]spooledPiece
	for len(r.body) > 0 {
		piece := &r.peek(buffer[:0])[0]
		if err := visit(r.number, piece.Piece); err != nil {
			return err
		}
		r.pass(piece)
	}
	return nil
}
