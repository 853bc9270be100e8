package crdt

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/sluicedb/sluice/crdt/hll"
)

// Bit operations and HyperLogLog change a string in ways that must merge. So they leave its value, the
// base, as it is, and lay marks over it. A mark speaks of one numbered chunk of the string:
//
//	flipsTag or ranksTag, the chunk's number (4), the base's id → see bits.go and sketch.go
//
// Concurrent entries of a mark are joined, and none loses.
//
// Like pieces, marks are bookkeeping, and mean nothing without their base. So a SET or a DEL wins over a
// concurrent mark, as if it had come second. Letting the mark outlive it would bring back the rest of its chunk.
// Two nodes that begin a bitmap or a sketch at once each write a base, of which only one can win. The marks of
// both count, because a mark shows on any winner with the same text for as long as its own base is there.
//
// Where concurrent writes have left several things over one base, pieces hide flips, and flips hide ranks.
const (
	flipsTag = 0xe2
	ranksTag = 0xe3

	markSize = 1 + 4 + len(baseID{})
)

var (
	firstMark  = []byte{flipsTag}
	endOfMarks = []byte{ranksTag + 1}
)

func isMark(member []byte) bool {
	return len(member) == markSize && (member[0] == flipsTag || member[0] == ranksTag)
}

// markSet names the marks of one kind that lie over one base.
type markSet struct {
	tag  byte
	base baseID
}

func (set markSet) appendMember(dst []byte, chunk int) []byte {
	return append(binary.BigEndian.AppendUint32(append(dst, set.tag), uint32(chunk)), set.base[:]...)
}

func splitMark(member []byte) (set markSet, chunk int) {
	return markSet{member[0], baseID(member[1+4:])}, int(binary.BigEndian.Uint32(member[1:]))
}

// markCount is how many cells a large key has of one set.
type markCount struct {
	markSet
	cells int
}

// countMark follows the adding or removing of a mark's cell. Copies of the index share the old list.
func (x *index) countMark(member []byte, grew int) {
	if grew == 0 {
		return
	}
	set, _ := splitMark(member)
	counts := slices.Clone(x.marks)
	i := slices.IndexFunc(counts, func(c markCount) bool { return c.markSet == set })
	if i < 0 {
		i, counts = len(counts), append(counts, markCount{markSet: set})
	}
	counts[i].cells += grew
	x.marks = slices.DeleteFunc(counts, func(c markCount) bool { return c.cells == 0 })
}

// markSets yields the sets of which the key has marks, some perhaps several times.
func (v *view) markSets(yield func(markSet) bool) {
	for _, c := range v.key.index.marks {
		if !yield(c.markSet) {
			return
		}
	}
	var last markSet
	for rest := v.marks; len(rest) > 0; {
		var member []byte
		_, member, rest = cutCell(rest)
		if !isMark(member) {
			return
		}
		set, _ := splitMark(member)
		if set != last && !yield(set) {
			return
		}
		last = set
	}
}

// holdsBase reports whether one of the string's values has an id. b is the winner.
func (v *view) holdsBase(b *base, id baseID) bool {
	if id == b.id || !b.rivals {
		return id == b.id
	}
	for rival := range v.key.cell(stringMember).entries {
		if bytes.HasPrefix(rival.Payload, id.time()) { // to compare checksums would mean reading all of each value
			return true
		}
	}
	return false
}

// overlay is the marks that show on a string. It lasts as its view does.
type overlay struct {
	key    *Key
	own    markSet   // over the winning base; a write goes here
	others []markSet // over its rivals
	length int       // of the base
	fresh  bool      // the base is still being written, and no mark that the key holds is of it
	text   []byte    // of a fresh base
}

// overlay returns the marks that show, if any do.
func (v *view) overlay() (l overlay, found bool) {
	if !v.marked || v.first != String {
		return l, false
	}
	if x := &v.key.index; len(x.marks) == 1 && x.marks[0].base == x.base.id && v.extents == nil { // as nearly always in a large key
		return overlay{key: v.key, own: x.marks[0].markSet, length: x.base.length}, true
	}
	if _, inPieces := v.extent(); inPieces {
		return l, false
	}
	b := v.base()
	for set := range v.markSets {
		if !bytes.Equal(set.base.checksum(), b.id.checksum()) || !v.holdsBase(&b, set.base) {
			continue
		}
		if !found || set.tag < l.own.tag {
			l, found = overlay{key: v.key, own: markSet{set.tag, b.id}, length: b.length}, true
		}
		if set.tag == l.own.tag && set != l.own && !slices.Contains(l.others, set) {
			l.others = append(l.others, set)
		}
	}
	return l, found
}

// showsMarksOf reports whether the marks of a value that has lost show all the same. born is that value's.
func (v *view) showsMarksOf(born Time) bool {
	l, _ := v.overlay()
	for _, set := range l.others {
		for rival := range v.key.cell(stringMember).entries {
			if bytes.HasPrefix(rival.Payload, set.base.time()) && readValue(rival.Payload).born == born {
				return true
			}
		}
	}
	return false
}

func (l *overlay) has(set markSet) bool { return set == l.own || slices.Contains(l.others, set) }

// baseText returns the text that the marks lie over.
func (l *overlay) baseText() []byte {
	if l.fresh || l.length == 0 {
		return l.text
	}
	return readValue(greatest(l.key.cell(stringMember))).text
}

// cell returns the cell of one mark, or nil.
func (l *overlay) cell(set markSet, chunk int) cell {
	if l.fresh {
		return nil
	}
	l.key.sought = set.appendMember(l.key.sought[:0], chunk)
	return l.key.cell(l.key.sought)
}

// walk visits the entries of the marks with chunks in [from, to), in order.
func (l *overlay) walk(from, to int, visit func(chunk int, payload []byte)) {
	if l.fresh {
		return
	}
	l.key.sought = markSet{tag: l.own.tag}.appendMember(l.key.sought[:0], from)
	l.key.ascend(l.key.sought, func(c cell) bool {
		member := c.member()
		if !isMark(member) || member[0] != l.own.tag {
			return false
		}
		set, chunk := splitMark(member)
		if chunk < to && l.has(set) {
			for e := range c.entries {
				visit(chunk, e.Payload)
			}
		}
		return chunk < to
	})
}

// markable returns the overlay in which a write of one kind of mark goes on. If the string cannot take that as
// it is, the result is fresh, and prepare must come before the first mark. blank is the text of a new string.
func (o *Object) markable(tag byte, blank []byte) overlay {
	if o.Kind != String {
		return overlay{own: markSet{tag: tag}, fresh: true, text: blank, length: len(blank)}
	}
	l, marked := o.overlay()
	if marked && l.own.tag == tag {
		return l
	}
	if _, inPieces := o.extent(); marked || inPieces || o.hasRuns() {
		text := o.Text()
		return overlay{own: markSet{tag: tag}, fresh: true, text: text, length: len(text)}
	}
	b := o.base()
	return overlay{key: o.key, own: markSet{tag, b.id}, length: b.length}
}

// prepare comes before a write's first mark. It writes the base of a fresh overlay.
func (o *Object) prepare(c *Change, l *overlay) {
	if !l.fresh {
		o.begin(c)
		return
	}
	o.Rewrite(c, l.text)
	l.own.base = idOf(value{time: c.clock, text: l.text})
}

// mark replaces the entries of a mark, which seen holds.
func (c *Change) mark(set markSet, chunk int, seen cell, payload []byte) {
	c.member = set.appendMember(c.member[:0], chunk)
	c.doom(seen)
	c.mutate(adds, c.member, payload)
}

// hasStrayMarks reports whether the key has marks whose base has gone.
func (v *view) hasStrayMarks() bool {
	if !v.marked {
		return false
	}
	b := v.base()
	for set := range v.markSets {
		if !v.holdsBase(&b, set.base) {
			return true
		}
	}
	return false
}

// sweepMarks removes the marks whose base has gone.
func (c *Change) sweepMarks(v *view) {
	if !v.hasStrayMarks() {
		return
	}
	b := v.base()
	var stray []cell
	v.key.ascend(firstMark, func(seen cell) bool {
		if !isMark(seen.member()) {
			return false
		}
		if set, _ := splitMark(seen.member()); !v.holdsBase(&b, set.base) {
			stray = append(stray, seen)
		}
		return true
	})
	c.removeCells(v.key, stray)
}

// markedChunk returns what clients see of the chunk that a mark speaks of, and whether that mark shows.
func (o *Object) markedChunk(member []byte) (content [rankChunk]byte, shows bool) {
	set, chunk := splitMark(member)
	l := o.markable(set.tag, nil)
	if l.fresh {
		return content, false
	}
	if set.tag == flipsTag {
		l.readBits(content[:flipChunk], chunk*flipChunk)
	} else if sketch, err := hll.Open(l.baseText()); err == nil {
		var all hll.Registers
		_ = all.Merge(sketch) // no mark is written over a damaged sketch
		content = l.ranks(chunk)
		for i := range content {
			content[i] = max(content[i], all[chunk*rankChunk+i])
		}
	}
	return content, l.has(set)
}
