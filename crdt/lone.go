package crdt

import (
	"bytes"
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// The fast paths for the commonest key: a packed one with a single entry, or none.
// Each reports false for any other key, and else gives the very bytes that its
// general twin would.

// lone is where the parts of a key's single entry lie in Key.packed:
//
//	member's length (1), member, entries' length, dot, payload's length, payload
type lone struct {
	looked, is                        bool
	memberEnd, dotAt, dotEnd, payload uint16
}

func (k *Key) isLone() bool {
	if !k.lone.looked {
		k.lone = findLone(k.packed)
	}
	return k.lone.is
}

func findLone(b []byte) lone {
	if len(b) == 0 || b[0] >= 0x80 {
		return lone{looked: true}
	}
	memberEnd := 1 + int(b[0])
	size, entries := cutUvarint(b[memberEnd:])
	if size != uint64(len(entries)) { // another cell follows
		return lone{looked: true}
	}
	afterDot := skipUvarint(entries[originSize:])
	size, payload := cutUvarint(afterDot)
	at := func(rest []byte) uint16 { return uint16(len(b) - len(rest)) }
	return lone{true, size == uint64(len(payload)), uint16(memberEnd), at(entries), at(afterDot), at(payload)}
}

func (k *Key) loneMember() []byte  { return k.packed[1:k.lone.memberEnd] }
func (k *Key) loneDot() []byte     { return k.packed[k.lone.dotAt:k.lone.dotEnd] }
func (k *Key) lonePayload() []byte { return k.packed[k.lone.payload:] }

// unset reports whether the key is packed and empty.
func (k *Key) unset() bool { return len(k.packed) == 0 && k.tree == nil }

// isLoneValue reports whether the key is one value of a string.
func (k *Key) isLoneValue() bool {
	return k.isLone() && k.lone.memberEnd == 2 && k.packed[1] == stringTag
}

// loneDeadline is view.deadline for a string with one value, or a counter that has one run or is plain.
func (k *Key) loneDeadline() (deadline int64, ok bool) {
	if !k.isLone() {
		_, plain := k.plainSum()
		return 0, plain
	}
	if k.lone.memberEnd == 1 || k.packed[1] != stringTag {
		return 0, false
	}
	b := k.lonePayload()
	if k.lone.memberEnd == 2 {
		b = skipUvarint(b[min(len(b), 8):]) // time, age
	} else {
		b = skipUvarint(skipUvarint(skipUvarint(b))) // the run's id and total
		if len(b) == 0 || b[0] != 0 {                // the total has a fraction
			return 0, false
		}
		b = b[1:]
	}
	n, _ := cutUvarint(b)
	return int64(n), true
}

// loneSetEnd, appended to an encoded dot, gives the encoded dotSet that holds only that dot.
const loneSetEnd = "\x01\x00"

// replaceLone adds an entry in place of the one with an encoded dot, unless that is nil.
func (c *Change) replaceLone(dot, member, head, tail []byte) {
	b := append(append(c.body, adds, byte(len(member))), member...)
	if dot == nil {
		b = append(b, 0)
	} else {
		b = append(append(append(b, byte(len(dot)+len(loneSetEnd))), dot...), loneSetEnd...)
	}
	c.body = append(append(binary.AppendUvarint(b, uint64(len(head)+len(tail))), head...), tail...)
	c.count++
}

// setLone is Object.Set.
func (o *Object) setLone(c *Change, text []byte, deadline int64) bool {
	var dot []byte
	k, after := o.key, Time(1)
	if o.Kind == String && k.isLoneValue() {
		dot, after = k.loneDot(), readValue(k.lonePayload()).time+1
	} else if !k.unset() {
		return false
	}
	now := c.stamp(max(o.now, after))
	c.scratch = value{time: now, born: now, deadline: deadline}.appendHead(c.scratch[:0])
	c.replaceLone(dot, stringMember, c.scratch, text)
	return true
}

// stepLone is Change.step in a string's slot, for a key that is unset, or is one whole run of this origin or a
// plain counter that has one. If narrow is set, it also declines unless the sum fits 64 bits before and after.
func (c *Change) stepLone(k *Key, n int128, narrow bool) (sum int128, ok bool) {
	var room [1 + binary.MaxVarintLen64 + originSize]byte
	room[0] = stringTag
	member := c.runMember(room[:1], nil)
	var dot, payload []byte
	lone := k.isLone() && bytes.Equal(k.loneMember(), member)
	if lone {
		dot, payload = k.loneDot(), k.lonePayload()
	} else if !k.unset() {
		sum, ok = k.plainSum()
		if ok {
			dot, payload, ok = k.cell(member).soleEntry()
		}
		if !ok {
			return sum, false
		}
	}
	id, total, rest := c.next().Seq, int128{}, []byte{0, 0, 0} // no fraction, no deadline, no birth
	if dot != nil {
		r := codec.NewReader(payload)
		id, total, rest = r.Uvarint(), readInt128(&r), r.Rest()
	}
	if lone {
		sum = total
	}
	if len(rest) == 0 || rest[0] != 0 || narrow && (!sum.fitsInt64() || !sum.plus(n).fitsInt64()) {
		return sum, false
	}
	lastAdded := skipUvarint(skipUvarint(rest[1:]))
	c.scratch = append(total.plus(n).append(binary.AppendUvarint(c.scratch[:0], id)), rest[:len(rest)-len(lastAdded)]...)
	if dot != nil {
		c.scratch = number{whole: n}.append(c.scratch)
	}
	c.replaceLone(dot, member, c.scratch, nil)
	return sum.plus(n), true
}

// incrLone is Object.IncrBy for a string.
func (o *Object) incrLone(c *Change, n int64) (int64, bool) {
	if o.Kind != String && !o.key.unset() { // it has expired
		return 0, false
	}
	total, ok := c.stepLone(o.key, fromInt64(n), true)
	return int64(total.lo), ok
}

// applyLone is Key.Apply for one mutation that adds an entry and removes all else, or that steps a plain counter.
func (k *Key) applyLone(e *Edit) bool {
	if e.Count != 1 {
		return false
	}
	r := codec.NewReader(e.body)
	m := readMutation(&r)
	if !k.unset() && !k.isLone() {
		return k.applyPlainStep(e, &m)
	}
	if m.flags != adds || len(m.member) >= 0x80 {
		return false
	}
	if !k.unset() {
		dot, single := bytes.CutSuffix(m.removes, []byte(loneSetEnd))
		if !single || !bytes.Equal(dot, k.loneDot()) || !bytes.Equal(m.member, k.loneMember()) {
			return false
		}
	}
	b := append(append(k.spare(), byte(len(m.member))), m.member...)
	at := lone{looked: true, is: true, memberEnd: uint16(len(b))}
	b = binary.AppendUvarint(b, uint64(entrySize(e.First, m.payload)))
	at.dotAt = uint16(len(b))
	b = e.First.append(b)
	at.dotEnd = uint16(len(b))
	b = binary.AppendUvarint(b, uint64(len(m.payload)))
	at.payload = uint16(len(b))
	k.adopt(append(b, m.payload...))
	k.lone = at
	return true
}

func cutUvarint(b []byte) (uint64, []byte) {
	if len(b) > 0 && b[0] < 0x80 {
		return uint64(b[0]), b[1:]
	}
	n, size := binary.Uvarint(b)
	return n, b[max(size, 0):]
}

func skipUvarint(b []byte) []byte {
	for i, c := range b {
		if c < 0x80 {
			return b[i+1:]
		}
	}
	return nil
}
