package storage

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/chunk"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// ErrStaleTransfer refuses a transfer that was computed for another state.
var ErrStaleTransfer = errors.New("the transfer was made for another epoch, or for data that this node no longer has")

// Import is the receiving side of a state transfer, for one goroutine. It spools
// the chunks, and changes no key until Accept.
type Import struct {
	db        *DB
	transfer  Transfer
	spool     *spool
	index     *spoolIndex
	next      pieceNumber
	live      chunk.Dots
	liveStart uint64 // of the first Live chunk in the spool, or zero
	batch     wal.Batch
}

// Import starts to receive t. End it with Accept or Abort.
func (db *DB) Import(t Transfer) (*Import, error) {
	im := &Import{db: db, transfer: t, index: newSpoolIndex(db.opts.CacheSize), live: chunk.Dots{}}
	return im, db.withFiles(func() error {
		im.spool = db.spools.create(db.opts.World.Random())
		return nil
	})
}

// Add checks and spools the next chunk. What is spooled will be applied again
// after a crash, so it must be known to decode.
func (im *Import) Add(encoded []byte) error {
	if err := im.check(encoded); err != nil {
		return fmt.Errorf("a chunk of a state transfer: %w", err)
	}
	if err := im.db.room.onDisk(len(encoded)); err != nil {
		return err
	}
	im.batch.AddBytes(chunkRecord, encoded)
	return im.db.withFiles(func() error { return im.spool.log.Write(&im.batch) })
}

func (im *Import) check(encoded []byte) error {
	kind, body, err := chunk.Decode(encoded)
	switch {
	case err != nil:
		return err
	case kind == chunk.Live:
		if im.liveStart == 0 {
			im.liveStart = im.spool.log.Next()
		}
		return im.live.Fill(body)
	case im.liveStart != 0:
		return codec.ErrMalformed
	}
	r, position := codec.NewReader(body), im.spool.log.Next()
	for r.More() {
		piece := chunk.ReadPiece(&r)
		if err := cmp.Or(r.Err(), piece.Check()); err != nil {
			return err
		}
		im.index.add(position, im.db.cache.Hash(piece.Key.Name), im.next)
		im.next = im.next.after(piece)
	}
	return r.Err()
}

// Abort drops what has been spooled.
func (im *Import) Abort() {
	_ = im.db.withFiles(func() error { return im.db.spools.remove(im.spool) }) // else the next start removes it
}

// Accept commits the DB to the transfer, which StepMerge then applies. Sessions see
// all of it from now on. If it fails, the transfer is dropped.
func (im *Import) Accept() error {
	db, log := im.db, im.spool.log
	var sorting sync.WaitGroup
	if db.opts.World.parallel { // while the disk syncs
		sorting.Go(im.index.seal)
	} else {
		im.index.seal()
	}
	err := db.withFiles(func() error {
		if im.next.piece > 0 { // it ends inside a key
			return codec.ErrMalformed
		}
		if err := log.Write(new(wal.Batch)); err != nil {
			return err
		}
		return log.Sync(log.Written())
	})
	sorting.Wait()
	if err == nil {
		err = im.commit()
	}
	if err != nil {
		im.Abort()
	}
	return err
}

// commit logs the transfer. The record follows every frame of the vector that it
// was checked against, so no power loss can keep the one and lose the others.
func (im *Import) commit() error {
	db, t := im.db, im.transfer
	db.mu.Lock()
	defer db.mu.Unlock()
	db.seq.Seal()
	switch {
	case db.stopped != nil:
		return db.stopped
	case db.merge != nil:
		return ErrMerging
	case t.Epoch != db.epoch:
		return ErrStaleTransfer
	case !db.seq.Vector().Covers(t.Base): // the entries left out would read as deleted
		return ErrStaleTransfer
	}
	record := binary.BigEndian.AppendUint64(nil, im.spool.id)
	record = binary.AppendUvarint(binary.AppendUvarint(record, im.spool.log.Written()), im.liveStart)
	db.seq.Queue(transferRecord, t.Append(record), false)
	db.beginMerge(t, im.spool, im.live, im.index)
	return nil
}
