package lualib

import (
	"math"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/internal/lua"
)

func structLibrary() *lua.Table {
	return library(map[string]lua.Native{"pack": structPack, "unpack": structUnpack, "size": structSize})
}

// layout reads the format of a struct. It begins as on x86-64, little-endian, but with no alignment.
type layout struct {
	m         *lua.Machine
	args      lua.Args
	format    string
	bigEndian bool
	alignment int
}

// member is one field of a struct.
type member struct {
	code    byte
	size    int
	padding int // before it
}

func newLayout(m *lua.Machine, args lua.Args) layout {
	return layout{m: m, args: args, format: args.Text(1), alignment: 1}
}

func (l *layout) number(absent int) (n int) {
	if l.format == "" || !isDigit(l.format[0]) {
		return absent
	}
	for ; l.format != "" && isDigit(l.format[0]); l.format = l.format[1:] {
		n = 10*n + int(l.format[0]-'0')
		if n > math.MaxInt32 {
			l.m.Failf("integral size overflow")
		}
	}
	return n
}

var memberSizes = [256]int{'b': 1, 'B': 1, 'x': 1, 'h': 2, 'H': 2, 'f': 4, 'l': 8, 'L': 8, 'T': 8, 'd': 8}

// next returns the field that follows an offset. Its code is zero after the last.
func (l *layout) next(offset int) member {
	const maxInteger = 32
	for l.format != "" {
		l.m.Work(1)
		f := member{code: l.format[0], size: memberSizes[l.format[0]]}
		l.format = l.format[1:]
		switch f.code {
		case ' ':
			continue
		case '<', '>':
			l.bigEndian = f.code == '>'
			continue
		case '!':
			l.alignment = l.number(8)
			if l.alignment == 0 || l.alignment&(l.alignment-1) != 0 {
				l.m.Failf("alignment %d is not a power of 2", l.alignment)
			}
			continue
		case 's':
			return f
		case 'c':
			f.size = l.number(1)
			return f
		case 'i', 'I':
			f.size = l.number(4)
			if f.size > maxInteger {
				l.m.Failf("integral size %d is larger than limit of %d", f.size, maxInteger)
			}
		default:
			l.args.Check(f.size > 0, 1, "invalid format option '"+string(f.code)+"'")
		}
		unit := max(min(f.size, l.alignment), 1)
		f.padding = (unit - offset&(unit-1)) & (unit - 1)
		return f
	}
	return member{}
}

func structPack(m *lua.Machine, args lua.Args) {
	l, out, n := newLayout(m, args), buffer{m: m}, 2
	for f := l.next(0); f.code != 0; f = l.next(len(out.bytes)) {
		out.addBytes(make([]byte, f.padding)...)
		switch f.code {
		case 'x':
			out.addBytes(0)
			continue
		case 's':
			out.add(args.Text(n))
			out.addBytes(0)
		case 'c':
			text := args.Text(n)
			args.Check(len(text) >= f.size, n, "string too short")
			if f.size > 0 {
				text = text[:f.size]
			}
			out.add(text)
		case 'f':
			out.addBytes(l.bytesOf(uint64(math.Float32bits(float32(args.Number(n)))), f.size)...)
		case 'd':
			out.addBytes(l.bytesOf(math.Float64bits(args.Number(n)), f.size)...)
		default:
			out.addBytes(l.bytesOf(unsignedOf(args.Number(n)), f.size)...)
		}
		n++
	}
	out.push()
}

func (l *layout) bytesOf(n uint64, size int) []byte {
	bytes := make([]byte, size)
	for i := range bytes {
		bytes[i], n = byte(n), n>>8
	}
	if l.bigEndian {
		slices.Reverse(bytes)
	}
	return bytes
}

func (l *layout) numberIn(text string, code byte) float64 {
	bytes := []byte(text)
	if !l.bigEndian {
		slices.Reverse(bytes)
	}
	var n uint64
	for _, b := range bytes {
		n = n<<8 | uint64(b)
	}
	switch unused := max(64-8*len(bytes), 0); {
	case code == 'f':
		return float64(math.Float32frombits(uint32(n)))
	case code == 'd':
		return math.Float64frombits(n)
	case code >= 'a':
		return float64(int64(n) << unused >> unused)
	}
	return float64(n)
}

func structUnpack(m *lua.Machine, args lua.Args) {
	l, data, at, top := newLayout(m, args), args.Text(2), args.IntOr(3, 1)-1, m.Top()
	args.Check(at >= 0, 3, "offset must be 1 or greater")
	for f := l.next(at); f.code != 0; f = l.next(at) {
		at += f.padding
		if f.code == 'c' && f.size == 0 {
			f.size = popSize(m, top)
		}
		args.Check(f.size >= 0 && at+f.size <= len(data), 2, "data string too short")
		args.Check(m.Top()-top < lua.MaxResults, 1, "too many results")
		switch f.code {
		case 'x':
		case 'c':
			m.Push(m.Part(data[at : at+f.size]))
		case 's':
			text, _, ended := strings.Cut(data[at:], "\x00")
			if !ended {
				m.Failf("unfinished string in data")
			}
			m.Push(m.Part(text))
			f.size = len(text) + 1
		default:
			m.Push(lua.Number(l.numberIn(data[at:at+f.size], f.code)))
		}
		at += f.size
	}
	m.Push(lua.Int(at + 1))
}

// popSize takes back the last result, which is the length of a c0.
func popSize(m *lua.Machine, top int) int {
	results := m.Since(top)
	if len(results) == 0 || results[len(results)-1].Kind() != lua.NumberKind {
		m.Failf("format 'c0' needs a previous size")
	}
	size := int(min(lua.Truncate(results[len(results)-1].Float()), math.MaxInt32))
	m.Drop(m.Top() - 1)
	return size
}

func structSize(m *lua.Machine, args lua.Args) {
	l, size := newLayout(m, args), 0
	for f := l.next(0); f.code != 0; f = l.next(size) {
		args.Check(f.code != 's', 1, "option 's' has no fixed size")
		args.Check(f.code != 'c' || f.size > 0, 1, "option 'c0' has no fixed size")
		size += f.padding + f.size
	}
	m.Push(lua.Int(size))
}
