// Package wal is an append-only log of checksummed records in segment files.
// A position is a byte offset in the log as if no segment had been trimmed, and
// each file is named for its first. The package may import internal/vfs.
package wal

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/internal/vfs"
)

// A segment starts with magic and a version byte, then its Base record.
const (
	magic      = "SLUICELOG"
	version    = 1
	prefixSize = len(magic) + 1
)

// ErrTrimmed reports a position that the log no longer holds.
var ErrTrimmed = errors.New("the log does not reach back that far")

// Segment describes one file.
type Segment struct {
	Start uint64
	Base  []byte // the body of its Base record
}

type segment struct {
	Segment
	file vfs.File // nil until the first write, so that an unused log costs no I/O
}

// Log is one log. Write, Roll, Next and Close need a lock of the caller's.
// The rest may run beside them.
type Log struct {
	fs  vfs.FS
	dir string

	unwritten []byte        // sealed, and to follow written in the last segment
	written   atomic.Uint64 // readers may read up to here

	mu       sync.Mutex
	segments []segment // never empty; replaced, not changed in place

	syncMu     sync.Mutex
	synced     atomic.Uint64
	namedUpTo  uint64 // files that start before this have durable names
	syncFailed bool   // the last one
}

// New returns an empty log that will live in dir, whose parent exists.
func New(fs vfs.FS, dir string, base []byte) *Log {
	l := &Log{fs: fs, dir: dir}
	l.begin(base)
	return l
}

func (l *Log) path(start uint64) string { return filepath.Join(l.dir, fmt.Sprintf("%020d.log", start)) }

func (l *Log) list() []segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments
}

func (l *Log) last() segment { all := l.list(); return all[len(all)-1] }

func (l *Log) begin(base []byte) {
	start := l.Written()
	var b Batch
	b.AddBytes(Base, base)
	b.seal(start + uint64(prefixSize))
	l.unwritten = append(append([]byte(magic), version), b.buf...)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments[:len(l.segments):len(l.segments)], segment{Segment: Segment{start, base}})
}

// Written is the position up to which the log survives a kill.
func (l *Log) Written() uint64 { return l.written.Load() }

// Next is the position at which the next batch will start.
func (l *Log) Next() uint64 { return l.Written() + uint64(len(l.unwritten)) }

// Segments lists the files, oldest first.
func (l *Log) Segments() []Segment {
	var out []Segment
	for _, s := range l.list() {
		out = append(out, s.Segment)
	}
	return out
}

// Start is the oldest position that the log holds.
func (l *Log) Start() uint64 { return l.list()[0].Start }

// LastSize is the size of the segment being written.
func (l *Log) LastSize() int64 { start := l.last().Start; return int64(l.Written() - start) }

// Write appends and empties b. If it fails, the records keep their positions,
// and the next Write tries them again.
func (l *Log) Write(b *Batch) error {
	defer b.reset()
	b.seal(l.Next())
	out := b.buf
	if len(l.unwritten) > 0 {
		l.unwritten = append(l.unwritten, out...)
		out = l.unwritten
	}
	if err := l.write(out); err != nil {
		if len(l.unwritten) == 0 {
			l.unwritten = append(l.unwritten, out...)
		}
		return err
	}
	l.unwritten = nil
	return nil
}

func (l *Log) write(out []byte) error {
	if len(out) == 0 {
		return nil
	}
	seg := l.last()
	if seg.file == nil {
		var err error
		seg.file, err = l.create(seg.Start)
		if err != nil {
			return err
		}
	}
	_, err := seg.file.WriteAt(out, int64(l.Written()-seg.Start))
	if err == nil {
		l.written.Add(uint64(len(out)))
	}
	return err
}

func (l *Log) create(start uint64) (vfs.File, error) {
	if err := l.fs.Mkdir(l.dir); err != nil {
		return nil, err
	}
	file, err := l.fs.Open(l.path(start))
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append([]segment(nil), l.segments...)
	l.segments[len(l.segments)-1].file = file
	return file, nil
}

// Roll starts a new segment, which the next Write makes. It syncs the old one
// first, so that only the last segment can ever be torn.
func (l *Log) Roll(base []byte) error {
	if err := l.Write(new(Batch)); err != nil {
		return err
	}
	if err := l.Sync(l.Written()); err != nil {
		return err
	}
	l.begin(base)
	return nil
}

// TrimOldest removes the oldest segment, of at least two. It may not run beside itself.
func (l *Log) TrimOldest() error {
	// The next segment must outlast a power loss before it becomes the first.
	if err := l.Sync(min(l.list()[1].Start+1, l.Written())); err != nil {
		return err
	}
	l.mu.Lock()
	oldest := l.segments[0]
	l.segments = append([]segment(nil), l.segments[1:]...)
	l.mu.Unlock()
	// Syncing each removal keeps them in order, so a gap is always damage.
	return errors.Join(oldest.file.Close(), l.fs.RemoveAll(l.path(oldest.Start)), l.fs.SyncDir(l.dir))
}

// Close closes the files, and writes nothing.
func (l *Log) Close() (err error) {
	for _, s := range l.list() {
		if s.file != nil {
			err = errors.Join(err, s.file.Close())
		}
	}
	return err
}
