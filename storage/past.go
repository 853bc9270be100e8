package storage

import (
	"cmp"
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// pastLog is what stays of an epoch after a flush, while a stream has yet to read it. It never changes.
type pastLog struct {
	epoch  uint64
	dir    string
	log    *wal.Log
	marks  marks
	vector crdt.Vector // all that the node had
	ended  crdt.Time   // later than every frame; zero if the node stopped before it had logged that

	shelved bool // the shelf uses the folder too, so it stays for now; under Store.pastMu
}

// retire takes the DB of an epoch that is over. It has ended, and p is its sealed log unless nobody wants that.
// It reports whether too much waits for removal.
func (s *Store) retire(db *DB, p *pastLog, shelve bool) (full bool) {
	if p != nil && s.keeps(db.epoch) {
		s.pastMu.Lock()
		if len(s.past) >= maxPastLogs {
			oldest := s.past[0]
			s.dropPast(func(p *pastLog) bool { return p == oldest })
		}
		p.shelved, s.past = true, append(s.past, p)
		s.pastMu.Unlock()
	}
	if p != nil && shelve {
		return s.shelf.keep(db)
	}
	return s.leaveToStreams(db)
}

// leaveToStreams has all of an ended DB removed that no stream needs. It reports whether too much waits for removal.
func (s *Store) leaveToStreams(db *DB) (full bool) {
	s.pastMu.Lock()
	defer s.pastMu.Unlock()
	i := slices.IndexFunc(s.past, func(p *pastLog) bool { return p.log == db.log })
	needed := i >= 0 && s.keeps(db.epoch)
	if needed {
		s.past[i].shelved = false
	} else if i >= 0 {
		s.past = slices.Delete(s.past, i, i+1)
	}
	return s.throwAway(garbage{dir: db.dir, db: db, keepLog: needed})
}

// sealLog writes the last of an ended DB's log. If that fails, readers find
// that the log falls short of the vector, and go to other members.
func (db *DB) sealLog() (*pastLog, error) {
	db.mu.Lock()
	ended := db.seq.Tick()
	p := &pastLog{epoch: db.epoch, dir: db.dir, log: db.log, marks: slices.Clone(db.history.marks), vector: db.seq.Vector().Clone(), ended: ended}
	db.seq.Queue(endRecord, p.vector.Append(binary.AppendUvarint(nil, uint64(ended))), false)
	db.mu.Unlock()
	return p, db.writer.write(nil)
}

// reopenPast takes up an old epoch's directory if a stream needs it, and otherwise has it removed.
func (s *Store) reopenPast(dir string) {
	epoch, ok := epochOf(filepath.Base(dir))
	if !ok || !s.keeps(epoch) {
		s.throwAway(garbage{dir: dir})
		return
	}
	p := &pastLog{epoch: epoch, dir: dir}
	if err := p.open(s); err != nil {
		s.opts.Log.Warn("dropped the log of a flushed epoch that a stream has yet to read", "epoch", epoch, "error", err)
		s.throwAway(garbage{dir: dir})
		return
	}
	s.past = append(s.past, p)
	slices.SortFunc(s.past, func(a, b *pastLog) int { return cmp.Compare(a.epoch, b.epoch) })
	s.throwAway(garbage{dir: dir, keepLog: true}) // a kill may have left its rows
}

func (p *pastLog) open(s *Store) (err error) {
	p.log, _, err = wal.Open(s.opts.World.FS, filepath.Join(p.dir, "log"), crdt.Vector(nil).Append(nil), 0)
	if err != nil {
		return err
	}
	p.marks, err = segmentMarks(p.log.Segments())
	if err == nil {
		err = p.findEnd()
	}
	if err != nil {
		return errors.Join(err, p.log.Close())
	}
	return nil
}

// findEnd reads the final vector from the end record. If the node stopped before it
// had logged one, the vector is worked out from the frames. A log that was taken over from
// a kept epoch goes on past that one's end record.
func (p *pastLog) findEnd() error {
	last := p.marks[len(p.marks)-1]
	p.vector = last.vector.Clone()
	for r := p.log.Reader(last.position); ; {
		record, ok, err := r.Next()
		if !ok {
			return err
		}
		switch record.Kind {
		case frameRecord:
			f, err := crdt.PeekFrame(record.Body)
			if err != nil {
				return err
			}
			p.vector.Advance(f.Last())
			p.ended = 0
		case endRecord:
			body := codec.NewReader(record.Body)
			p.ended, p.vector = crdt.Time(body.Uvarint()), crdt.ReadVector(&body)
			if err := body.End(); err != nil {
				return err
			}
		default:
		}
	}
}
