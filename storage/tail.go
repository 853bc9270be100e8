package storage

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// Tail reads frames from the log as it grows, for one goroutine at a time. The
// log is in the order of application, so each frame follows those it depends on.
// Whatever epoch a frame was logged with, it belongs to that of the log, and is read as such.
type Tail struct {
	db     *DB
	reader *wal.Reader
}

// Tail returns a Tail at the end of the log. Close it.
func (db *DB) Tail() *Tail {
	db.exposed.Store(true)
	return &Tail{db, db.log.Reader(db.log.Written())}
}

// Position is where the next frame starts.
func (t *Tail) Position() uint64 { return t.reader.Position() }

// End is the position past the last frame that has been written.
func (t *Tail) End() uint64 { return t.db.log.Written() }

// Rewind moves to a place past which lies every frame that have lacks, or
// returns false if the log does not hold them all.
func (t *Tail) Rewind(have crdt.Vector) bool {
	db := t.db
	db.mu.Lock()
	defer db.mu.Unlock()
	position, ok := db.history.marks.seek(have)
	ok = ok && have.Covers(db.unlogged)
	if ok {
		t.reader.MoveTo(position)
	}
	return ok
}

// SkipToEnd passes over all that has been written.
func (t *Tail) SkipToEnd() { t.reader.MoveTo(t.End()) }

// SkipToOwn passes over frames of other origins if no local one follows them,
// and then returns a channel that is closed when one does. Otherwise it returns nil.
func (t *Tail) SkipToOwn() <-chan struct{} {
	db := t.db
	// Under the writer's lock no local frame is between being written and being announced.
	db.writer.mu.Lock()
	defer db.writer.mu.Unlock()
	db.mu.Lock()
	defer db.mu.Unlock()
	if t.Position() < db.writer.ownEnd {
		return nil
	}
	t.reader.MoveTo(max(t.Position(), t.End()))
	if db.writer.ownWrite == nil {
		db.writer.ownWrite = make(chan struct{})
	}
	return db.writer.ownWrite
}

// Next returns an encoded frame, valid until the next call, and its last dot.
// The frame is nil at the end of the log. If the log has been trimmed past the
// Tail, the error is ErrTrimmed.
func (t *Tail) Next() (frame []byte, last crdt.Dot, err error) {
	for {
		record, ok, err := t.reader.Next()
		if ok && record.Kind != frameRecord {
			continue
		}
		if ok {
			last, err = crdt.FrameEnd(record.Body)
		}
		if err != nil && !errors.Is(err, ErrTrimmed) {
			return nil, last, t.db.wear.unreadable(t.Position(), err)
		}
		return crdt.InEpoch(record.Body, t.db.epoch), last, err
	}
}

// Hold keeps the log that have lacks from being trimmed, for up to maxHeld past
// --log-retention, until the next Hold or Close.
func (t *Tail) Hold(have crdt.Vector) {
	db := t.db
	db.mu.Lock()
	defer db.mu.Unlock()
	db.history.holds[t] = have.Clone()
}

// Close ends any Hold. The Tail can still be used.
func (t *Tail) Close() {
	t.db.mu.Lock()
	defer t.db.mu.Unlock()
	delete(t.db.history.holds, t)
}
