package crdt

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/sluicedb/sluice/internal/codec"
)

// A slot is one value that can be both set and counted up: a string or a counter,
// a hash's field, or a member of a set or a sorted set. Its cells have these members:
//
//	values:   stringTag, or another kind's tag, CRC-32C of the name (4), name with its length
//	a run:    the values' member, the generation unless it is zero, origin (8)
//	baseline: baselineTag, the run's member
//
// The checksum puts a collection in an order that a numeric cursor can resume.
// No other type's members start with these tags, so a key says what it is.
const (
	stringTag   = 0x70 // followed by the other kinds', in order
	expiryTag   = 0xf0
	baselineTag = 0xf1

	originSize = 8
)

var (
	stringMember = []byte{stringTag}
	expiryMember = []byte{expiryTag}
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
)

func appendSlot(dst []byte, kind Kind, name []byte) []byte {
	dst = append(dst, kind.tag())
	if kind == String {
		return dst
	}
	return codec.AppendBytes(binary.BigEndian.AppendUint32(dst, crc32.Checksum(name, castagnoli)), name)
}

// splitSlot returns the slot that a member of its values or of a run belongs to. A sequence's member is its own slot.
func splitSlot(member []byte) (slot, name []byte, order uint32) {
	if member[0] == stringTag {
		return member[:1], nil, 0
	}
	if kindOf(member).isSequence() {
		return member, nil, 0
	}
	r := codec.NewReader(member[1:])
	if sum := r.Take(4); sum != nil {
		order = binary.BigEndian.Uint32(sum)
	}
	name = r.Bytes()
	return member[:len(member)-r.Len()], name, order
}

// value is one write of a slot.
//
//	time (8), time - born, deadline, text
type value struct {
	time     Time
	born     Time  // when the slot was first set; an APPEND, or an HSET of the same field, keeps it
	deadline int64 // of a string; an entry of the key's expiry cell with the same born overrides it
	text     []byte
}

func (v value) appendHead(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(v.time))
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(v.time-v.born)), uint64(v.deadline))
}

func readValue(payload []byte) value {
	r := codec.NewReader(payload)
	v := value{time: Time(r.Uint64())}
	v.born, v.deadline, v.text = v.time-Time(r.Uvarint()), int64(r.Uvarint()), r.Rest()
	return v
}

// slot is what a key holds for one slot.
type slot struct {
	member []byte
	values cell
	runs   tally
}

func (s slot) present() bool { return s.values != nil || s.runs.count > 0 }

// latest returns the value that wins, or the zero value.
func (s slot) latest() value {
	if s.values == nil {
		return value{}
	}
	return readValue(greatest(s.values))
}

// view is a key, with what finding a slot needs to know of the rest of it.
type view struct {
	key      *Key
	first    Kind // of its first cell
	mixed    bool // it has cells of a later kind too
	expiry   cell // or nil
	extents  cell // of a string in pieces, or nil
	marked   bool // it has marks, whether or not they show
	expiring bool // it has cells for the expiry of fields

	// Of a packed key: its cells from the first of each sort on.
	marks, fieldExpiries []byte
	books                []byte // the baselines
}

func (k *Key) view() view {
	v := view{key: k}
	if k.tree != nil {
		for kind := String; kind < kindLimit; kind++ {
			if k.index.cells[kind] > 0 && v.first == None {
				v.first = kind
			} else if k.index.cells[kind] > 0 {
				v.mixed = true
			}
		}
		v.expiry, v.extents = k.index.expiry, k.index.extents
		v.marked, v.expiring = len(k.index.marks) > 0, k.index.fieldExpiries > 0
		return v
	}
	for rest := k.packed; len(rest) > 0; {
		c, member, after := cutCell(rest)
		switch kind := kindOf(member); {
		case kind != None && v.first == None:
			v.first = kind
		case kind != None:
			v.mixed = v.mixed || kind != v.first
		case bytes.Equal(member, expiryMember):
			v.expiry = c
		case bytes.Equal(member, extentMember):
			v.extents = c
		case len(member) > 0 && member[0] == blockTag:
		case isMark(member):
			if !v.marked {
				v.marked, v.marks = true, rest
			}
		case isFieldExpiry(member):
			if !v.expiring {
				v.expiring, v.fieldExpiries = true, rest
			}
		case isBaseline(member):
			v.books = rest
			return v
		default: // it is of another type
			return v
		}
		rest = after
	}
	return v
}

func (v *view) slot(member []byte) slot {
	s, k := slot{member: member}, v.key
	if k.tree != nil {
		var known bool
		s.runs, known = k.index.recall(member)
		if known || k.index.runs == 0 {
			if len(member) > len(stringMember) || k.index.base.born != 0 {
				s.values = k.cell(member)
			}
			return s
		}
	}
	k.ascend(member, func(c cell) bool { return v.gather(&s, c) })
	return s
}

// gather adds a cell to s, unless it belongs to another slot.
func (v *view) gather(s *slot, c cell) bool {
	member := c.member()
	switch {
	case !bytes.HasPrefix(member, s.member):
		return false
	case len(member) == len(s.member):
		s.values = c
	default:
		s.runs.add(share(c, v.baselines(member)))
	}
	return true
}

// slots visits the slots of one kind, from a member on.
func (v *view) slots(from []byte, visit func(slot) bool) {
	var s slot
	going := true
	v.key.ascend(from, func(c cell) bool {
		if s.member != nil && v.gather(&s, c) {
			return true
		}
		if s.member != nil {
			going, s = visit(s), slot{}
		}
		if member := c.member(); going && member[0] == from[0] {
			s.member, _, _ = splitSlot(member)
			return v.gather(&s, c)
		}
		return false
	})
	if s.member != nil {
		visit(s)
	}
}
