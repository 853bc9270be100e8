package storage

import (
	"errors"

	"github.com/sluicedb/sluice/storage/internal/wal"
)

// logWear is what has gone wrong with the log of a running DB. Such damage costs no
// data, since memory and the rows hold all that the log did. So the old log is
// written off, and those who would have read it get a snapshot. It is under DB.mu.
type logWear struct {
	floor    uint64 // the log before this position is written off, and is never read
	harm     error  // found at or past floor
	scrubbed uint64 // where the scrub goes on
}

// logUnreadable has the log written off, unless that has been done. It returns err.
func (db *DB) logUnreadable(position uint64, err error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.stopped != nil {
		return db.stopped
	}
	if position >= db.wear.floor && db.wear.harm == nil {
		db.wear.harm = err
	}
	return err
}

// logHarm returns why the log has to be written off, if it has.
func (db *DB) logHarm() error {
	db.mu.Lock()
	wear := db.wear
	db.mu.Unlock()
	if wear.harm != nil {
		return wear.harm
	}
	if err := db.log.InPlace(wear.floor); err != nil {
		return db.logUnreadable(wear.floor, err)
	}
	return nil
}

// scrubLog reads about so many more bytes of the log, and starts over after its end.
func (db *DB) scrubLog(bytes uint64) {
	db.mu.Lock()
	from := max(db.wear.scrubbed, db.wear.floor, db.log.Start())
	db.mu.Unlock()
	r, end := db.log.Reader(from), db.log.Written()
	err := r.CheckUpTo(min(from+bytes, end))
	if err != nil && !errors.Is(err, wal.ErrTrimmed) {
		_ = db.logUnreadable(r.Position(), err)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.wear.scrubbed = r.Position(); r.Position() >= end {
		db.wear.scrubbed = 0
	}
}

// checkpointNow returns once the rows hold all that had been applied at the call.
func (db *DB) checkpointNow() error {
	db.checkpointMu.Lock()
	defer db.checkpointMu.Unlock()
	if db.job != nil { // it began at an earlier position
		if err := db.finishCheckpoint(); err != nil {
			return err
		}
	}
	return db.finishCheckpoint()
}

// writeOffLog starts a new segment, and takes a checkpoint past all that came before it.
func (db *DB) writeOffLog() error {
	if db.Merging() {
		return ErrMerging // no checkpoint can move the stored position now
	}
	if err := db.withFiles(db.startSegment); err != nil {
		return err
	}
	floor := db.log.Written() - uint64(db.log.LastSize())
	if err := db.checkpointNow(); err != nil {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.stored.Position < floor {
		return ErrMerging
	}
	for len(db.marks) > 1 && db.marks[0].position < floor {
		db.marks = db.marks[1:]
	}
	db.wear = logWear{floor: floor}
	return nil
}
