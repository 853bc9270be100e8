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

// Known is what the owner of a log has recorded about it elsewhere.
type Known struct {
	// Synced is a position up to which the log was synced. Whatever is bad or
	// missing before it is damage, and is never taken for a torn end.
	Synced uint64
	// Interrupted says that the writer was running, and keeping Synced up to date,
	// when it ended. Any page past Synced may then have been lost with the power.
	// Otherwise more may have been synced, so a bad record is a torn end only if no
	// sound one follows it.
	Interrupted bool
	// Needed is the position of the first record that the owner cannot do without.
	Needed uint64
}

// Findings is what was wrong with a log that could be opened all the same.
type Findings struct {
	TornFile  string
	TornBytes uint64 // of unfinished writes that were dropped from the end
	// Unneeded is damage before Known.Needed. Nobody may read that part of the log.
	Unneeded error
}

// Open is Recover for a log of which nothing is known but that it was synced up to a position.
func Open(fs vfs.FS, dir string, base []byte, synced uint64) (*Log, Findings, error) {
	return Recover(fs, dir, base, Known{Synced: synced})
}

// Recover checks every record of the log in dir, drops a torn end, and makes the
// rest durable. If there is no log, it returns New(fs, dir, base).
func Recover(fs vfs.FS, dir string, base []byte, known Known) (*Log, Findings, error) {
	r := recovery{Log: &Log{fs: fs, dir: dir}, known: known}
	if err := r.run(); err != nil {
		return nil, Findings{}, errors.Join(err, r.Close())
	}
	if len(r.segments) == 0 {
		r.begin(base)
	}
	return r.Log, r.found, nil
}

// Check fails if Recover would, and changes no file. It returns the log's first position.
func Check(fs vfs.FS, dir string, known Known) (start uint64, err error) {
	r := recovery{Log: &Log{fs: fs, dir: dir}, known: known}
	err = r.openFiles()
	if err == nil {
		_, err = r.findTear()
	}
	if len(r.segments) > 0 {
		start = r.Start()
	}
	return start, errors.Join(err, r.Close())
}

// recovery is a Log that is being opened.
type recovery struct {
	*Log
	known Known
	found Findings
}

func (r *recovery) run() error {
	if err := r.openFiles(); err != nil {
		return err
	}
	// The last writer may have met a failed sync. The rewrite comes before the
	// check, so that what is checked is what will be on the disk.
	if err := r.rewrite(r.known.Synced, r.Written()); err != nil {
		return err
	}
	tear, err := r.findTear()
	if tear != nil {
		err = r.dropTail(tear)
	}
	if err != nil {
		return err
	}
	return r.Sync(r.Written())
}

// segmentStarts returns the first position of each file in dir, in order.
func segmentStarts(fs vfs.FS, dir string) (starts []uint64, err error) {
	names, err := fs.List(dir)
	for _, name := range names {
		number, isLog := strings.CutSuffix(name, ".log")
		if start, err := strconv.ParseUint(number, 10, 64); isLog && err == nil {
			starts = append(starts, start)
		}
	}
	return starts, err
}

func (r *recovery) openFiles() error {
	starts, err := segmentStarts(r.fs, r.dir)
	if err != nil {
		return err
	}
	for _, start := range starts {
		if len(r.segments) > 0 && start != r.Written() {
			last := r.last().Start
			gap := &DamageError{r.path(last), r.Written() - last, "it does not end where " + r.path(start) + " starts, so it was cut or a file is missing"}
			if start > r.known.Needed {
				return gap
			}
			r.found.Unneeded = gap
		}
		if err := r.openFile(start); err != nil {
			return err
		}
	}
	if r.Written() < r.known.Synced {
		return fmt.Errorf("%s is damaged: the log ends at position %d, but it was synced up to %d, so a file was cut or is missing",
			r.dir, r.Written(), r.known.Synced)
	}
	return nil
}

// openFile makes the file that starts at a position the log's last.
func (l *Log) openFile(start uint64) error {
	file, err := l.fs.Open(l.path(start))
	if err != nil {
		return err
	}
	l.segments = append(l.segments, segment{Segment{Start: start}, file})
	size, err := file.Size()
	l.written.Store(start + uint64(size))
	return err
}

// check reads the whole log, and notes each segment's base.
func (r *recovery) check() error {
	for i := range r.segments {
		seg, end := &r.segments[i], r.Written()
		if i+1 < len(r.segments) {
			end = r.segments[i+1].Start
		}
		reader := r.Reader(seg.Start)
		err := r.checkSegment(seg, reader, end)
		if err != nil && reader.pos < r.known.Needed && !errors.Is(err, ErrNewer) {
			r.found.Unneeded = err
			reader.MoveTo(r.known.Needed)
			err = reader.CheckUpTo(end)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) checkSegment(seg *segment, reader *Reader, end uint64) error {
	if err := r.checkPrefix(*seg, end-seg.Start); err != nil {
		return err
	}
	base, _, err := reader.Next()
	if err != nil {
		return err
	}
	seg.Base = append([]byte{}, base.Body...)
	return reader.CheckUpTo(end)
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

// findTear checks the log. It returns the first bad place as a tear if a kill or a power
// loss explains it, and otherwise as an error. Only the last file can be torn, because Roll syncs.
func (r *recovery) findTear() (tear *DamageError, err error) {
	err = r.check()
	bad, ok := errors.AsType[*DamageError](err)
	if !ok {
		return nil, err
	}
	seg := r.last()
	pos := seg.Start + bad.Offset
	if bad.File != r.path(seg.Start) || pos < r.known.Synced {
		return nil, bad
	}
	if bad.inHeader() && len(r.segments) == 1 && seg.Start > 0 {
		return nil, bad // its header was synced before the file before it was trimmed
	}
	if r.known.Interrupted {
		return bad, nil
	}
	next, err := r.soundAfter(pos)
	if err != nil {
		return nil, err
	}
	if next < r.Written() {
		return nil, bad
	}
	return bad, nil
}

// inHeader reports whether the damage lies before the end of the file's Base record.
func (e *DamageError) inHeader() bool { return e.Offset <= uint64(prefixSize) }

// dropTail cuts the last file at a tear, or removes it if no record would be left.
func (r *recovery) dropTail(tear *DamageError) error {
	seg := r.last()
	end := seg.Start + tear.Offset
	if tear.inHeader() {
		end = seg.Start
	}
	r.found.TornFile, r.found.TornBytes = tear.File, r.Written()-end
	r.written.Store(end)
	if !tear.inHeader() {
		return seg.file.Truncate(int64(tear.Offset))
	}
	r.segments = r.segments[:len(r.segments)-1]
	return errors.Join(seg.file.Close(), r.fs.RemoveAll(tear.File), r.fs.SyncDir(r.dir))
}
