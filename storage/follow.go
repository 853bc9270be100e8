package storage

import (
	"errors"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// FollowBatch is about the most that one Read returns. It returns less only if it has reached the end of the log, or a gap.
const FollowBatch = 1 << 20

// Reach says what this node's log has for a cursor.
type Reach byte

// The results of a Read. The numbers are on the wire.
const (
	More     Reach = iota // some frames
	CaughtUp              // nothing, for now
	Finished              // nothing, and a flush has ended the epoch
	Broken                // the node has, or had, writes that its log cannot lead up to
	Absent                // the node has no log of that epoch, which has ended
	NotYet                // it is behind that epoch, or is in the middle of a reload or a transfer
)

// Reading is the result of one Read.
type Reading struct {
	Reach  Reach
	Frames []byte    // each with its length before it; valid until the next Read
	Time   crdt.Time // of the latest frame or, if Finished, of the flush, where that is known
	Synced bool      // the frames already survive a power loss of this node, so DB.Sync would add nothing for them
}

// epochLog is one epoch's log, current or past, as seen from one cursor.
type epochLog struct {
	log     *wal.Log
	start   uint64   // the cursor lacks no frame before here that the log holds
	whole   bool     // and none that it does not
	past    *pastLog // nil for the current epoch
	final   crdt.Vector
	merging bool
}

func (s *Store) locate(c crdt.Frontier) (l epochLog, reach Reach) {
	db := s.DB()
	if c.Epoch > db.epoch {
		return l, NotYet
	}
	if c.Epoch == db.epoch {
		db.mu.Lock()
		defer db.mu.Unlock()
		if db.stopped != nil {
			return l, NotYet
		}
		db.exposed.Store(true)
		l.start, l.whole = db.history.marks.seek(c.Vector)
		l.log, l.final, l.merging = db.log, db.unlogged.Clone(), db.merge != nil
		return l, More
	}
	s.pastMu.Lock()
	defer s.pastMu.Unlock()
	i := slices.IndexFunc(s.past, func(p *pastLog) bool { return p.epoch == c.Epoch })
	if i < 0 {
		return l, Absent
	}
	p := s.past[i]
	l.start, l.whole = p.marks.seek(c.Vector)
	l.log, l.final, l.past = p.log, p.vector, p
	return l, More
}

// Follower reads the log for a stream, across flushes and reloads, for one
// goroutine at a time. It needs no closing.
type Follower struct {
	store  *Store
	log    *wal.Log
	reader *wal.Reader
	passed crdt.Vector // covers the frames before the reader
	frames []byte
}

// Follower returns a new Follower.
func (s *Store) Follower() *Follower { return &Follower{store: s} }

// moveTo goes to l.start, unless it has already read on from there for a cursor that c covers.
func (f *Follower) moveTo(l epochLog, c crdt.Frontier) {
	if f.log != l.log || f.reader.Position() < l.start || !c.Vector.Covers(f.passed) {
		f.log, f.reader = l.log, l.log.Reader(l.start)
	}
}

// Read returns frames that follow c with none left out, and advances c's vector in place.
func (f *Follower) Read(c *crdt.Frontier) Reading {
	l, reach := f.store.locate(*c)
	if reach != More {
		f.log, f.reader = nil, nil // or they would keep a memory-only log alive
		return Reading{Reach: reach}
	}
	if !l.whole {
		return Reading{Reach: Broken}
	}
	f.moveTo(l, *c)
	latest, atEnd := f.gather(c)
	f.passed = append(f.passed[:0], c.Vector...)
	switch {
	case len(f.frames) > 0:
		return Reading{More, f.frames, latest, f.synced(l, c.Epoch)}
	case l.merging:
		return Reading{Reach: NotYet}
	case !atEnd || !c.Vector.Covers(l.final):
		if again, reach := f.store.locate(*c); reach != More || again.log != l.log { // it was closed under us
			return Reading{Reach: NotYet}
		}
		return Reading{Reach: Broken}
	case l.past != nil:
		return Reading{Reach: Finished, Time: l.past.ended}
	}
	return Reading{Reach: CaughtUp}
}

// synced reports whether a sync has gone past all that has been read, and the witness has noted that.
func (f *Follower) synced(l epochLog, epoch uint64) bool {
	position := f.reader.Position()
	return f.store.DB().opts.durable() && position <= l.log.Synced() && position <= f.store.witness.latest().of(epoch).Position
}

func (f *Follower) gather(c *crdt.Frontier) (latest crdt.Time, atEnd bool) {
	f.frames = f.frames[:0]
	if cap(f.frames) > 4*FollowBatch {
		f.frames = nil
	}
	for len(f.frames) < FollowBatch {
		record, frame, err := f.nextLacked(c.Vector)
		if record.Body == nil {
			return latest, err == nil
		}
		if !frame.Ready(c.Vector) { // a transfer brought what it depends on
			f.log = nil
			break
		}
		f.frames, latest = codec.AppendLongBytes(f.frames, crdt.InEpoch(record.Body, c.Epoch)), max(latest, frame.Time)
		c.Vector.Advance(frame.Last())
	}
	return latest, false
}

// nextLacked returns the next frame that have lacks, or a record with no body.
func (f *Follower) nextLacked(have crdt.Vector) (wal.Record, crdt.Frame, error) {
	for {
		record, ok, err := f.reader.Next()
		var frame crdt.Frame
		if ok && record.Kind == frameRecord {
			frame, err = crdt.PeekFrame(record.Body)
		}
		if db := f.store.DB(); err != nil && !errors.Is(err, ErrTrimmed) && db.log == f.log {
			err = db.wear.unreadable(f.reader.Position(), err)
		}
		if !ok || err != nil {
			return wal.Record{}, frame, err
		}
		if record.Kind == frameRecord && !have.Has(frame.Last()) {
			return record, frame, nil
		}
	}
}

// Grown returns a channel that is closed at the next write to the log.
func (db *DB) Grown() <-chan struct{} {
	for {
		if grown := db.writer.grown.Load(); grown != nil {
			return *grown
		}
		db.writer.grown.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

// Stamp returns all that the DB has applied, and a time that all its later writes come after.
func (db *DB) Stamp() (crdt.Frontier, crdt.Time) {
	db.mu.Lock()
	defer db.mu.Unlock()
	now := db.seq.Tick()
	return crdt.Frontier{Epoch: db.epoch, Vector: db.seq.Vector().Clone()}, now
}
