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

// Salvage visits every entry that can be read in a damaged store. A large key whose first row or
// upper pages are lost still has its other entries, since each of its rows holds its name. The
// leaves that an interrupted checkpoint left behind count too; the log says what has been removed.
func Salvage(it kv.Cursor, visit func(crdt.KeyID, crdt.Entry) error) (Salvaged, error) {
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
	s.Whole = s.BadRows == 0 && s.sum == s.wantedSum && (s.State != nil || s.head == nil)
	return s.Salvaged, nil
}

type salvage struct {
	Salvaged
	visit          func(crdt.KeyID, crdt.Entry) error
	sum, wantedSum uint32

	// The key being read.
	head     []byte
	id       crdt.KeyID
	inHead   []byte // its packed entries, until its name is known
	named    bool   // its name is known
	joined   []byte // the parts of an entry or a page, so far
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
		h.id.Name = bytes.Clone(h.id.Name)
		s.head, s.id, s.named, s.inHead, s.nextPart = bytes.Clone(head), h.id, !h.hashed, nil, part{}
	}
	if len(suffix) > 0 {
		s.sum += partSum(key)
		return s.addPart(suffix, value)
	}
	first := readHead(value)
	s.sum += HeadSum(h.hash, first.body)
	if !first.paged {
		s.inHead = bytes.Clone(first.body)
	}
	return s.visitPacked(s.inHead)
}

func (s *salvage) visitPacked(packed []byte) error {
	var k crdt.Key
	k.Load(packed)
	for e := range k.Entries {
		if err := s.visitEntry(e); err != nil {
			return err
		}
	}
	return nil
}

func (s *salvage) visitEntry(e crdt.Entry) error {
	if !s.named {
		return nil
	}
	return s.visit(s.id, e)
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

// addPart leaves out an entry or a page of which a part is missing.
func (s *salvage) addPart(suffix, value []byte) error {
	p, count, piece := readPart(suffix, value)
	if p.index == 0 {
		s.joined = s.joined[:0]
	} else if p != s.nextPart {
		return nil
	}
	s.joined, s.nextPart = append(s.joined, piece...), part{p.dot, p.index + 1}
	switch {
	case s.nextPart.index < count:
		return nil
	case p.dot == nameDot:
		s.id.Name, s.named = bytes.Clone(s.joined), true
		return s.visitPacked(s.inHead)
	case p.dot.Origin != 0:
		return s.visitEntry(joinedEntry(p.dot, s.joined))
	}
	page, err := crdt.DecodePage(crdt.PageID(p.dot.Seq), s.joined)
	if err != nil {
		s.BadRows++
		return nil //nolint:nilerr // as for any bad row
	}
	return s.visitPacked(page.Packed())
}
