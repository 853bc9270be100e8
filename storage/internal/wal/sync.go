package wal

import (
	"fmt"
	"path/filepath"
)

// Synced is the position up to which the log survives a power loss.
func (l *Log) Synced() uint64 { return l.synced.Load() }

// Sync makes the log survive power loss up to pos, which has been written.
// Callers that wait behind one sync share the next. After a failure it can be called again.
func (l *Log) Sync(pos uint64) error {
	if l.Synced() >= pos {
		return nil
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if l.Synced() >= pos {
		return nil
	}
	upTo := l.Written()
	var err error
	if l.syncFailed {
		err = l.syncAgain(upTo)
	} else {
		err = l.syncLast()
	}
	l.syncFailed = err != nil
	if err == nil {
		l.synced.Store(upTo)
	}
	return err
}

// syncLast syncs the last segment and its name. Roll has synced the earlier ones.
func (l *Log) syncLast() error {
	seg := l.last()
	if err := seg.file.Sync(); err != nil || seg.Start < l.namedUpTo {
		return err
	}
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	// The folder is made with its first file, and again if someone has deleted it.
	if err := l.fs.SyncDir(filepath.Dir(l.dir)); err != nil {
		return err
	}
	l.namedUpTo = seg.Start + 1
	return nil
}

// syncAgain follows a failed sync. The kernel has then marked as clean the pages that
// it could not write, so a second sync alone would succeed and write nothing. It
// may also have dropped them, which the check at the end finds.
func (l *Log) syncAgain(upTo uint64) error {
	if err := l.rewrite(l.Synced(), upTo); err != nil {
		return err
	}
	if err := l.syncLast(); err != nil {
		return err
	}
	return l.Reader(l.Synced()).CheckUpTo(upTo)
}

// rewrite writes a stretch of the last segment over itself, so that the next sync
// puts it on the disk whatever became of earlier ones.
func (l *Log) rewrite(from, to uint64) error {
	if from >= to {
		return nil
	}
	seg, buffer := l.last(), make([]byte, min(to-from, readAhead))
	for from = max(from, seg.Start); from < to; from += readAhead {
		part, offset := buffer[:min(to-from, readAhead)], int64(from-seg.Start)
		if _, err := seg.file.ReadAt(part, offset); err != nil {
			return fmt.Errorf("read %s: %w", l.path(seg.Start), err)
		}
		if _, err := seg.file.WriteAt(part, offset); err != nil {
			return err
		}
	}
	return nil
}

// InPlace fails if a file that holds the log from pos on was deleted, replaced or cut.
func (l *Log) InPlace(pos uint64) error {
	written, all := l.Written(), l.list()
	for i, seg := range all {
		end := written
		if i+1 < len(all) {
			end = min(end, all[i+1].Start)
		}
		if end <= max(pos, seg.Start) {
			continue
		}
		if err := l.checkFile(seg, end); err != nil && seg.Start >= l.Start() { // or it has just been trimmed
			return err
		}
	}
	return nil
}

func (l *Log) checkFile(seg segment, end uint64) error {
	if err := seg.file.InPlace(); err != nil {
		return err
	}
	size, err := seg.file.Size()
	if err == nil && uint64(size) < end-seg.Start {
		return &DamageError{l.path(seg.Start), uint64(size), "the file was cut there"}
	}
	return err
}
