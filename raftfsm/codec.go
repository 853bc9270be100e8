package raftfsm

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// An encoded command, snapshot or state file begins with the level that it needs, so
// that an older release refuses it. A CRC-32C of the JSON that follows comes next.
const headerSize = 5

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
	out := append(make([]byte, 0, headerSize+len(body)), byte(Needs(value)))
	out = binary.BigEndian.AppendUint32(out, crc32.Checksum(body, castagnoli))
	return append(out, body...), nil
}

// Decode reverses Encode.
func Decode[T any](data []byte) (T, error) {
	var value T
	body, err := checkedBody(data)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(body, &value)
	if err != nil && !errors.Is(err, ErrNewer) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return value, err
}

// checkedBody returns what follows the header, if that is whole and of a level that this release reads.
func checkedBody(data []byte) ([]byte, error) {
	if len(data) < headerSize || data[0] == 0 {
		return nil, ErrDamaged
	}
	if Level(data[0]) > TopLevel {
		return nil, fmt.Errorf("%w (format %d; this one reads up to %d)", ErrNewer, data[0], TopLevel)
	}
	body := data[headerSize:]
	if binary.BigEndian.Uint32(data[1:]) != crc32.Checksum(body, castagnoli) {
		return nil, fmt.Errorf("%w: checksum mismatch", ErrDamaged)
	}
	return body, nil
}

// UnmarshalJSON refuses an operation or a field that this release does not know. To
// pass over one would make this member's state differ from the others'.
func (c *Command) UnmarshalJSON(data []byte) error {
	type command Command // without this method
	return unmarshalWhole(data, (*command)(c))
}

// UnmarshalJSON refuses a field that this release does not know, which it would
// otherwise strip from the state that it saves and passes on.
func (s *State) UnmarshalJSON(data []byte) error {
	type state State // without this method
	return unmarshalWhole(data, (*state)(s))
}

// unmarshalWhole is given only well-formed JSON, so whatever does not fit is from another release.
func unmarshalWhole[T any](data []byte, value *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(value); err != nil {
		return fmt.Errorf("%w (%w)", ErrNewer, err)
	}
	return nil
}
