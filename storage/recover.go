package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// recoverDB opens the directory of the epoch that a sighting is of. It checks every row
// and every record, so that damage is found now and never reads as a delete.
func recoverDB(s *Store, seen sighting) (*DB, error) {
	return recovery{db: newDB(s, seen.Epoch)}.finish(seen)
}

// recovery brings a new DB to the state that its files hold. Nothing else uses the DB meanwhile.
type recovery struct {
	db     *DB
	census *census // of a settled image, whose rows then need not be read; otherwise nil
}

// finish returns the DB, or closes it if it cannot be recovered.
func (rec recovery) finish(seen sighting) (*DB, error) {
	err := rec.run(seen)
	if err == nil {
		return rec.db, nil
	}
	rec.db.end(nil)
	if isDamage(err) {
		err = damageError{err}
	}
	return nil, errors.Join(err, rec.db.release(false))
}

func (rec recovery) run(seen sighting) error {
	db := rec.db
	names, err := db.fs.List(db.dir)
	if err != nil {
		return err
	}
	if slices.Contains(names, "rows") {
		if err := rec.loadRows(); err != nil {
			return err
		}
	}
	if err := rec.openLog(seen); err != nil {
		return err
	}
	db.streamsOutdated.Store(slices.Contains(names, endStreamsName))
	db.replaying = true
	if err := rec.replay(); err != nil {
		return err
	}
	db.replaying = false
	db.wipes.mayHold(db.seq.Vector())
	if !db.opts.AwaitGuard || db.store.guard != nil || db.offstage {
		if err := db.WriteOwedGuards(); err != nil {
			return err
		}
	}
	if err := db.spools.removeStray(names); err != nil || db.offstage {
		return err
	}
	return db.store.disk.retry(func() error { return db.store.witness.record(db.sighting(db.log.Synced(), true)) })
}

func (rec recovery) loadRows() error {
	db := rec.db
	state, err := db.checkpoints.openRows()
	if err != nil {
		return err
	}
	if state != nil {
		db.checkpoints.stored = *state
		db.newCache()
		for database, seen := range &state.Wiped {
			if seen != nil {
				db.wipes.add(database, seen)
			}
		}
		db.seq.Resume(state.Vector, state.Clock)
		db.unlogged = state.Unlogged.Clone()
	}
	if state != nil && rec.census != nil && rec.census.Position == state.Position {
		db.cache.Assume(rec.census.Keys)
		return nil
	}
	r, err := db.rows.Load().ReadAll()
	if err != nil {
		return err
	}
	defer r.Close()
	err = readAhead(db.opts.World, func(b *keyBatch) (filled, error) { return b.fill(r) }, rec.preload)
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", db.path("rows"), err)
	}
	return nil
}

func (rec recovery) preload(b *keyBatch) (err error) {
	defer rows.Catch(&err)
	for _, record := range b.keys {
		rec.db.cache.Preload(record)
	}
	return nil
}

// known is what a sighting and the stored rows say about the log between them.
func (s sighting) known(stored rows.State) wal.Known {
	return wal.Known{Synced: max(s.Position, stored.Reach), Interrupted: s.Running, Needed: stored.Position}
}

func (rec recovery) openLog(seen sighting) error {
	db := rec.db
	var found wal.Findings
	err := db.store.disk.retry(func() error {
		log, findings, err := wal.Recover(db.fs, db.path("log"), db.seq.Vector().Append(nil), seen.known(db.checkpoints.stored))
		if err == nil {
			db.log, found = log, findings
		}
		return err
	})
	if err != nil {
		return err
	}
	if found.TornBytes > 0 {
		db.opts.Log.Warn("dropped a torn write from the end of the log", "file", found.TornFile, "bytes", found.TornBytes)
	}
	if err := logReachesRows(db.dir, db.log.Start(), db.checkpoints.stored); err != nil {
		return err
	}
	segments := db.log.Segments()
	var first marks
	if found.Unneeded != nil {
		db.opts.Log.Warn("the log is damaged before the last checkpoint, which costs no data; check the disk", "error", found.Unneeded)
		db.wear.floor, first = db.checkpoints.stored.Position, marks{{db.checkpoints.stored.Position, db.seq.Vector().Clone()}}
		segments = slices.DeleteFunc(segments, func(seg wal.Segment) bool { return seg.Start <= db.wear.floor })
	}
	starts, err := segmentMarks(segments)
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", db.path("log"), err)
	}
	db.history.marks = slices.Concat(first, starts)
	return nil
}

func logReachesRows(dir string, logStart uint64, stored rows.State) error {
	if logStart > stored.Position {
		return fmt.Errorf("%s is damaged: the log starts at position %d, but the rows reach only %d, so files are missing", dir, logStart, stored.Position)
	}
	return nil
}

func segmentMarks(segments []wal.Segment) (all marks, err error) {
	for _, seg := range segments {
		r := codec.NewReader(seg.Base)
		all = append(all, mark{seg.Start, crdt.ReadVector(&r)})
		if r.End() != nil {
			return nil, errors.New("a file starts with no vector")
		}
	}
	return all, nil
}

// replay applies the log from the stored position on. Some rows may be ahead of
// that, which is harmless: each dot ends up as the last record that names it says.
func (rec recovery) replay() error {
	db := rec.db
	r := db.log.Reader(db.checkpoints.stored.Position)
	return readAhead(db.opts.World, func(b *logBatch) (filled, error) { return b.fill(r) }, func(b *logBatch) error {
		for i := range b.records {
			if err := rec.replayRecord(&b.records[i]); err != nil {
				return fmt.Errorf("cannot replay %s at position %d: %w", db.path("log"), b.records[i].position, err)
			}
		}
		return nil
	})
}

func (rec recovery) replayRecord(record *loggedRecord) error {
	switch record.Kind {
	case frameRecord:
		rec.db.flushedAt = 0
		return rec.replayFrame(record)
	case transferRecord:
		return rec.replayTransfer(record.Body)
	case endRecord: // this DB is a flushed one, or has taken the log over from one
		body := codec.NewReader(record.Body)
		rec.db.flushedAt = crdt.Time(body.Uvarint())
	case wal.Base, wal.Closed, wal.Part:
	default:
		return fmt.Errorf("a record of unknown kind %d", record.Kind)
	}
	return nil
}

func (rec recovery) replayFrame(record *loggedRecord) error {
	if record.malformed != nil {
		return record.malformed
	}
	outcome, err := rec.db.apply(arrival{Frame: &record.frame})
	if err == nil && outcome != Applied {
		return errors.New("a frame does not follow from what came before it")
	}
	return err
}

// replayTransfer applies a logged transfer whole.
func (rec recovery) replayTransfer(record []byte) error {
	db := rec.db
	t, err := decodeLoggedTransfer(record)
	if err != nil {
		return err
	}
	spool, err := db.spools.reopen(t.spoolID, t.size)
	if err != nil {
		return err
	}
	live, err := spool.liveDots(t.liveStart, t.size)
	if err != nil {
		return err
	}
	db.beginMerge(t.Transfer, spool, live, &spoolIndex{gaveUp: true}) // no client is there to run ahead
	return db.finishMerge(context.Background())
}
