package wal

import (
	"errors"
	"slices"

	"github.com/sluicedb/sluice/internal/vfs"
)

// NewAt is New for a log whose first position is not zero.
func NewAt(fs vfs.FS, dir string, base []byte, start uint64) *Log {
	l := &Log{fs: fs, dir: dir}
	l.written.Store(start)
	l.synced.Store(start)
	l.begin(base)
	return l
}

// CopyTo returns a durable log in a new folder that holds the same as l, from the segment of a position on. Each
// can then be written without the other. l has been written, and is not written or trimmed meanwhile.
//
// Within one file system they share all segments but the last.
func (l *Log) CopyTo(fs vfs.FS, dir string, from uint64) (_ *Log, err error) {
	end := l.Written()
	if err := errors.Join(l.Sync(end), fs.Mkdir(dir)); err != nil {
		return nil, err
	}
	copied := &Log{fs: fs, dir: dir}
	defer func() {
		if err != nil {
			err = errors.Join(err, copied.Close())
		}
	}()
	all := slices.DeleteFunc(slices.Clone(l.list()), func(seg segment) bool { return seg.Start == end })
	for i, seg := range all {
		segmentEnd := end
		if i+1 < len(all) {
			segmentEnd = all[i+1].Start
		}
		switch {
		case segmentEnd < end && segmentEnd <= from:
			continue
		case segmentEnd < end && fs == l.fs:
			seg.file, err = copied.link(l.path(seg.Start), seg.Start)
		default:
			seg.file, err = vfs.Copy(seg.file, int64(segmentEnd-seg.Start), fs, copied.path(seg.Start))
		}
		if err != nil {
			return nil, err
		}
		copied.segments = append(copied.segments, seg)
	}
	copied.written.Store(end)
	copied.synced.Store(end)
	copied.namedUpTo = end
	return copied, fs.SyncDir(dir)
}

func (l *Log) link(original string, start uint64) (vfs.File, error) {
	if err := l.fs.Link(original, l.path(start)); err != nil {
		return nil, err
	}
	return l.fs.Open(l.path(start))
}

// Moved says that the log's folder has been renamed. Nothing may run beside it.
func (l *Log) Moved(dir string) {
	l.dir = dir
	for _, seg := range l.list() {
		if seg.file != nil {
			seg.file.Moved(l.path(seg.Start))
		}
	}
}
