package crdt

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math"
	"slices"
)

// smallCollection is the most elements that Redis keeps in a compact form, in
// which they have an order that programs come to rely on.
const smallCollection = 512

var setSpec = kindSpec{name: "set"}

// Element is a field of a hash, or a member of a set or a sorted set.
type Element struct {
	Name  []byte
	Text  []byte  // of a field
	Score float64 // in a sorted set
}

func (s slot) element() (e Element) {
	_, e.Name, _ = splitSlot(s.member)
	switch kindOf(s.member) {
	case Hash:
		e.Text = s.text()
	case ZSet:
		e.Score = s.score()
	default:
	}
	return e
}

func (o *Object) collection() bool { return o.Kind > String }

// Len returns the number of elements.
func (o *Object) Len() (n int) {
	switch {
	case !o.collection():
	case o.Kind == List:
		n = o.elements().n
	case o.Kind == Stream:
		n = o.Stream().Len()
	case o.key.tree != nil:
		n = o.key.index.slots[o.Kind]
	default:
		var last []byte
		o.key.ascend(nil, func(c cell) bool {
			member := c.member()
			if kindOf(member) == o.Kind && (last == nil || !bytes.HasPrefix(member, last)) {
				last, _, _ = splitSlot(member)
				n++
			}
			return true
		})
	}
	return n - o.lapsedFields()
}

// Has reports whether a collection has an element.
func (o *Object) Has(name []byte) bool { return o.collection() && o.find(o.Kind, name).present() }

// AddMember reports whether the member is new to the set. One that is not is written again, so that the addition
// wins over a concurrent removal. That is needless if it has an entry which no other replica can have seen.
func (o *Object) AddMember(c *Change, name []byte) bool {
	s := o.find(Set, name)
	o.begin(c)
	if !c.Secluded || !s.values.hasEntryOf(c.Origin()) {
		c.doom(s.values)
		c.mutate(adds, s.member, nil)
	}
	c.quiet = s.present()
	return !s.present()
}

// Fill makes the key a set or a sorted set of distinct elements, whatever it was.
func (o *Object) Fill(c *Change, kind Kind, elements iter.Seq[Element]) {
	o.Delete(c)
	written := value{time: c.stamp(o.now)}
	written.born = written.time
	var member, payload []byte
	for e := range elements {
		member, c.quiet = appendSlot(member[:0], kind, e.Name), false
		if kind == ZSet {
			payload = appendScore(written.appendHead(payload[:0]), e.Score)
		}
		c.mutate(adds, member, payload)
	}
}

// Remove takes an element out, and reports whether it was there.
func (o *Object) Remove(c *Change, name []byte) bool {
	if !o.collection() {
		return false
	}
	s := o.find(o.Kind, name)
	switch {
	case !s.present():
	case o.expiring && o.Len() == 1: // the fields that have lapsed go with the last that has not
		o.Delete(c)
	default:
		o.begin(c)
		c.removeField(&o.view, s)
		if o.expiry != nil && o.Len() == 1 {
			c.remove(o.expiry)
		}
	}
	return s.present()
}

// Unordered yields the elements in the order that costs least.
func (o *Object) Unordered() iter.Seq[Element] {
	return func(yield func(Element) bool) {
		if o.collection() {
			o.liveSlots([]byte{o.Kind.tag()}, func(s slot) bool { return yield(s.element()) })
		}
	}
}

// CompareNames is the order of Unordered, which is the same in every collection. So two can be walked side by side.
func CompareNames(a, b []byte) int {
	if bytes.Equal(a, b) {
		return 0
	}
	if order := cmp.Compare(crc32.Checksum(a, castagnoli), crc32.Checksum(b, castagnoli)); order != 0 {
		return order
	}
	return bytes.Compare(appendSlot(nil, Set, a), appendSlot(nil, Set, b))
}

// Elements yields a small collection in Redis's order: a hash as its fields were
// added, a set of integers rising, and a sorted set by rank.
func (o *Object) Elements() iter.Seq[Element] {
	n := o.Len()
	if n <= 1 || n > smallCollection {
		return o.Unordered()
	}
	type placed struct {
		Element
		place int64
	}
	all := make([]placed, 0, n)
	o.liveSlots([]byte{o.Kind.tag()}, func(s slot) bool {
		p := placed{Element: s.element()}
		number, isNumber := ParseInt(p.Name)
		switch {
		case o.Kind == Hash:
			p.place = int64(o.born(s))
		case o.Kind == Set && isNumber:
			p.place = number
		default:
			p.place = math.MaxInt64
		}
		all = append(all, p)
		return true
	})
	slices.SortFunc(all, func(a, b placed) int {
		if a.place != b.place {
			return cmp.Compare(a.place, b.place)
		}
		return Scored{a.Name, a.Score}.Compare(Scored{b.Name, b.Score})
	})
	return func(yield func(Element) bool) {
		slices.Values(all)(func(p placed) bool { return yield(p.Element) })
	}
}

// Scan returns about count elements from a cursor on, or all of a small
// collection, and the next cursor. Zero is both the first cursor and the last. An
// element that is there throughout is returned, also if the scan moves to another node.
func (o *Object) Scan(cursor uint64, count int) (found []Element, next uint64) {
	if o.Len() <= smallCollection {
		const short = 64 // Redis pages through a collection that has a longer text, and some programs count on that
		all := slices.Collect(o.Elements())
		if cursor == 0 && len(all) <= count || !slices.ContainsFunc(all, func(e Element) bool { return max(len(e.Name), len(e.Text)) > short }) {
			return all, 0
		}
	}
	if cursor > math.MaxUint32 {
		return nil, 0
	}
	var last uint32
	o.liveSlots(binary.BigEndian.AppendUint32([]byte{o.Kind.tag()}, uint32(cursor)), func(s slot) bool {
		_, _, order := splitSlot(s.member)
		if len(found) >= max(count, 1) && order > last {
			next = uint64(order)
			return false
		}
		found, last = append(found, s.element()), order
		return true
	})
	return found, next
}

// Sample returns some element of a collection that exists. pick chooses a number below its argument.
func (o *Object) Sample(pick func(int) int) Element {
	cells := o.key.index.cells[o.Kind]
	if o.key.tree == nil {
		cells = o.key.countFrom(nil) - o.key.countFrom([]byte{o.Kind.tag() + 1})
	}
	member, _, _ := splitSlot(o.key.at(pick(cells)).member())
	s := o.slot(member)
	if o.lapsed(s) {
		return o.nthLive(pick(o.Len()))
	}
	return s.element()
}

// nthLive walks to an element.
func (o *Object) nthLive(n int) (found Element) {
	for found = range o.Unordered() {
		if n == 0 {
			break
		}
		n--
	}
	return found
}
