package crdt

import (
	"bytes"
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// A counter gains a run from each node that writes it, and from each restart. These fast paths keep
// its steps about as cheap as those of a new one; see lone.go. They serve a plain counter: a
// string of nothing but runs, of which each is whole and has no deadline.

// plainCount is what has been found out about Key.packed.
type plainCount struct {
	looked, is bool
	sum        int128
}

// plainSum returns the value of a plain counter.
func (k *Key) plainSum() (int128, bool) {
	if k.tree != nil {
		t := &k.index.counter
		return t.sum.whole, t.count > 0 && t.count == k.tree.size() && t.endless == t.count && t.sum.rest == nil
	}
	if !k.count.looked {
		k.count = findPlainCount(k.packed)
	}
	return k.count.sum, k.count.is
}

func findPlainCount(packed []byte) plainCount {
	found := plainCount{looked: true, is: len(packed) > 0}
	for len(packed) > 0 && found.is {
		var c cell
		var member []byte
		c, member, packed = cutCell(packed)
		if !isStringRun(member) {
			return plainCount{looked: true}
		}
		total, deadline, plain := plainRun(c)
		found.sum, found.is = found.sum.plus(total), plain && deadline == 0
	}
	return found
}

func isStringRun(member []byte) bool { return len(member) > originSize && member[0] == stringTag }

// soleEntry returns the encoded dot and the payload of a short cell with one entry.
func (c cell) soleEntry() (dot, payload []byte, ok bool) {
	if len(c) == 0 || len(c) >= 0x80 {
		return nil, nil, false
	}
	entries := c[1+int(c[0])+1:]
	rest := skipUvarint(entries[originSize:])
	return entries[:len(entries)-len(rest)], rest[1:], int(rest[0]) == len(rest)-1
}

// applyPlainStep is Key.Apply for one mutation that extends a run of a plain counter.
func (k *Key) applyPlainStep(e *Edit, m *mutation) bool {
	if m.flags != adds || !isStringRun(m.member) || len(m.payload) > 0x40 {
		return false
	}
	sum, ok := k.plainSum()
	if !ok {
		return false
	}
	var offset int
	var old cell
	if k.tree != nil {
		old = k.cell(m.member)
	} else {
		offset, old = k.locate(m.member)
	}
	dot, _, sole := old.soleEntry()
	if removed, single := bytes.CutSuffix(m.removes, []byte(loneSetEnd)); !sole || !single || !bytes.Equal(dot, removed) {
		return false
	}
	out := append(k.spare(), k.packed[:offset]...)
	out = binary.AppendUvarint(codec.AppendBytes(out, m.member), uint64(entrySize(e.First, m.payload)))
	out = codec.AppendBytes(e.First.append(out), m.payload)
	before, _, wasPlain := plainRun(old)
	after, deadline, isPlain := plainRun(out[offset:])
	if !wasPlain || !isPlain || deadline != 0 {
		return false
	}
	sum = sum.minus(before).plus(after)
	if k.tree == nil {
		k.adopt(append(out, k.packed[offset+len(old):]...))
		k.count = plainCount{true, true, sum}
		return true
	}
	k.index.dots.stretch(e.First)
	k.index.counter.sum.whole, k.buffers[k.turn] = sum, out
	k.put(old, out)
	return true
}
