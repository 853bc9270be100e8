package crdt

import (
	"bytes"
	"crypto/subtle"
)

// flipChunk is the bytes of a string that one mark of flips speaks of.
const flipChunk = 128

// flips counts, for each bit of a chunk, how often it has been changed. A bit whose count is odd is the opposite
// of its base's. Concurrent counts join by their maximum, so a change wins over no change, and two nodes that
// make the same change make it once.
//
//	width (1), then planes of that many bytes each
//
// The width is how far into the chunk the string has been made to reach. The first plane holds the lowest bit
// of each count, and so on. A bitmap whose bits are only ever set has one plane.
type flips []byte

func (f flips) width() int {
	if len(f) == 0 {
		return 0
	}
	return int(f[0])
}

func (f flips) planes() int { return max(len(f)-1, 0) / max(f.width(), 1) }

// plane returns the bytes of one plane, of which there are none beyond the last.
func (f flips) plane(p int) []byte {
	if p >= f.planes() {
		return nil
	}
	return f[1+p*f.width():][:f.width()]
}

// at returns a byte of a plane, or zero if that lies outside.
func (f flips) at(p, i int) byte {
	if plane := f.plane(p); i < len(plane) {
		return plane[i]
	}
	return 0
}

// count returns that of one bit of the i-th byte.
func (f flips) count(i int, bit byte) (n uint64) {
	for p := range f.planes() {
		n |= uint64(count(f.at(p, i)&bit != 0)) << p
	}
	return n
}

// withCount changes a count in place, and adds the planes that it needs.
func (f flips) withCount(i int, bit byte, n uint64) flips {
	width := f.width()
	for at := 1 + i; at < len(f) || n > 0; at, n = at+width, n>>1 {
		if at >= len(f) {
			f = append(f, make([]byte, width)...)
		}
		f[at] = f[at]&^bit | bit*byte(n&1)
	}
	return f
}

// widened returns a copy of f, in dst, that is at least so wide.
func (f flips) widened(dst []byte, width int) flips {
	width = max(width, f.width())
	if width == f.width() {
		return append(dst[:0], f...)
	}
	dst = append(dst[:0], byte(width))
	for p := range f.planes() {
		dst = append(append(dst, f.plane(p)...), make([]byte, width-f.width())...)
	}
	return dst
}

// join returns the higher count of each bit. It changes neither.
func (f flips) join(g flips) flips {
	if f == nil {
		return g
	}
	width, planes := max(f.width(), g.width()), max(f.planes(), g.planes())
	joined := append(flips{byte(width)}, make([]byte, width*planes)...)
	for i := range width {
		var fHigher, gHigher byte // the bits of this byte whose higher planes have settled it
		for p := planes - 1; p >= 0; p-- {
			a, b := f.at(p, i), g.at(p, i)
			joined[1+p*width+i] = a&^gHigher | b&^fHigher
			fHigher, gHigher = fHigher|a&^b&^gHigher, gHigher|b&^a&^fHigher
		}
	}
	return joined
}

func (f flips) joinCell(c cell) flips {
	for e := range c.entries {
		f = f.join(e.Payload)
	}
	return f
}

// flips returns the counts of a chunk, given those over the winning base.
func (l *overlay) flips(chunk int, own flips) flips {
	for _, set := range l.others {
		own = own.joinCell(l.cell(set, chunk))
	}
	return own
}

// bitsLength returns the length of a string that has flips.
func (l *overlay) bitsLength() int {
	length := l.length
	if l.fresh {
		return length
	}
	l.key.section(firstMark, []byte{flipsTag + 1}).walk(true, func(c cell) bool {
		set, chunk := splitMark(c.member())
		if l.has(set) {
			length = max(length, chunk*flipChunk+flips(nil).joinCell(c).width())
		}
		return (chunk+1)*flipChunk > length
	})
	return length
}

// layOver turns over the bits that have an odd count. dst begins so many bytes into the chunk, or if that is negative, before it.
func (f flips) layOver(dst []byte, at int) {
	odd := f.plane(0)
	dst, odd = dst[max(-at, 0):], odd[min(max(at, 0), len(odd)):]
	subtle.XORBytes(dst, dst, odd)
}

func (l *overlay) readBase(dst []byte, offset int) {
	if offset < l.length {
		copy(dst, l.baseText()[offset:])
	}
}

// readBits fills dst, which holds zeros, with the string's bytes from an offset on.
func (l *overlay) readBits(dst []byte, offset int) {
	l.readBase(dst, offset)
	current, end := offset/flipChunk, (offset+len(dst)+flipChunk-1)/flipChunk
	var counts flips      // of the current chunk
	if end == current+1 { // one lookup is quicker than a walk
		counts = l.flips(current, counts.joinCell(l.cell(l.own, current)))
	} else {
		l.walk(current, end, func(chunk int, payload []byte) {
			if chunk != current {
				counts.layOver(dst, offset-current*flipChunk)
				counts, current = nil, chunk
			}
			counts = counts.join(payload)
		})
	}
	counts.layOver(dst, offset-current*flipChunk)
}

// ReadPadded fills dst with a string's bytes from an offset on, and with zeros beyond its end.
func (o *Object) ReadPadded(dst []byte, offset int) {
	clear(dst)
	if o.Kind != String {
		return
	}
	if l, marked := o.overlay(); marked && l.own.tag == flipsTag {
		l.readBits(dst, offset)
	} else if length := o.TextLen(); offset < length {
		copy(dst, o.TextRange(offset, min(offset+len(dst), length)))
	}
}

// WriteBits is WriteAt for a few bytes, of which it changes only the bits that differ. Changes that other nodes
// make to other bits at the same time hold too. It writes nothing if the string is as it would leave it.
func (o *Object) WriteBits(c *Change, offset int, part []byte) {
	l, prepared := o.markable(flipsTag, nil), false
	for len(part) > 0 {
		chunk, at := offset/flipChunk, offset%flipChunk
		n := min(len(part), flipChunk-at)
		var room [flipChunk]byte
		old := room[:n]
		seen := l.cell(l.own, chunk)
		own := flips(nil).joinCell(seen)
		shown := l.flips(chunk, own)
		l.readBase(old, offset)
		shown.layOver(old, at)

		if !bytes.Equal(old, part[:n]) || at+n > shown.width() && offset+n > l.bitsLength() {
			if !prepared {
				o.prepare(c, &l)
				prepared = true
			}
			next := own.widened(c.scratch, at+n)
			for i := range n {
				for differing := old[i] ^ part[i]; differing != 0; differing &= differing - 1 {
					bit := differing & -differing
					next = next.withCount(at+i, bit, shown.count(at+i, bit)+1)
				}
			}
			c.scratch = next
			c.mark(l.own, chunk, seen, next)
		}
		offset, part = offset+n, part[n:]
	}
}
