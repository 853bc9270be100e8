package wal

import (
	"fmt"
	"sort"
)

const readAhead = 256 << 10

// DamageError reports bytes that are not what was written.
type DamageError struct {
	File   string
	Offset uint64
	Cause  string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s", e.File, e.Offset, e.Cause)
}

// Record is one record. Its Body lasts until the Reader's next call.
type Record struct {
	Kind Kind
	Body []byte
	// Start is a position from which a Reader finds it.
	Start uint64
}

// Reader reads records in order, and sees those written after it was made.
type Reader struct {
	log    *Log
	pos    uint64
	last   uint64 // where the last record that was read lies
	buffer []byte
	ahead  []byte // the part of buffer that holds the log from pos on
}

// Reader returns a Reader at pos, where a record or a segment starts.
func (l *Log) Reader(pos uint64) *Reader { return &Reader{log: l, pos: pos} }

// Position is where the next record starts.
func (r *Reader) Position() uint64 { return r.pos }

// MoveTo goes to pos, where a record or a segment starts.
func (r *Reader) MoveTo(pos uint64) { r.pos, r.ahead = pos, nil }

// Next returns the next record, or false at the end of what has been written.
func (r *Reader) Next() (Record, bool, error) {
	record, ok, err := r.nextAsWritten()
	if !ok || record.Kind != joined {
		return record, ok, err
	}
	whole, err := r.log.join(record)
	if err != nil {
		r.MoveTo(record.Start)
	}
	return whole, err == nil, err
}

func (r *Reader) nextAsWritten() (Record, bool, error) {
	size, sound := recordSize(r.ahead, r.pos)
	if !sound || size > len(r.ahead) {
		if r.pos >= r.log.Written() {
			if cap(r.buffer) > readAhead {
				r.buffer, r.ahead = nil, nil
			}
			return Record{}, false, nil
		}
		var err error
		size, err = r.fill()
		if err != nil {
			return Record{}, false, err
		}
	}
	record := r.ahead[:size]
	if !bodySound(record) {
		return Record{}, false, r.damage("a record fails its checksum")
	}
	r.last, r.pos, r.ahead = r.pos, r.pos+uint64(size), r.ahead[size:]
	return Record{Kind(record[4]), record[HeaderSize:], r.last}, true, nil
}

// CheckUpTo reads on until it has reached pos, which has been written.
func (r *Reader) CheckUpTo(pos uint64) error {
	for r.pos < pos {
		if _, _, err := r.nextAsWritten(); err != nil {
			return err
		}
	}
	return nil
}

// locate returns the segment of r.pos and the position at which its bytes end.
func (r *Reader) locate() (segment, uint64, error) {
	end, all := r.log.Written(), r.log.list()
	i := sort.Search(len(all), func(i int) bool { return all[i].Start > r.pos })
	if i == 0 {
		return segment{}, 0, ErrTrimmed
	}
	if i < len(all) {
		end = all[i].Start
	}
	return all[i-1], end, nil
}

// fill reads at least the next record, and returns its size.
func (r *Reader) fill() (int, error) {
	seg, end, err := r.locate()
	if err != nil {
		return 0, err
	}
	r.pos = max(r.pos, seg.Start+uint64(prefixSize))
	if r.pos+HeaderSize > end {
		return 0, r.damage("the file ends inside a record")
	}
	if err := r.read(seg, min(end-r.pos, readAhead)); err != nil {
		return 0, err
	}
	size, sound := recordSize(r.ahead, r.pos)
	switch {
	case !sound:
		return 0, r.damage("a record's header fails its checksum")
	case uint64(size) > end-r.pos:
		return 0, r.damage("the file ends inside a record")
	case size > len(r.ahead):
		return size, r.read(seg, uint64(size))
	}
	return size, nil
}

func (r *Reader) read(seg segment, n uint64) error {
	if uint64(cap(r.buffer)) < n {
		r.buffer = make([]byte, n)
	}
	r.ahead = r.buffer[:n]
	if _, err := seg.file.ReadAt(r.ahead, int64(r.pos-seg.Start)); err != nil {
		r.ahead = nil
		if r.pos < r.log.Start() {
			return ErrTrimmed
		}
		return fmt.Errorf("read %s: %w", r.log.path(seg.Start), err)
	}
	return nil
}

func (r *Reader) damage(cause string) error {
	seg, _, err := r.locate()
	if err != nil {
		return err
	}
	return &DamageError{r.log.path(seg.Start), r.pos - seg.Start, cause}
}
