// Package rdb reads and writes the format of Redis's and Valkey's snapshots: whole files, and
// the payloads of DUMP and FUNCTION DUMP. Both directions stream, and the reader never
// allocates for a length before the bytes have come. It may import internal/codec.
package rdb

import (
	"encoding/binary"
	"errors"
	"hash/crc64"

	"github.com/sluicedb/sluice/internal/codec"
)

// The versions of the format. Valkey shares those up to 11, and goes on from 80.
const (
	versionRedis5  = 9
	versionRedis70 = 10
	versionRedis72 = 11
	versionRedis74 = 12
	versionValkey9 = 80
)

// FunctionTag comes before the code of each library.
const FunctionTag = 245

// The other records of a file that are not keys.
const (
	tagSlotImport = 243
	tagSlotInfo   = 244
	tagModuleData = 247
	tagIdle       = 248
	tagFrequency  = 249
	tagProperty   = 250
	tagSizes      = 251
	tagDeadlineMs = 252
	tagDeadline   = 253
	tagDatabase   = 254
	tagEnd        = 255
)

// The encodings of values.
const (
	typeString                = 0
	typeList                  = 1
	typeSet                   = 2
	typeZSetOfTexts           = 3
	typeHash                  = 4
	typeZSet                  = 5
	typeModule                = 7
	typeHashZipmap            = 9
	typeListZiplist           = 10
	typeSetIntset             = 11
	typeZSetZiplist           = 12
	typeHashZiplist           = 13
	typeQuicklist             = 14
	typeStream                = 15
	typeHashListpack          = 16
	typeZSetListpack          = 17
	typeQuicklist2            = 18
	typeStream2               = 19
	typeSetListpack           = 20
	typeStream3               = 21
	typeExpiringHashEarly     = 22 // Valkey's form, and another in the release candidates of Redis 7.4
	typeExpiringListpackEarly = 23
	typeExpiringHash          = 24
	typeExpiringListpack      = 25
)

// ErrChecksum refuses a dump that is damaged, or is none.
var ErrChecksum = errors.New("payload version or checksum are wrong")

var jones = crc64.MakeTable(0x95ac9329ac4bc9b5)

// addToSum continues Redis's CRC-64, which lacks the two inversions of the usual one.
func addToSum(sum uint64, b []byte) uint64 { return ^crc64.Update(^sum, jones, b) }

// Seal ends a dump of functions.
func Seal(body []byte) []byte { return seal(body, versionRedis70) }

func seal(body []byte, version int) []byte {
	body = binary.LittleEndian.AppendUint16(body, uint16(version))
	return binary.LittleEndian.AppendUint64(body, addToSum(0, body))
}

// Unseal checks a dump, and returns what was sealed.
func Unseal(dump []byte) ([]byte, error) {
	sumAt := len(dump) - 8
	if sumAt < 2 || binary.LittleEndian.Uint64(dump[sumAt:]) != addToSum(0, dump[:sumAt]) {
		return nil, ErrChecksum
	}
	return dump[:sumAt-2], nil
}

// The first byte of a length. Below these, its top two bits say whether it has six bits or fourteen.
const (
	length14   = 0x40
	length32   = 0x80
	length64   = 0x81
	firstInt   = 0xc0 // a number of one, two or four bytes in place of a string
	compressed = 0xc3
)

func appendLength(dst []byte, n uint64) []byte {
	switch {
	case n < 1<<6:
		return append(dst, byte(n))
	case n < 1<<14:
		return append(dst, length14|byte(n>>8), byte(n))
	case n < 1<<32:
		return binary.BigEndian.AppendUint32(append(dst, length32), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, length64), n)
}

// AppendString writes one as it is.
func AppendString(dst, text []byte) []byte {
	return append(appendLength(dst, uint64(len(text))), text...)
}

// ReadString fails the Reader on one that is malformed, or longer than limit.
func ReadString(r *codec.Reader, limit int) []byte {
	ahead := *r
	in := input{window: ahead.Rest()}
	text, fits := in.text(nil, limit)
	r.Take(uint64(in.at))
	if in.err != nil || !fits {
		r.Fail()
		return nil
	}
	return text
}
