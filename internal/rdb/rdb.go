// Package rdb is the parts of Redis's file format that its commands pass around: strings,
// and the end of a dump. It may import internal/codec.
package rdb

import (
	"encoding/binary"
	"errors"
	"hash/crc64"
	"strconv"

	"github.com/sluicedb/sluice/internal/codec"
)

const (
	// version is that of Redis 7.0. Later ones have not changed how a string is written.
	version = 10
	// FunctionTag comes before the code of each library.
	FunctionTag = 245
)

// ErrChecksum refuses a dump that is damaged, or is none.
var ErrChecksum = errors.New("payload version or checksum are wrong")

var jones = crc64.MakeTable(0x95ac9329ac4bc9b5)

// checksum is Redis's CRC-64, which lacks the two inversions of the usual one.
func checksum(b []byte) uint64 { return ^crc64.Update(^uint64(0), jones, b) }

// Seal ends a dump.
func Seal(body []byte) []byte {
	body = binary.LittleEndian.AppendUint16(body, version)
	return binary.LittleEndian.AppendUint64(body, checksum(body))
}

// Unseal checks a dump, and returns what was sealed.
func Unseal(dump []byte) ([]byte, error) {
	sumAt := len(dump) - 8
	if sumAt < 2 || binary.LittleEndian.Uint64(dump[sumAt:]) != checksum(dump[:sumAt]) {
		return nil, ErrChecksum
	}
	return dump[:sumAt-2], nil
}

// The first byte of a length. Below these, its top two bits say whether it has six bits or fourteen.
const (
	length32   = 0x80
	length64   = 0x81
	firstInt   = 0xc0 // a number of one, two or four bytes in place of a string
	compressed = 0xc3
)

// AppendString writes one as it is.
func AppendString(dst, text []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(dst, length32), uint32(len(text))), text...)
}

func readLength(r *codec.Reader, first byte) uint64 {
	switch {
	case first < 0x40:
		return uint64(first)
	case first < length32:
		return uint64(first&0x3f)<<8 | uint64(r.Byte())
	case first == length32:
		return uint64(r.Uint16())<<16 | uint64(r.Uint16())
	case first != length64:
		r.Fail()
	}
	return r.Uint64()
}

// ReadString fails the Reader on one that is malformed, or longer than limit.
func ReadString(r *codec.Reader, limit int) (text []byte) {
	switch first := r.Byte(); {
	case first == compressed:
		packed, size := readLength(r, r.Byte()), readLength(r, r.Byte())
		text = expand(r.Take(packed), min(size, uint64(limit)))
		if uint64(len(text)) != size {
			r.Fail()
		}
	case first >= firstInt && first < compressed:
		var word [8]byte
		size := copy(word[:], r.Take(1<<(first-firstInt)))
		unused := 64 - 8*size
		text = strconv.AppendInt(nil, int64(binary.LittleEndian.Uint64(word[:]))<<unused>>unused, 10)
	default:
		text = r.Take(readLength(r, first))
	}
	if len(text) > limit {
		r.Fail()
	}
	return text
}

// expand undoes LZF, whose parts are bytes as they are, or copies of earlier output. It returns nil unless that gives at most size bytes.
func expand(packed []byte, size uint64) (text []byte) {
	r := codec.NewReader(packed)
	for r.More() && uint64(len(text)) <= size {
		control := int(r.Byte())
		n := control >> 5
		if n == 0 {
			text = append(text, r.Take(uint64(control+1))...)
			continue
		}
		if n == 7 {
			n += int(r.Byte())
		}
		from := len(text) - (control&0x1f)<<8 - int(r.Byte()) - 1
		if from < 0 {
			return nil
		}
		for i := range n + 2 {
			text = append(text, text[from+i])
		}
	}
	if r.Err() != nil || uint64(len(text)) > size {
		return nil
	}
	return text
}
