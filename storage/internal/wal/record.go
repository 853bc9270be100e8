package wal

import (
	"encoding/binary"
	"hash/crc32"
)

// HeaderSize is what a record adds to its body. A record is
//
//	length of the body (4), kind (1), checksum of the body (4), checksum of the header (4), body
//
// The header's checksum covers the record's position, so a record that a user
// stored as a value cannot pass for one of the log's own.
const HeaderSize = 13

// Kind tells what a record's body is. The log's user owns the kinds from 2 to 127.
type Kind byte

// The log's own kinds.
const (
	Base   Kind = 0 // the first record of each segment
	Closed Kind = 1 // marks a clean stop, so that damage to the record before it is not taken for a torn write

	Part   Kind = 128 // some of a long record; see Long
	joined Kind = 129 // the end of one, which a Reader gives as the whole
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is records that wait to be written. The zero value is empty.
type Batch struct{ buf []byte }

// Add appends a record whose body encode appends.
func (b *Batch) Add(kind Kind, encode func(dst []byte) []byte) {
	start := len(b.buf)
	b.buf = encode(append(b.buf, make([]byte, HeaderSize)...))
	binary.BigEndian.PutUint32(b.buf[start:], uint32(len(b.buf)-start-HeaderSize))
	b.buf[start+4] = byte(kind)
}

// AddBytes appends a record.
func (b *Batch) AddBytes(kind Kind, body []byte) {
	b.Add(kind, func(dst []byte) []byte { return append(dst, body...) })
}

// Len is the size of the batch in the log.
func (b *Batch) Len() int { return len(b.buf) }

func (b *Batch) reset() {
	b.buf = b.buf[:0]
	if cap(b.buf) > 4<<20 {
		b.buf = nil
	}
}

// seal fills in the checksums for a batch that starts at pos.
func (b *Batch) seal(pos uint64) {
	for rest := b.buf; len(rest) > 0; {
		size := HeaderSize + int(binary.BigEndian.Uint32(rest))
		binary.BigEndian.PutUint32(rest[5:], crc32.Checksum(rest[HeaderSize:size], castagnoli))
		binary.BigEndian.PutUint32(rest[9:], headerSum(rest, pos))
		rest, pos = rest[size:], pos+uint64(size)
	}
}

func headerSum(header []byte, pos uint64) uint32 {
	return crc32.Update(uint32(pos)^uint32(pos>>32), castagnoli, header[:9])
}

// recordSize returns the whole size of the record at pos, if b starts with a sound header for it.
func recordSize(b []byte, pos uint64) (int, bool) {
	if len(b) < HeaderSize || binary.BigEndian.Uint32(b[9:]) != headerSum(b, pos) {
		return 0, false
	}
	return HeaderSize + int(binary.BigEndian.Uint32(b)), true
}

func bodySound(record []byte) bool {
	return binary.BigEndian.Uint32(record[5:]) == crc32.Checksum(record[HeaderSize:], castagnoli)
}
