package lualib

import (
	"encoding/binary"
	"math"

	"github.com/sluicedb/sluice/internal/lua"
)

const (
	// packedDepth is where cmsgpack puts nil for a table, which also ends a cycle.
	packedDepth = 16
	// unpackedDepth bounds the recursion of reading.
	unpackedDepth = 4000
)

func msgpackLibrary() *lua.Table {
	return library(map[string]lua.Native{
		"pack":         msgpack,
		"unpack":       func(m *lua.Machine, args lua.Args) { unpackSome(m, args.Text(1), 0, lua.MaxResults) },
		"unpack_one":   func(m *lua.Machine, args lua.Args) { unpackFrom(m, args.Text(1), args.IntOr(2, 0), 1) },
		"unpack_limit": func(m *lua.Machine, args lua.Args) { unpackFrom(m, args.Text(1), args.IntOr(3, 0), args.Int(2)) },
	})
}

type packer struct{ buffer }

func msgpack(m *lua.Machine, args lua.Args) {
	args.Check(args.Len() > 0, 0, "MessagePack pack needs input.")
	p := packer{buffer{m: m}}
	for _, v := range args.From(1) {
		p.value(v, 0)
	}
	p.push()
}

// tagged writes a tag, and the low bytes of a number.
func (p *packer) tagged(tag byte, n uint64, size int) {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], n)
	p.addBytes(tag)
	p.addBytes(word[8-size:]...)
}

// header writes a length: within the tag short if it is below a limit, and else after the tag long or the next.
func (p *packer) header(n int, short byte, limit int, long byte) {
	switch {
	case n < limit:
		p.addBytes(short | byte(n))
	case n <= math.MaxUint16:
		p.tagged(long, uint64(n), 2)
	default:
		p.tagged(long+1, uint64(n), 4)
	}
}

func (p *packer) value(v lua.Value, depth int) {
	p.m.Work(1)
	switch kind := v.Kind(); {
	case kind == lua.BoolKind && v.True():
		p.addBytes(0xc3)
	case kind == lua.BoolKind:
		p.addBytes(0xc2)
	case kind == lua.NumberKind:
		p.number(v.Float())
	case kind == lua.StringKind:
		if n := len(v.Text()); n >= 32 && n <= math.MaxUint8 {
			p.tagged(0xd9, uint64(n), 1)
		} else {
			p.header(n, 0xa0, 32, 0xda)
		}
		p.add(v.Text())
	case kind == lua.TableKind && depth < packedDepth:
		p.table(v.Table(), depth+1)
	default:
		p.addBytes(0xc0)
	}
}

func (p *packer) number(f float64) {
	n := lua.Truncate(f)
	switch {
	case float64(n) != f && float64(float32(f)) == f:
		p.tagged(0xca, uint64(math.Float32bits(float32(f))), 4)
	case float64(n) != f:
		p.tagged(0xcb, math.Float64bits(f), 8)
	case -32 <= n && n <= math.MaxInt8:
		p.addBytes(byte(n))
	default:
		tag, size := byte(0xcc), 1
		if n < 0 {
			tag = 0xd0
		}
		for size < 8 && (n >= 1<<(8*size) || n < -1<<(8*size-1)) {
			tag, size = tag+1, 2*size
		}
		p.tagged(tag, uint64(n), size)
	}
}

func (p *packer) table(t *lua.Table, depth int) {
	entries, length := shape(p.m, t)
	if length == entries {
		p.header(length, 0x90, 16, 0xdc)
		for i := range length {
			p.value(t.At(i+1), depth)
		}
		return
	}
	p.header(entries, 0x80, 16, 0xde)
	for key, value := range t.All {
		p.value(key, depth)
		p.value(value, depth)
	}
}

type unpacker struct {
	m    *lua.Machine
	rest string
}

// unpackSome pushes up to limit values from an offset on, and returns the bytes that are left.
func unpackSome(m *lua.Machine, text string, offset, limit int) (left int) {
	u := unpacker{m, text[offset:]}
	for n := 0; n < limit && u.rest != ""; n++ {
		m.Push(u.value(0))
	}
	if u.rest != "" && limit >= lua.MaxResults {
		m.Failf("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
	}
	return len(u.rest)
}

// unpackFrom first returns the offset at which to go on, or -1 at the end.
func unpackFrom(m *lua.Machine, text string, offset, limit int) {
	if offset < 0 || limit < 0 {
		m.Failf("Invalid request to unpack with offset of %d and limit of %d.", offset, limit)
	} else if offset > len(text) {
		m.Failf("Start offset %d greater than input length %d.", offset, len(text))
	}
	top := m.Top()
	m.Push(lua.Int(-1))
	if left := unpackSome(m, text, offset, min(limit, lua.MaxResults)); left > 0 {
		m.Since(top)[0] = lua.Int(len(text) - left)
	}
}

func (u *unpacker) take(n uint64) (taken string) {
	if n > uint64(len(u.rest)) {
		u.m.Failf("Missing bytes in input.")
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

// unsigned reads 2^scale bytes.
func (u *unpacker) unsigned(scale byte) (n uint64) {
	for _, b := range []byte(u.take(1 << scale)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (u *unpacker) value(depth int) lua.Value {
	u.m.Work(1)
	switch tag := u.take(1)[0]; {
	case tag < 0x80 || tag >= 0xe0:
		return lua.Int(int(int8(tag)))
	case tag < 0xa0:
		return u.table(uint64(tag&0xf), tag < 0x90, depth)
	case tag < 0xc0:
		return u.m.Part(u.take(uint64(tag & 0x1f)))
	case tag == 0xc0:
		return lua.Nil
	case tag == 0xc2 || tag == 0xc3:
		return lua.Bool(tag == 0xc3)
	case tag == 0xca:
		return lua.Number(float64(math.Float32frombits(uint32(u.unsigned(2)))))
	case tag == 0xcb:
		return lua.Number(math.Float64frombits(u.unsigned(3)))
	case tag >= 0xcc && tag <= 0xcf:
		return lua.Number(float64(u.unsigned(tag - 0xcc)))
	case tag >= 0xd0 && tag <= 0xd3:
		unused := 64 - 8<<(tag-0xd0)
		return lua.Number(float64(int64(u.unsigned(tag-0xd0)) << unused >> unused))
	case tag >= 0xd9 && tag <= 0xdb:
		return u.m.Part(u.take(u.unsigned(tag - 0xd9)))
	case tag >= 0xdc:
		return u.table(u.unsigned(1+tag&1), tag >= 0xde, depth)
	}
	u.m.Failf("Bad data format in input.")
	return lua.Nil
}

func (u *unpacker) table(entries uint64, isMap bool, depth int) lua.Value {
	if depth == unpackedDepth {
		u.m.Failf("stack overflow (in function mp_decode_to_lua_array)")
	}
	t, top := u.m.NewTable(0), u.m.Top()
	u.m.Push(t.Value()) // so that it counts while it grows
	for i := range entries {
		key := lua.Number(float64(i + 1))
		if isMap {
			key = u.value(depth + 1)
		}
		u.m.Set(t, key, u.value(depth+1))
	}
	u.m.Drop(top)
	return t.Value()
}
