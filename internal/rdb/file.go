package rdb

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// Record is one thing that a file holds: a key, or else a library or a module's own data.
type Record struct {
	DB       int
	Name     []byte
	Kind     Kind  // empty unless it is a key
	Deadline int64 // in Unix milliseconds; zero means none

	Library    []byte // its code
	ModuleData bool
}

// Reader reads a file, one record at a time.
type Reader struct {
	// StreamDB is the database that a primary's commands go to after this file, until they select another.
	StreamDB int

	d        decoder
	db       int
	name     []byte
	encoding byte
	unread   bool // the value of the last key is
}

// NewReader reads the header. The Reader takes no byte beyond the file's end.
func NewReader(from *bufio.Reader) (*Reader, error) {
	r := &Reader{d: decoder{input: input{from: from}}}
	header := string(r.d.take(nil, 9))
	digits, redis := strings.CutPrefix(header, "REDIS")
	digits, valkey := strings.CutPrefix(digits, "VALKEY")
	version, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case r.d.err != nil:
		return nil, r.d.err
	case redis == valkey || err != nil:
		return nil, errors.New("it is not an RDB file, which begins with REDIS or VALKEY and a version")
	case redis && version > versionRedis74 || valkey && version != versionValkey9:
		return nil, fmt.Errorf("its format %s is later than those of Redis 7.4 and Valkey 9.1, which are the last that Sluice reads", header)
	}
	r.d.version = int(version)
	return r, nil
}

// Offset is how many bytes have been read.
func (r *Reader) Offset() int64 { return r.d.before + int64(r.d.at) }

// Next returns a record, which lasts until the next call. At the end it returns io.EOF, if the
// checksum is right. Until then, any record may be damaged.
func (r *Reader) Next() (record Record, err error) {
	d := &r.d
	if r.unread {
		_ = r.Value(Discard{}) // d keeps any error that matters
	}
	for d.tooLarge = false; d.err == nil; {
		switch tag := d.byte(); tag {
		case tagEnd:
			r.end()
		case tagDatabase:
			r.db = int(min(d.length(), math.MaxInt32))
		case tagDeadline:
			record.Deadline = max(d.littleEndian(4)*1000, 1)
		case tagDeadlineMs:
			record.Deadline = max(d.littleEndian(8), 1)
		case tagFrequency:
			d.byte()
		case tagIdle:
			d.length()
		case tagSizes:
			d.length()
			d.length()
		case tagSlotInfo:
			d.length()
			d.length()
			d.length()
		case tagProperty:
			r.property()
		case tagSlotImport:
			d.fail(errors.New("it was saved while slots were moving between servers, or is damaged; save it again once they have moved"))
		case tagModuleData:
			d.skipModule()
			return Record{ModuleData: true}, d.err
		case FunctionTag:
			code := d.textInto(&r.name)
			if len(code) == 0 {
				d.damaged("a library of functions is empty or too long")
			}
			return Record{Library: code}, d.err
		default:
			record.DB, record.Kind, record.Name = r.db, d.kind(tag), d.textInto(&r.name)
			r.encoding, r.unread = tag, true
			return record, d.err
		}
	}
	return Record{}, d.err
}

// Value gives the value of the key that Next has returned to a sink.
func (r *Reader) Value(sink Sink) error {
	r.unread = false
	return r.d.value(r.encoding, sink)
}

func (r *Reader) property() {
	const longest = 64 // of those that matter
	name, _ := r.d.text(nil, longest)
	value, _ := r.d.text(nil, longest)
	if db, err := strconv.Atoi(string(value)); err == nil && string(name) == "repl-stream-db" {
		r.StreamDB = max(db, 0)
	}
}

// end checks the sum, which a server leaves as zero if it has been told not to compute it.
func (r *Reader) end() {
	const firstWithSum = 5
	d := &r.d
	d.settle()
	if want := d.sum; d.version >= firstWithSum {
		if sum := uint64(d.littleEndian(8)); sum != 0 && sum != want {
			d.fail(errors.New("it is damaged: its checksum is wrong"))
		}
		d.settle()
	}
	d.fail(io.EOF)
}
