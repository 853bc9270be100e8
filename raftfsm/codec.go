package raftfsm

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// Version is the first byte of every encoded command, snapshot and state file.
const Version = 1

const headerSize = 5 // the version, then a CRC-32C of the JSON that follows

// The ways in which Decode fails.
var (
	ErrDamaged = errors.New("the contents are damaged")
	ErrNewer   = errors.New("written by a newer version of Sluice")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Encode gives a Command, a State or a record that holds one its stored form.
func Encode[T any](value T) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode control state: %w", err)
	}
	out := append(make([]byte, 0, headerSize+len(body)), Version)
	out = binary.BigEndian.AppendUint32(out, crc32.Checksum(body, castagnoli))
	return append(out, body...), nil
}

// Decode reverses Encode.
func Decode[T any](data []byte) (T, error) {
	var value T
	if len(data) < headerSize || data[0] == 0 {
		return value, ErrDamaged
	}
	if data[0] > Version {
		return value, fmt.Errorf("%w (format %d; this one reads up to %d)", ErrNewer, data[0], Version)
	}
	body := data[headerSize:]
	if binary.BigEndian.Uint32(data[1:]) != crc32.Checksum(body, castagnoli) {
		return value, fmt.Errorf("%w: checksum mismatch", ErrDamaged)
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return value, nil
}
