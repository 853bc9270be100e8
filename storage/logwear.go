package storage

import (
	"errors"

	"github.com/sluicedb/sluice/storage/internal/wal"
)

// logWear is what has gone wrong with the log of a running DB. Such damage costs no
// data, since memory and the rows hold all that the log did. So the old log is
// written off, and those who would have read it get a snapshot. It is under DB.mu.
type logWear struct {
	db       *DB
	floor    uint64 // the log before this position is written off, and is never read
	harm     error  // found at or past floor
	scrubbed uint64 // where the scrub goes on
}

// unreadable has the log written off, unless that has been done. It returns err.
func (w *logWear) unreadable(position uint64, err error) error {
	db := w.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.stopped != nil {
		return db.stopped
	}
	if position >= w.floor && w.harm == nil {
		w.harm = err
	}
	return err
}

// check returns why the log has to be written off, if it has.
func (w *logWear) check() error {
	db := w.db
	db.mu.Lock()
	floor, harm := w.floor, w.harm
	db.mu.Unlock()
	if harm != nil {
		return harm
	}
	if err := db.log.InPlace(floor); err != nil {
		return w.unreadable(floor, err)
	}
	return nil
}

// scrub reads about so many more bytes of the log, and starts over after its end.
func (w *logWear) scrub(bytes uint64) {
	db := w.db
	db.mu.Lock()
	from := max(w.scrubbed, w.floor, db.log.Start())
	db.mu.Unlock()
	r, end := db.log.Reader(from), db.log.Written()
	err := r.CheckUpTo(min(from+bytes, end))
	if err != nil && !errors.Is(err, wal.ErrTrimmed) {
		_ = w.unreadable(r.Position(), err)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	w.scrubbed = r.Position()
	if r.Position() >= end {
		w.scrubbed = 0
	}
}

// writeOff starts a new segment, and takes a checkpoint past all that came before it.
func (w *logWear) writeOff() error {
	db := w.db
	if db.Merging() {
		return ErrMerging // no checkpoint can move the stored position now
	}
	if err := db.withFiles(db.writer.startSegment); err != nil {
		return err
	}
	floor := db.log.Written() - uint64(db.log.LastSize())
	if err := db.checkpoints.catchUp(); err != nil {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.checkpoints.stored.Position < floor {
		return ErrMerging
	}
	db.history.forgetBefore(floor)
	w.floor, w.harm, w.scrubbed = floor, nil, 0
	return nil
}
