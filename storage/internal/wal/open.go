package wal

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/internal/vfs"
)

// ErrNewer reports a file that a later release wrote.
var ErrNewer = errors.New("run a newer Sluice")

// Torn describes the unfinished write that Open dropped from the end of a log.
type Torn struct {
	File  string
	Bytes uint64 // zero if nothing was dropped
}

// Open checks every record of the log in dir, drops a torn tail, and syncs.
// The log is known to have been synced up to durable, so damage before that is
// never taken for a tear. If there is no log, Open returns New(fs, dir, base).
func Open(fs vfs.FS, dir string, base []byte, durable uint64) (*Log, Torn, error) {
	l := &Log{fs: fs, dir: dir}
	torn, err := l.load(durable)
	if err != nil {
		return nil, Torn{}, errors.Join(err, l.Close())
	}
	if len(l.segments) == 0 {
		l.begin(base)
	}
	return l, torn, nil
}

func (l *Log) load(durable uint64) (torn Torn, err error) {
	if err := l.openFiles(); err != nil {
		return torn, err
	}
	var damage *DamageError
	if err := l.check(); errors.As(err, &damage) {
		if torn, err = l.dropTail(damage, durable); err != nil {
			return torn, err
		}
	} else if err != nil {
		return torn, err
	}
	if l.Written() < durable {
		return torn, fmt.Errorf("%s is damaged: the log ends at position %d, but it was synced up to %d", l.dir, l.Written(), durable)
	}
	return torn, l.Sync(l.Written())
}

func (l *Log) openFiles() error {
	names, err := l.fs.List(l.dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		number, isLog := strings.CutSuffix(name, ".log")
		start, err := strconv.ParseUint(number, 10, 64)
		if !isLog || err != nil {
			continue
		}
		if len(l.segments) > 0 && start != l.Written() {
			last := l.last().Start
			return &DamageError{l.path(last), l.Written() - last, "it does not end where " + name + " starts, so it was cut or a file is missing"}
		}
		file, err := l.fs.Open(l.path(start))
		if err != nil {
			return err
		}
		l.segments = append(l.segments, segment{Segment{Start: start}, file})
		size, err := file.Size()
		if err != nil {
			return err
		}
		l.written.Store(start + uint64(size))
	}
	return nil
}

// check reads the whole log, and notes each segment's base.
func (l *Log) check() error {
	r := l.Reader(0)
	for i := range l.segments {
		seg, end := &l.segments[i], l.Written()
		if i+1 < len(l.segments) {
			end = l.segments[i+1].Start
		}
		if err := l.checkPrefix(*seg, end-seg.Start); err != nil {
			return err
		}
		for r.MoveTo(seg.Start); r.pos < end; {
			record, _, err := r.Next()
			if err != nil {
				return err
			}
			if seg.Base == nil {
				seg.Base = append([]byte{}, record.Body...)
			}
		}
	}
	return nil
}

func (l *Log) checkPrefix(seg segment, size uint64) error {
	prefix := make([]byte, prefixSize)
	if size <= uint64(prefixSize) {
		return &DamageError{l.path(seg.Start), 0, "the file ends inside its header"}
	}
	if _, err := seg.file.ReadAt(prefix, 0); err != nil {
		return fmt.Errorf("read %s: %w", l.path(seg.Start), err)
	}
	if !bytes.HasPrefix(prefix, []byte(magic)) || prefix[len(magic)] == 0 {
		return &DamageError{l.path(seg.Start), 0, "it does not start as a log file does"}
	}
	if found := prefix[len(magic)]; found > version {
		return fmt.Errorf("%s has format version %d, newer than this build's %d: %w", l.path(seg.Start), found, version, ErrNewer)
	}
	return nil
}

// dropTail cuts the log at the damage if an interrupted write explains it: it
// lies in the last file, past what is known to be durable, and no sound record follows.
func (l *Log) dropTail(damage *DamageError, durable uint64) (Torn, error) {
	seg := l.last()
	pos := seg.Start + damage.Offset
	if damage.File != l.path(seg.Start) || pos < durable {
		return Torn{}, damage
	}
	rest := make([]byte, l.Written()-pos)
	if _, err := seg.file.ReadAt(rest, int64(damage.Offset)); err != nil && len(rest) > 0 {
		return Torn{}, fmt.Errorf("read %s: %w", damage.File, err)
	}
	for i := 1; i < len(rest); i++ {
		if size, ok := recordSize(rest[i:], pos+uint64(i)); ok && size <= len(rest)-i && bodySound(rest[i:i+size]) {
			return Torn{}, damage
		}
	}
	if seg.Base != nil {
		l.written.Store(pos)
		return Torn{damage.File, uint64(len(rest))}, seg.file.Truncate(int64(damage.Offset))
	}
	if len(l.segments) == 1 && seg.Start > 0 {
		return Torn{}, damage // its header was synced before the file before it was trimmed
	}
	l.segments = l.segments[:len(l.segments)-1]
	l.written.Store(seg.Start)
	return Torn{damage.File, damage.Offset + uint64(len(rest))},
		errors.Join(seg.file.Close(), l.fs.RemoveAll(damage.File), l.fs.SyncDir(l.dir))
}
