package storage

import (
	"path/filepath"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/chunk"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// salvagedLog reads what is left of a damaged epoch's log and spools. It changes no file.
type salvagedLog struct {
	fs   vfs.FS
	dir  string // of the epoch
	seen sighting
}

// salvagedRecord is a frame or a transfer. It lasts for one call.
type salvagedRecord struct {
	position uint64
	body     []byte
	frame    *crdt.Frame
	transfer *loggedTransfer
}

// loggedTransfer is the body of a transferRecord.
type loggedTransfer struct {
	Transfer
	spoolID   uint64
	size      uint64 // of the spool
	liveStart uint64 // see Import
}

func decodeLoggedTransfer(record []byte) (loggedTransfer, error) {
	r := codec.NewReader(record)
	t := loggedTransfer{spoolID: r.Uint64(), size: r.Uvarint(), liveStart: r.Uvarint(), Transfer: ReadTransfer(&r)}
	return t, r.End()
}

// logSummary is what one reading of a salvagedLog has shown.
type logSummary struct {
	gaps   []wal.Gap
	vector crdt.Vector // all that the epoch is known to have had, readable or not
	clock  crdt.Time
	unsure bool // a gap may hide writes that only this node had, and that vector leaves out
	// partial is set if vector may leave out writes of any origin, because the log's end cannot be read.
	partial bool
}

// each visits the frames and transfers that can be read, in order.
func (l salvagedLog) each(visit func(salvagedRecord) error) (found logSummary, err error) {
	found.vector = l.seen.Unshared.Clone()
	var accounted uint64  // the vector covers whatever lay before this position
	lastBase := int64(-1) // the position of the last vector that can be read
	if l.seen.Listed {
		accounted = l.seen.Position
	}
	found.gaps, err = wal.Salvage(l.fs, filepath.Join(l.dir, "log"), l.seen.Position, func(position uint64, r wal.Record) error {
		record := salvagedRecord{position: position, body: r.Body}
		switch r.Kind {
		case wal.Base:
			body := codec.NewReader(r.Body)
			found.vector.Join(crdt.ReadVector(&body))
			accounted, lastBase = max(accounted, position), int64(position)
		case frameRecord:
			if f, err := crdt.DecodeFrame(r.Body); err == nil {
				f.Epoch = l.seen.Epoch
				record.frame, found.clock = &f, max(found.clock, f.Time)
				found.vector.Join(f.Deps)
				found.vector.Advance(f.Last())
				return visit(record)
			}
			found.unsure = true
		case transferRecord:
			if t, err := decodeLoggedTransfer(r.Body); err == nil {
				record.transfer, found.clock = &t, max(found.clock, t.Clock)
				found.vector.Join(t.Vector)
				return visit(record)
			}
			found.unsure = true
		default:
		}
		return nil
	})
	found.unsure = found.unsure || slices.ContainsFunc(found.gaps, func(gap wal.Gap) bool { return gap.To > accounted })
	found.partial = lastBase < 0 || slices.ContainsFunc(found.gaps, func(gap wal.Gap) bool { return int64(gap.To) > lastBase })
	return found, err
}

// eachChunk visits the chunks of a transfer's spool that can be read, and reports whether that is all of them.
func (l salvagedLog) eachChunk(t *loggedTransfer, visit func(kind chunk.Kind, body []byte) error) (whole bool, err error) {
	whole = true
	gaps, err := wal.Salvage(l.fs, filepath.Join(l.dir, spoolName(t.spoolID)), t.size, func(_ uint64, r wal.Record) error {
		if r.Kind != chunkRecord {
			return nil
		}
		kind, body, err := chunk.Decode(r.Body)
		if err != nil {
			whole = false
			return nil
		}
		return visit(kind, body)
	})
	return whole && len(gaps) == 0, err
}
