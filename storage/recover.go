package storage

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// recoverDB opens an epoch's directory. It checks every row and every record, so
// that damage stops the start instead of reading as a delete.
func recoverDB(s *Store, epoch uint64) (*DB, error) {
	db := newDB(s, epoch)
	err := db.recover()
	if err == nil {
		return db, nil
	}
	db.end(nil)
	if newer := new(rows.NewerError); !errors.As(err, &newer) && !errors.Is(err, ErrDiskFull) && !errors.Is(err, wal.ErrNewer) {
		err = fmt.Errorf("%w; if the node has peers, start it on an empty data directory and it refills from them", err)
	}
	return nil, errors.Join(err, db.release(false, kv.Store.Close))
}

func (db *DB) recover() error {
	names, err := db.fs.List(db.dir)
	if err != nil {
		return err
	}
	if slices.Contains(names, "rows") {
		if err := db.loadRows(); err != nil {
			return err
		}
	}
	if err := db.openLog(); err != nil {
		return err
	}
	db.replaying = true
	if err := db.replay(); err != nil {
		return err
	}
	db.replaying, db.depsMoved = false, true
	return db.removeStraySpools(names)
}

func (db *DB) loadRows() error {
	if err := db.store.disk.require(0, nearlyNone); err != nil {
		return err // badger writes as it opens
	}
	state, err := db.openRows()
	if err != nil {
		return err
	}
	if state != nil {
		db.stored, db.cache = *state, cache.New(state.Seed, db.opts.CacheSize, true)
		db.vector, db.clock, db.unlogged = state.Vector.Clone(), state.Clock, state.Unlogged.Clone()
		db.lastWrite = state.Clock
	}
	r, err := db.rows.Load().ReadAll()
	if err != nil {
		return err
	}
	defer r.Close()
	for {
		record, ok, err := r.Next()
		if err != nil {
			return fmt.Errorf("%s is damaged: %w", db.path("rows"), err)
		}
		if !ok {
			return nil
		}
		db.cache.Preload(record)
	}
}

func (db *DB) openLog() error {
	log, torn, err := wal.Open(db.fs, db.path("log"), db.vector.Append(nil), db.stored.Reach)
	if err != nil {
		return err
	}
	db.log = log
	if torn.Bytes > 0 {
		db.opts.Log.Warn("dropped a torn write from the end of the log", "file", torn.File, "bytes", torn.Bytes)
	}
	if log.Start() > db.stored.Position {
		return fmt.Errorf("%s is damaged: the log starts at position %d, but the rows reach only %d, so files are missing",
			db.dir, log.Start(), db.stored.Position)
	}
	if db.marks, err = segmentMarks(log); err != nil {
		return fmt.Errorf("%s is damaged: %w", db.path("log"), err)
	}
	return nil
}

func segmentMarks(log *wal.Log) (marks []mark, err error) {
	for _, seg := range log.Segments() {
		r := codec.NewReader(seg.Base)
		if marks = append(marks, mark{seg.Start, crdt.ReadVector(&r)}); r.End() != nil {
			return nil, errors.New("a file starts with no vector")
		}
	}
	return marks, nil
}

// replay applies the log from the stored position on. Some rows may be ahead of
// that, which is harmless: each dot ends up as the last record that names it says.
func (db *DB) replay() error {
	for r := db.log.Reader(db.stored.Position); ; {
		position := r.Position()
		record, ok, err := r.Next()
		if !ok {
			return err
		}
		switch record.Kind {
		case frameRecord:
			err = db.replayFrame(record.Body)
		case transferRecord:
			err = db.replayTransfer(record.Body)
		case wal.Base, wal.Closed:
		default:
			err = fmt.Errorf("a record of unknown kind %d", record.Kind)
		}
		if err != nil {
			return fmt.Errorf("cannot replay %s at position %d: %w", db.path("log"), position, err)
		}
	}
}

func (db *DB) replayFrame(encoded []byte) error {
	f, err := crdt.DecodeFrame(encoded)
	if err != nil {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.judge(&f) != Applied {
		return errors.New("a frame does not follow from what came before it")
	}
	// On a full disk the cache runs over, rather than the node staying down.
	if err := db.makeRoom(); err != nil && !errors.Is(err, ErrDiskFull) {
		return err
	}
	if err := db.loadFrame(&f); err != nil {
		return err
	}
	db.applyFrame(&f)
	return nil
}
