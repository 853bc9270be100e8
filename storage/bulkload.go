package storage

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/chunk"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// bulkLoad is the fast way for a snapshot's small keys into an empty, offstage DB with a disk. It sorts them and
// writes each row once. A merge would put them through the cache, then through checkpoints that each
// span all the rows, and then through the compactions that this calls for.
//
// The other keys still come by a state transfer, which is accepted afterwards and also brings the vector.
// The DB's log thus lacks the small keys, so the DB must not be recovered from before that transfer; see seal.
// After an error a bulkLoad is of no more use.
type bulkLoad struct {
	db     *DB
	sorter *keySorter // nil once all its keys are stored
	sorted bool       // it takes no more
	inKey  bool       // the last piece was not the last of its key
	key    crdt.Key
	others []byte
	queue  rows.Queue
}

func newBulkLoad(db *DB, memory int64) *bulkLoad {
	return &bulkLoad{db: db, sorter: newKeySorter(db, memory)}
}

// sift takes the small keys out of a chunk, and returns what is left of it.
func (b *bulkLoad) sift(encoded []byte) ([]byte, error) {
	kind, body, err := chunk.Decode(encoded)
	if err != nil || kind != chunk.Keys {
		return encoded, nil // the transfer checks it
	}
	b.others = b.others[:0]
	for r := codec.NewReader(body); r.More(); {
		piece := chunk.ReadPiece(&r)
		if err := cmp.Or(r.Err(), piece.Check()); err != nil {
			return nil, fmt.Errorf("a chunk of a snapshot: %w", err)
		}
		whole := !b.inKey && !piece.More
		b.inKey = piece.More
		if !whole || b.sorter.full() || !b.pack(piece) {
			b.others = piece.Append(b.others)
			continue
		}
		if err := b.sorter.add(&rows.Record{ID: piece.Key, Hash: b.db.cache.Hash(piece.Key.Name), Packed: b.key.Packed()}); err != nil {
			return nil, err
		}
	}
	if len(b.others) == len(body) {
		return encoded, nil
	}
	return chunk.Encode(nil, chunk.Keys, b.others), nil
}

// pack makes b.key of a piece, and reports whether a merge would have cached just that, as a small key.
func (b *bulkLoad) pack(piece chunk.Piece) bool {
	if !cache.Fits(piece.Key.Name, joinedSize(piece)) {
		return false
	}
	b.key.Load(nil)
	guards := b.key.Join(piece.Entries, nil)
	return guards == nil && !b.key.Large() && !b.key.Crowded() && !b.key.Empty()
}

// step follows the last sift. It stores some more keys, and reports whether none is left.
func (b *bulkLoad) step() (done bool, err error) {
	if b.sorter == nil {
		return true, nil
	}
	if !b.sorted {
		b.sorted = true
		return false, b.sorter.endInput()
	}
	done, err = b.fill()
	if err == nil && !b.queue.Empty() {
		err = b.store()
	}
	if err != nil || !done {
		return false, err
	}
	scratch := b.sorter.scratch
	b.sorter, b.queue = nil, rows.Queue{}
	return true, b.db.spools.remove(scratch)
}

// fill queues the rows of the next keys, and tells the cache of them as a recovery would.
func (b *bulkLoad) fill() (last bool, err error) {
	db := b.db
	for b.queue.Bytes() < stepsPerFill*db.opts.World.StepBytes {
		record, err := b.sorter.next()
		if record == nil {
			return true, err
		}
		b.queue.AddSmall(record.ID, record.Hash, record.Packed, 0)
		db.mu.Lock()
		db.cache.Preload(*record)
		db.mu.Unlock()
	}
	return false, nil
}

func (b *bulkLoad) store() error {
	err := b.db.checkpoints.changeRows(b.queue.Bytes(), func(store *rows.Store) error { return store.Append(&b.queue) })
	if errors.Is(err, kv.ErrOutOfOrder) {
		return fmt.Errorf("a snapshot holds a key twice: %w", codec.ErrMalformed)
	}
	return err
}

// seal follows the end of the transfer. It moves the stored position past that, and removes its spool.
// If the rows are ever lost, a replay then fails, where it would else take the transfer for all of the snapshot.
func (b *bulkLoad) seal() error {
	db := b.db
	if !db.spools.inUse() {
		return nil
	}
	if err := db.checkpoints.catchUp(); err != nil {
		return err
	}
	return db.spools.removeSpent(db.checkpoints.stored.Position)
}
