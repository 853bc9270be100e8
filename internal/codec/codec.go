// Package codec reads and writes the integers and byte strings that every
// binary format of Sluice is made of. It imports the standard library only.
package codec

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// ErrMalformed reports input that ends early, runs on, or breaks its format.
var ErrMalformed = errors.New("malformed data")

// AppendBytes appends b with its length before it.
func AppendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// UvarintSize is the length of n as a varint.
func UvarintSize(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

// Reader takes values off the front of a buffer. After the first failure every
// read returns zero, so a decoder checks once, at its end. Returned slices
// alias the buffer.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a Reader over b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// More reports whether unread bytes remain.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Len is the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Err reports whether any read so far has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// End is Err, and also fails if bytes are left over.
func (r *Reader) End() error {
	if r.More() {
		r.Fail()
	}
	return r.Err()
}

// Take reads n bytes.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.Take(uint64(len(r.rest))) }

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	if b := r.rest; len(b) > 0 && b[0] < 0x80 && int(b[0]) < len(b) { // most are short
		end := 1 + int(b[0])
		r.rest = b[end:]
		return b[1:end:end]
	}
	return r.Take(r.Uvarint())
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// Uint16 reads two bytes, big-endian.
func (r *Reader) Uint16() uint16 {
	if b := r.Take(2); len(b) == 2 {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

// Uint64 reads eight bytes, big-endian.
func (r *Reader) Uint64() uint64 {
	if b := r.Take(8); len(b) == 8 {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Uvarint reads an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 { // most are lengths
		v := r.rest[0]
		r.rest = r.rest[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Count reads the length of a list whose items take at least itemSize bytes
// each. It fails if they cannot all be there, so the result is safe to allocate.
func (r *Reader) Count(itemSize int) int {
	n := r.Uvarint()
	if n > uint64(len(r.rest)/itemSize) {
		r.Fail()
		return 0
	}
	return int(n)
}

// EachRecord calls use with each of the byte strings that AppendBytes has put end to end.
func EachRecord(records []byte, use func([]byte) error) error {
	for r := NewReader(records); r.More(); {
		record := r.Bytes()
		if err := r.Err(); err != nil {
			return err
		}
		if err := use(record); err != nil {
			return err
		}
	}
	return nil
}
