package rdb

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/internal/codec"
)

// packing is one of the ways in which Redis keeps a small collection in a single string.
type packing uint8

const (
	listpack packing = iota
	ziplist
	zipmap
	intset
)

func (p packing) String() string {
	return [...]string{"listpack", "ziplist", "zipmap", "set of integers"}[p]
}

// packEnd is the last byte of each packing but intset.
const packEnd = 0xff

// pack reads the elements of such a string. They last as long as the string does.
type pack struct {
	packing
	r       codec.Reader
	claimed int // elements, or -1 if the header cannot say
	read    int
	width   int    // of each number of an intset
	digits  []byte // room for the text of numbers
}

func openPack(how packing, b []byte) pack {
	p := pack{packing: how, r: codec.NewReader(b), claimed: -1}
	r := &p.r
	switch how {
	case intset:
		p.width, p.claimed = int(unsigned32(r)), int(unsigned32(r))
		if p.width != 2 && p.width != 4 && p.width != 8 {
			p.width = 2
			r.Fail()
		}
		return p
	case zipmap:
		if pairs := int(r.Byte()); pairs < 254 {
			p.claimed = 2 * pairs
		}
	case listpack, ziplist:
		if unsigned32(r) != uint64(len(b)) {
			r.Fail()
		}
		if how == ziplist {
			r.Take(4) // where the last element is
		}
		if n := uint16(signed(r, 2)); n != math.MaxUint16 {
			p.claimed = int(n)
		}
	}
	if rest := r.Rest(); len(rest) > 0 && rest[len(rest)-1] == packEnd {
		p.r = codec.NewReader(rest[:len(rest)-1])
	} else {
		r.Fail()
	}
	return p
}

func (p *pack) more() bool { return p.r.More() }

// sound reports whether all that has been read is well formed.
func (p *pack) sound() bool { return p.r.Err() == nil }

// whole reports whether the pack has been read to its end, and held what its header says.
func (p *pack) whole() bool { return p.r.End() == nil && (p.claimed < 0 || p.claimed == p.read) }

// element returns a text, or else nil and a number.
func (p *pack) element() (text []byte, n int64) {
	p.read++
	switch p.packing {
	case listpack:
		return listpackElement(&p.r)
	case ziplist:
		return ziplistElement(&p.r)
	case zipmap:
		return zipmapElement(&p.r, p.read%2 == 0), 0
	default:
		return nil, signed(&p.r, p.width)
	}
}

func (p *pack) text() []byte {
	const longestNumber = 20
	text, n := p.element()
	if text != nil {
		return text
	}
	if cap(p.digits) < longestNumber {
		p.digits = make([]byte, 0, 256)
	}
	text = strconv.AppendInt(p.digits, n, 10)
	p.digits = text[len(text):]
	return slices.Clip(text)
}

func (p *pack) number() int64 {
	text, n := p.element()
	if text == nil {
		return n
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		p.r.Fail()
	}
	return n
}

// listpackElement reads an encoding, the data, and the size of those two, which is for walking backwards.
func listpackElement(r *codec.Reader) (text []byte, n int64) {
	before := r.Len()
	switch first := r.Byte(); {
	case first < 0x80:
		n = int64(first)
	case first < 0xc0:
		text = r.Take(uint64(first & 0x3f))
	case first < 0xe0:
		n = (int64(first)<<8 | int64(r.Byte())) << 51 >> 51 // thirteen bits, with a sign
	case first < 0xf0:
		text = r.Take(uint64(first&0x0f)<<8 | uint64(r.Byte()))
	case first == 0xf0:
		text = r.Take(unsigned32(r))
	case first <= 0xf4:
		n = signed(r, [...]int{2, 3, 4, 8}[first-0xf1])
	default:
		r.Fail()
	}
	size := before - r.Len()
	backLength := backLengthSize(size)
	if r.Byte() == 0 && fillsBackLength(size) {
		backLength++
	}
	r.Take(uint64(backLength - 1))
	return text, n
}

// backLengthSize is how many bytes follow an element of a listpack. Each has seven bits of its size.
func backLengthSize(size int) int { return max(bits.Len(uint(size))+6, 7) / 7 }

// fillsBackLength reports whether a size just fills two or more of those bytes, as 16,383 does. Redis then
// puts a zero before them. Valkey 9.1 does not, and neither can read what the other writes.
func fillsBackLength(size int) bool { return size >= 1<<7 && size == 1<<(7*backLengthSize(size))-1 }

// ziplistElement reads the size of the element before, an encoding, and the data.
func ziplistElement(r *codec.Reader) (text []byte, n int64) {
	if r.Byte() == 254 {
		r.Take(4)
	}
	switch first := r.Byte(); {
	case first < 0x40:
		return r.Take(uint64(first)), 0
	case first < 0x80:
		return r.Take(uint64(first&0x3f)<<8 | uint64(r.Byte())), 0
	case first < 0xc0:
		return r.Take(uint64(r.Uint16())<<16 | uint64(r.Uint16())), 0
	case first == 0xc0:
		return nil, signed(r, 2)
	case first == 0xd0:
		return nil, signed(r, 4)
	case first == 0xe0:
		return nil, signed(r, 8)
	case first == 0xf0:
		return nil, signed(r, 3)
	case first == 0xfe:
		return nil, signed(r, 1)
	case first > 0xf0 && first < 0xfe:
		return nil, int64(first - 0xf1)
	}
	r.Fail()
	return nil, 0
}

// zipmapElement reads a length and a text. A value also has spare bytes.
func zipmapElement(r *codec.Reader, isValue bool) []byte {
	size, spare := uint64(r.Byte()), uint64(0)
	if size == 254 {
		size = unsigned32(r)
	}
	if isValue {
		spare = uint64(r.Byte())
	}
	text := r.Take(size)
	r.Take(spare)
	return text
}

// listpackWriter builds one.
type listpackWriter struct {
	body     []byte
	count    int
	valkey   bool
	disputed bool // it has an element that Redis and Valkey write differently
}

func (w *listpackWriter) number(n int64) {
	start := len(w.body)
	switch {
	case n >= 0 && n < 0x80:
		w.body = append(w.body, byte(n))
	case n == int64(int16(n)):
		w.body = binary.LittleEndian.AppendUint16(append(w.body, 0xf1), uint16(n))
	default:
		w.body = binary.LittleEndian.AppendUint64(append(w.body, 0xf4), uint64(n))
	}
	w.endElement(start)
}

func (w *listpackWriter) text(text []byte) {
	start := len(w.body)
	switch n := len(text); {
	case n < 1<<6:
		w.body = append(w.body, 0x80|byte(n))
	case n < 1<<12:
		w.body = append(w.body, 0xe0|byte(n>>8), byte(n))
	default:
		w.body = binary.LittleEndian.AppendUint32(append(w.body, 0xf0), uint32(n))
	}
	w.body = append(w.body, text...)
	w.endElement(start)
}

func (w *listpackWriter) endElement(start int) {
	size := len(w.body) - start
	n := backLengthSize(size)
	if fillsBackLength(size) {
		w.disputed = true
		if !w.valkey {
			n++
		}
	}
	w.body = append(w.body, byte(size>>(7*(n-1))))
	for n -= 2; n >= 0; n-- {
		w.body = append(w.body, byte(size>>(7*n))|0x80)
	}
	w.count++
}

// joinListpack makes one listpack of the elements of two.
func joinListpack(head, tail *listpackWriter) []byte {
	const headerSize = 6
	header := binary.LittleEndian.AppendUint32(nil, uint32(headerSize+len(head.body)+len(tail.body)+1))
	header = binary.LittleEndian.AppendUint16(header, uint16(min(head.count+tail.count, math.MaxUint16)))
	return slices.Concat(header, head.body, tail.body, []byte{packEnd})
}
