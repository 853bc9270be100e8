package rows

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

// Salvaged says how much of the rows Salvage could read.
type Salvaged struct {
	State   *State // nil if it cannot be read
	BadRows int    // that fail their own checksum
	// Whole means that the rows are exactly those that were written with State.
	Whole bool
}

// Salvage visits all that can be read of each key in a damaged store. A large key whose
// first row is lost still has its other entries, since each of its rows holds its name.
func Salvage(it kv.Iterator, visit func(Record) error) (Salvaged, error) {
	s := salvage{visit: visit}
	it.Seek(nil)
	for {
		key, value, err := it.Next()
		if err == nil && key == nil {
			break
		}
		if err == nil {
			err = s.addRow(key, value)
		}
		if err != nil {
			return Salvaged{}, err
		}
	}
	err := s.endKey()
	s.Whole = s.BadRows == 0 && s.sum == s.wantedSum && (s.State != nil || s.head == nil)
	return s.Salvaged, err
}

type salvage struct {
	Salvaged
	visit          func(Record) error
	sum, wantedSum uint32

	// The key being read.
	head     []byte
	record   Record
	named    bool   // its name is known
	joined   []byte // the parts of an entry, so far
	nextPart part
}

func (s *salvage) addRow(key, sealed []byte) error {
	value, err := unseal(key, sealed)
	if err == nil && bytes.Equal(key, stateKey) {
		state, sum, err := readState(value)
		s.State, s.wantedSum = &state, sum
		return err
	}
	head, suffix := splitRowKey(key)
	h, headErr := readHeadKey(head)
	if err != nil || headErr != nil {
		s.BadRows++
		return nil //nolint:nilerr // a bad row is counted and passed over
	}
	if !bytes.Equal(head, s.head) {
		if err := s.endKey(); err != nil {
			return err
		}
		h.id.Name = bytes.Clone(h.id.Name)
		s.head, s.record, s.named, s.nextPart = bytes.Clone(head), Record{ID: h.id, Hash: h.hash}, !h.hashed, part{}
	}
	if len(suffix) == 0 {
		s.record.Packed = bytes.Clone(readHead(value).packed)
		s.sum += HeadSum(h.hash, s.record.Packed)
		return nil
	}
	s.sum += partSum(key)
	s.addPart(suffix, value)
	return nil
}

// splitRowKey returns the key of a row's head, and what follows that in the key of a part.
func splitRowKey(key []byte) (head, suffix []byte) {
	if len(key) < headFixed {
		return key, nil
	}
	nameSize := int(binary.BigEndian.Uint16(key[headFixed-2:]))
	if nameSize == hashedName {
		nameSize = sha256.Size
	}
	end := min(headFixed+nameSize, len(key))
	return key[:end], key[end:]
}

// addPart leaves out an entry of which a part is missing.
func (s *salvage) addPart(suffix, value []byte) {
	p, count, piece := readPart(suffix, value)
	if p.index == 0 {
		s.joined = s.joined[:0]
	} else if p != s.nextPart {
		return
	}
	s.joined, s.nextPart = append(s.joined, piece...), part{p.dot, p.index + 1}
	if s.nextPart.index < count {
		return
	}
	if p.dot == (crdt.Dot{}) {
		s.record.ID.Name, s.named = bytes.Clone(s.joined), true
		return
	}
	if s.record.Large == nil {
		s.record.Large, s.record.Packed = NewLarge(nil, s.record.Packed, 0), nil
	}
	s.record.Large.Key.Add(joinedEntry(p.dot, s.joined), nil)
}

func (s *salvage) endKey() error {
	if !s.named {
		return nil
	}
	return s.visit(s.record)
}
