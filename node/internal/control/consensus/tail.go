package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/zeebo/xxh3"
)

const (
	// A record starts at a multiple of this, so that no append writes over a sector that holds an earlier one.
	sectorSize = 512
	// The header of a record is a checksum of the rest (8 bytes), and the length of the entries that follow (4).
	checksumSize     = 8
	recordHeaderSize = checksumSize + 4
)

// space is a fixed stretch of a disk. What is written to it survives a power loss only after Sync.
type space interface {
	io.ReaderAt
	io.WriterAt
	Size() int64
	Sync() error
}

// tail holds the latest entries of the log, as one record for each append. An append costs it one write and one sync.
//
// The space is zeros past the last record. Each record is synced before the next is written, so only the last can be torn.
type tail struct {
	space   space
	seed    uint64 // of the checksums; it is random, so that no user's value can pass for a record
	entries []raft.Log
	end     int64 // where the next record starts
}

// loadTail reads the entries that follow an index, and makes them durable. Records of earlier ones
// are what a crash has left of a call to clear. The caller has the entries up to the index on the disk.
func loadTail(in space, seed, after uint64) (*tail, error) {
	t := &tail{space: in, seed: seed}
	content := make([]byte, in.Size())
	if _, err := in.ReadAt(content, 0); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w: the file has been cut short", raftfsm.ErrDamaged)
	} else if err != nil {
		return nil, err
	}
	var lastRecord int64
	for at := int64(0); at < in.Size(); {
		entries, size := t.decode(content[at:])
		if len(entries) > 0 && entries[0].Index > after {
			if want := after + uint64(len(t.entries)) + 1; at != t.end || entries[0].Index != want {
				return nil, fmt.Errorf("entry %d: %w", want, raftfsm.ErrDamaged)
			}
			t.entries, lastRecord, t.end = append(t.entries, entries...), at, at+size
		}
		at += max(size, sectorSize)
	}
	// The last writer may have been killed before its sync, or have met one that failed. The kernel then
	// takes the pages for clean, so they are written again. That also removes a torn record.
	clear(content[t.end:])
	return t, t.write(content[lastRecord:], lastRecord)
}

// decode returns the entries and the size of the record that content starts with, or nothing if that is not sound.
func (t *tail) decode(content []byte) (entries []raft.Log, size int64) {
	length := recordHeaderSize + int64(binary.BigEndian.Uint32(content[checksumSize:]))
	if length > int64(len(content)) || binary.BigEndian.Uint64(content) != xxh3.HashSeed(content[checksumSize:length], t.seed) {
		return nil, 0
	}
	r := codec.NewReader(bytes.Clone(content[recordHeaderSize:length]))
	for r.More() {
		entry := raft.Log{Index: r.Uvarint(), Term: r.Uvarint(), Type: raft.LogType(r.Byte()), Data: r.Bytes(), Extensions: r.Bytes()}
		if entry.AppendedAt.UnmarshalBinary(r.Bytes()) != nil {
			return nil, 0
		}
		entries = append(entries, entry)
	}
	return entries, wholeSectors(length)
}

func (t *tail) encode(entries []*raft.Log) []byte {
	record := make([]byte, recordHeaderSize, sectorSize)
	for _, entry := range entries {
		appendedAt, _ := entry.AppendedAt.UTC().MarshalBinary() // only a time zone can make that fail
		record = append(binary.AppendUvarint(binary.AppendUvarint(record, entry.Index), entry.Term), byte(entry.Type))
		record = codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(record, entry.Data), entry.Extensions), appendedAt)
	}
	binary.BigEndian.PutUint32(record[checksumSize:], uint32(len(record)-recordHeaderSize))
	binary.BigEndian.PutUint64(record, xxh3.HashSeed(record[checksumSize:], t.seed))
	return record
}

func wholeSectors(length int64) int64 { return (length + sectorSize - 1) / sectorSize * sectorSize }

// recordBound is the most that the record of some entries can take.
func recordBound(entries []*raft.Log) int64 {
	const perEntry = 64 // all but its data and extensions
	length := recordHeaderSize
	for _, entry := range entries {
		length += perEntry + len(entry.Data) + len(entry.Extensions)
	}
	return wholeSectors(int64(length))
}

// room is the size of the largest record that can be appended.
func (t *tail) room() int64 { return t.space.Size() - t.end }

// append durably adds entries for which there is room.
func (t *tail) append(entries []*raft.Log) error {
	record := t.encode(entries)
	if err := t.write(record, t.end); err != nil {
		return err
	}
	t.end += wholeSectors(int64(len(record)))
	for _, entry := range entries {
		t.entries = append(t.entries, *entry)
	}
	return nil
}

// clear durably removes every entry, and leaves no trace of it.
func (t *tail) clear() error {
	if err := t.write(make([]byte, t.end), 0); err != nil {
		return err
	}
	t.entries, t.end = nil, 0
	return nil
}

func (t *tail) write(content []byte, at int64) error {
	if _, err := t.space.WriteAt(content, at); err != nil {
		return err
	}
	return t.space.Sync()
}
