package crdt

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// A list has a cell for each element, whose payload is its text and whose member is its position:
//
//	listTag, then one or more levels, each a number (7) and a tie-breaker (8)
//
// A push takes the number beyond that of the first or the last element, so a queue's positions keep
// their length. The numbers last for a thousand years of a million pushes a second. The tie-breaker
// comes of the mutation's dot, so concurrent pushes all stay. Only an element that goes between two
// others, or follows another of the same push, needs a further level.
const (
	numberSize = 7
	levelSize  = numberSize + 8

	middleNumber = 1 << (8*numberSize - 1)
	numberLimit  = 2 * middleNumber
	// insertStep leaves room between inserted elements, for those that will come between them.
	insertStep = 1 << 24
)

var (
	listSpec   = kindSpec{name: "list", validItem: isListItem}
	listStart  = []byte{List.tag()}
	listFinish = []byte{List.tag() + 1}
)

func isListItem(item Item) bool { return len(item.Member) > 1 && len(item.Member)%levelSize == 1 }

// End is one of a list's two.
type End bool

// The ends.
const (
	Left  End = false
	Right End = true
)

// numberAt returns the number of the level with which some levels begin.
func numberAt(levels []byte) uint64 { return lead(levels) >> 8 }

// appendLevel ends a position for the mutation with a dot.
func appendLevel(position []byte, number uint64, d Dot) []byte {
	const scatter = 0x9e3779b97f4a7c15 // odd, so that no two dots of one origin agree
	position = binary.BigEndian.AppendUint64(position, number<<8)
	return binary.BigEndian.AppendUint64(position[:len(position)-1], uint64(d.Origin)+d.Seq*scatter)
}

// appendBetween appends the shortest levels that sort after those of low and before those of high.
func appendBetween(position, low, high []byte, d Dot) []byte {
	for {
		floor, ceiling := uint64(0), uint64(numberLimit)
		if len(low) > 0 {
			floor = numberAt(low)
		}
		if len(high) > 0 {
			ceiling = numberAt(high)
		}
		step := min((ceiling-floor)/2, insertStep)
		switch {
		case len(low) == 0 && len(high) == 0:
			return appendLevel(position, middleNumber, d)
		case step > 0 && len(low) == 0:
			return appendLevel(position, ceiling-step, d)
		case step > 0:
			return appendLevel(position, floor+step, d)
		}
		// There is no room here, so the position shares this level with low. A level of zeros stands in if that has ended.
		var level [levelSize]byte
		low, position = low[copy(level[:], low):], append(position, level[:]...)
		if bytes.HasPrefix(high, level[:]) {
			high = high[levelSize:]
		} else {
			high = nil
		}
	}
}

// elements returns a list's cells.
func (o *Object) elements() section {
	switch {
	case o.Kind != List:
		return section{}
	case o.key.tree != nil: // no kind before it has a cell, or that kind would show
		return section{o.key, 0, o.key.index.cells[List]}
	}
	return o.key.section(listStart, listFinish)
}

// FillList makes the key a list of some elements, whatever it was.
func (o *Object) FillList(c *Change, texts [][]byte) {
	o.Delete(c)
	if len(texts) > 0 {
		unset := Open(new(Key), o.now)
		unset.Push(c, Right, texts)
		c.quiet = false
	}
}

// Push adds texts at one end of a list, one after the other.
func (o *Object) Push(c *Change, end End, texts [][]byte) {
	number := uint64(middleNumber)
	if all := o.elements(); all.n > 0 && end == Left {
		number = numberAt(all.at(0).member()[1:]) - 1
	} else if all.n > 0 {
		number = numberAt(all.at(all.n - 1).member()[1:]) + 1
	}
	o.begin(c)
	d := c.next()
	c.member = appendLevel(append(c.member[:0], listStart...), number, d)
	for i := range texts {
		text := texts[i]
		if end == Left {
			text = texts[len(texts)-1-i]
		}
		if i > 0 { // so a concurrent push cannot come between them
			c.member = appendLevel(c.member[:1+levelSize], middleNumber+uint64(i)*insertStep, d)
		}
		c.mutate(adds, c.member, text)
	}
}

// Insert adds a text before the i-th element of a list, or after the last if i is its length.
func (o *Object) Insert(c *Change, i int, text []byte) {
	all := o.elements()
	if i == 0 || i == all.n {
		o.Push(c, i > 0, [][]byte{text})
		return
	}
	o.begin(c)
	c.member = appendBetween(append(c.member[:0], listStart...), all.at(i - 1).member()[1:], all.at(i).member()[1:], c.next())
	c.mutate(adds, c.member, text)
}

// SetAt replaces the text of a list's i-th element.
func (o *Object) SetAt(c *Change, i int, text []byte) {
	o.begin(c)
	c.set(o.key, o.elements().at(i).member(), text)
}

// Texts yields a list's elements with places in [from, to), which lie within it. The walk begins at an end of that range.
func (o *Object) Texts(from, to int, start End) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if from < to {
			o.elements().part(from, to).walk(start == Right, func(c cell) bool { return yield(greatest(c)) })
		}
	}
}

// Trim removes a list's elements outside [from, to), which lies within it.
func (o *Object) Trim(c *Change, from, to int) {
	all := o.elements()
	if to-from < all.n && o.beginRemoval(c, all.n-(to-from)) {
		c.removeSection(all.part(0, from))
		c.removeSection(all.part(to, all.n))
	}
}

// RemoveAt removes a list's elements with some distinct places.
func (o *Object) RemoveAt(c *Change, places []int) {
	if all := o.elements(); len(places) > 0 && o.beginRemoval(c, len(places)) {
		for _, i := range places {
			c.remove(all.at(i))
		}
	}
}

// beginRemoval returns false if so many elements are the whole list, which it has then deleted.
func (o *Object) beginRemoval(c *Change, n int) (someStay bool) {
	if n == o.Len() && (n > 1 || o.expiry != nil || o.mixed) {
		o.Delete(c)
		return false
	}
	o.begin(c)
	return true
}
