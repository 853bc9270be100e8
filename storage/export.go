package storage

import (
	"encoding/binary"
	"iter"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/chunk"
)

// Transfer describes a state transfer.
type Transfer struct {
	Epoch  uint64
	Base   crdt.Vector // the receiver's, as the sender knew it; entries that it covers are left out
	Vector crdt.Vector // the sender's
	Clock  crdt.Time
}

// Append encodes t.
func (t Transfer) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, t.Epoch), uint64(t.Clock))
	return t.Vector.Append(t.Base.Append(dst))
}

// ReadTransfer decodes what Append wrote.
func ReadTransfer(r *codec.Reader) Transfer {
	return Transfer{Epoch: r.Uvarint(), Clock: crdt.Time(r.Uvarint()), Base: crdt.ReadVector(r), Vector: crdt.ReadVector(r)}
}

// Export is the sending side of a state transfer, for one goroutine.
type Export struct {
	Transfer
	snapshot *Snapshot
	live     chunk.Dots
	pieces   func() (chunk.Piece, bool) // the rest of a large key, or nil
	stop     func()
	walked   bool
	read     int
	entries  []byte
	body     []byte
}

// Export starts a transfer to a replica at the vector base. Close it.
func (db *DB) Export(base crdt.Vector) (*Export, error) {
	s, err := db.Snapshot()
	if err != nil {
		return nil, err
	}
	return newExport(s, base), nil
}

func newExport(s *Snapshot, base crdt.Vector) *Export {
	return &Export{Transfer: Transfer{s.db.epoch, base.Clone(), s.Vector, s.clock}, snapshot: s, live: chunk.NewLive()}
}

// Next returns the next chunk, or nil after the last, and how many bytes of keys
// it read to make it. That is bounded, so a chunk may hold no entry.
func (x *Export) Next() (encoded []byte, read int, err error) {
	step := x.snapshot.db.opts.World.StepBytes / 4
	if x.walked {
		if len(x.live) == 0 {
			return nil, 0, nil
		}
		body, err := x.live.Drain(step)
		return chunk.Encode(nil, chunk.Live, body), len(body), err
	}
	x.body, x.read = x.body[:0], 0
	err = x.snapshot.reading(func() (err error) {
		for x.read < step && !x.walked && err == nil {
			err = x.addPiece(step)
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return chunk.Encode(nil, chunk.Keys, x.body), x.read, nil
}

func (x *Export) addPiece(step int) error {
	if x.pieces != nil {
		if piece, ok := x.pieces(); ok {
			x.body = piece.Append(x.body)
		} else {
			x.pieces = nil
		}
		return nil
	}
	id, k, err := x.snapshot.next()
	x.walked = k == nil && err == nil
	if k == nil {
		return err
	}
	if k.Size() > step || !k.Resident() {
		x.pieces, x.stop = iter.Pull(func(yield func(chunk.Piece) bool) { x.split(id, k, step, yield) })
	} else {
		x.split(id, k, step, func(piece chunk.Piece) bool { x.body = piece.Append(x.body); return true })
	}
	return nil
}

// split yields the entries of k that the receiver lacks, about step bytes at a time.
func (x *Export) split(id crdt.KeyID, k *crdt.Key, step int, yield func(chunk.Piece) bool) {
	x.entries, x.read = x.entries[:0], x.read+len(id.Name)
	for e := range k.Entries {
		x.live.AddEntry(k, e)
		x.read += len(e.Member) + len(e.Payload) + 16
		if x.Base.Has(e.Dot) {
			continue
		}
		if len(x.entries) >= max(step, len(id.Name)) { // each piece repeats the name
			if !yield(chunk.Piece{Key: id, Entries: x.entries, More: true}) {
				return
			}
			x.entries = x.entries[:0]
		}
		x.entries = e.Append(x.entries)
	}
	if len(x.entries) > 0 {
		yield(chunk.Piece{Key: id, Entries: x.entries})
	}
}

// Close releases the Export.
func (x *Export) Close() {
	if x.stop != nil {
		x.stop()
	}
	x.snapshot.Close()
}
