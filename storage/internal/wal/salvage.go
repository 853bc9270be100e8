package wal

import (
	"errors"
	"fmt"

	"github.com/sluicedb/sluice/internal/vfs"
)

// A disk loses whole sectors, of at least this size.
const sectorSize = 512

// Gap is a stretch of positions in which no record can be read.
type Gap struct {
	From, To uint64
	File     string // empty if the file is missing
}

// Salvage visits every sound record of the log in dir with its position, whatever
// damage lies between them, and changes no file. The log is known to have been
// synced up to a position; a bad end past that is a torn write and not a gap.
func Salvage(fs vfs.FS, dir string, synced uint64, visit func(pos uint64, r Record) error) ([]Gap, error) {
	starts, err := segmentStarts(fs, dir)
	if err != nil {
		return nil, err
	}
	s := salvage{visit: visit}
	for _, start := range starts {
		l := &Log{fs: fs, dir: dir}
		err := l.openFile(start)
		if err == nil {
			s.skipTo(start, "")
			err = s.readSegment(l)
		}
		if err := errors.Join(err, l.Close()); err != nil {
			return nil, err
		}
	}
	if last := len(s.gaps) - 1; last >= 0 && s.gaps[last].To == s.reached && s.gaps[last].From >= synced {
		s.gaps = s.gaps[:last]
	}
	s.skipTo(synced, "")
	return s.gaps, nil
}

type salvage struct {
	visit   func(pos uint64, r Record) error
	reached uint64
	gaps    []Gap
}

func (s *salvage) skipTo(pos uint64, file string) {
	if pos > s.reached {
		s.gaps = append(s.gaps, Gap{s.reached, pos, file})
		s.reached = pos
	}
}

// readSegment reads a Log of one file.
func (s *salvage) readSegment(l *Log) error {
	seg := &l.segments[0]
	seg.file = forgivingFile{seg.file}
	for r := l.Reader(seg.Start); r.pos < l.Written(); {
		record, _, err := r.Next()
		if err == nil {
			s.reached = r.pos
			if err := s.visit(r.last, record); err != nil {
				return err
			}
			continue
		}
		next, err := l.soundAfter(r.pos)
		if err != nil {
			return err
		}
		s.skipTo(next, l.path(seg.Start))
		r.MoveTo(next)
	}
	return nil
}

// soundAfter returns the position of the first sound record in the last segment that
// starts after pos. If there is none, it returns the end of the log.
func (l *Log) soundAfter(pos uint64) (uint64, error) {
	seg, end := l.last(), l.Written()
	buffer := make([]byte, readAhead+HeaderSize)
	for from := pos + 1; from < end; from += readAhead {
		window := buffer[:min(uint64(len(buffer)), end-from)]
		if _, err := seg.file.ReadAt(window, int64(from-seg.Start)); err != nil {
			return 0, fmt.Errorf("read %s: %w", l.path(seg.Start), err)
		}
		for i := range min(len(window), readAhead) {
			candidate := from + uint64(i)
			if _, sound := recordSize(window[i:], candidate); !sound {
				continue
			}
			if _, _, err := l.Reader(candidate).nextAsWritten(); err == nil {
				return candidate, nil
			}
		}
	}
	return end, nil
}

// forgivingFile reads as zeros the sectors that the disk cannot read, so that they
// cost only the records that lie in them.
type forgivingFile struct{ vfs.File }

func (f forgivingFile) ReadAt(p []byte, off int64) (int, error) {
	if _, err := f.File.ReadAt(p, off); err == nil {
		return len(p), nil
	}
	for rest := p; len(rest) > 0; {
		sector := rest[:min(int64(len(rest)), sectorSize-off%sectorSize)]
		if _, err := f.File.ReadAt(sector, off); err != nil {
			clear(sector)
		}
		rest, off = rest[len(sector):], off+int64(len(sector))
	}
	return len(p), nil
}
