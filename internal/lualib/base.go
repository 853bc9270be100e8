// Package lualib is the libraries that a Redis script can use: Lua's own that touch nothing outside the
// Machine, and cjson, cmsgpack, struct and bit. Each function counts its work and its memory.
// It may import lua.
package lualib

import (
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/internal/lua"
)

// Library is the libraries of one Machine.
type Library struct {
	json   jsonSettings
	random random
}

// Open gives a Machine the libraries. The caller freezes Globals once it has added its own.
func Open(m *lua.Machine) *Library {
	l, g := new(Library), m.Globals
	next := lua.NewFunction("next", next)
	lua.Register(g, map[string]lua.Native{
		"assert": assert, "error": raise, "pcall": pcall, "xpcall": xpcall, "select": pick, "unpack": unpack,
		"type": typeOf, "tostring": tostring, "tonumber": tonumber, "loadstring": loadstring, "load": load,
		"rawget": rawget, "rawset": rawset, "rawequal": rawequal, "getmetatable": getmetatable, "setmetatable": setmetatable,
		"collectgarbage": collectgarbage, "gcinfo": collectgarbage,
		"pairs": iterating(next, lua.Nil), "ipairs": iterating(lua.NewFunction("ipairs", nextIndex), lua.Int(0)),
	})
	g.SetField("next", next)
	g.SetField("_G", g.Value())
	g.SetField("_VERSION", lua.String("Lua 5.1"))
	for name, table := range map[string]*lua.Table{
		"string": stringLibrary(), "table": tableLibrary(), "math": mathLibrary(&l.random), "coroutine": coroutineLibrary(),
		"bit": bitLibrary(), "cjson": jsonLibrary(&l.json), "cmsgpack": msgpackLibrary(), "struct": structLibrary(),
	} {
		g.SetField(name, table.Value())
	}
	m.StringMeta.SetField("__index", g.Field("string"))
	m.StringMeta.Freeze()
	l.Reset()
	return l
}

// Reset takes back the settings that a script has made, so that the next does not depend on which Machine runs it.
func (l *Library) Reset() { l.json, l.random = defaultJSON, random{} }

func library(functions map[string]lua.Native) *lua.Table {
	return lua.Register(new(lua.Table), functions)
}

func pushAll(m *lua.Machine, values ...lua.Value) {
	m.Work(len(values) / 4)
	for _, v := range values {
		m.Push(v)
	}
}

func assert(m *lua.Machine, args lua.Args) {
	if !args.Any(1).True() {
		m.Failf("%s", args.TextOr(2, "assertion failed!"))
	}
	pushAll(m, args.From(1)...)
}

func raise(m *lua.Machine, args lua.Args) {
	if text, isText := args.Get(1).ToText(); isText && args.IntOr(2, 1) > 0 {
		m.Raise(m.Own(m.Where(args.IntOr(2, 1)) + text))
	}
	m.Raise(args.Get(1))
}

// protected pushes true and the results of a call, or returns its error with false pushed.
func protected(m *lua.Machine, fn lua.Value, args []lua.Value) *lua.Error {
	top := m.Top()
	m.Push(lua.Bool(true))
	err := m.Protect(func() { m.Call(fn, args...) })
	if err != nil {
		const recovering = 64 // steps
		m.Work(recovering)
		m.Drop(top)
		m.Push(lua.Bool(false))
	}
	return err
}

// pcall is Redis's, which gives the text of an error reply rather than the table that holds it.
func pcall(m *lua.Machine, args lua.Args) {
	err := protected(m, args.Any(1), args.From(2))
	if err == nil {
		return
	}
	if t := err.Value.Table(); t != nil && t.Field("err").Kind() == lua.StringKind {
		m.Push(t.Field("err"))
	} else {
		m.Push(err.Value)
	}
}

func xpcall(m *lua.Machine, args lua.Args) {
	handler := args.Any(2)
	err := protected(m, args.Get(1), nil)
	if err != nil && m.Protect(func() { m.Push(m.Call1(handler, err.Value)) }) != nil {
		m.Push(lua.String("error in error handling"))
	}
}

func pick(m *lua.Machine, args lua.Args) {
	if first := args.Get(1); first.Kind() == lua.StringKind && strings.HasPrefix(first.Text(), "#") {
		m.Push(lua.Int(args.Len() - 1))
		return
	}
	n := args.Int(1)
	if n < 0 {
		n += args.Len()
	}
	args.Check(n >= 1, 1, "index out of range")
	pushAll(m, args.From(n+1)...)
}

func unpack(m *lua.Machine, args lua.Args) {
	t := args.Table(1)
	first, last := args.IntOr(2, 1), args.IntOr(3, t.Len())
	if last-first >= lua.MaxResults {
		m.Failf("too many results to unpack")
	}
	m.Work(max(last-first, 0) / 4)
	for i := first; i <= last; i++ {
		m.Push(t.At(i))
	}
}

func typeOf(m *lua.Machine, args lua.Args) { m.Push(lua.String(args.Any(1).Kind().String())) }

func tostring(m *lua.Machine, args lua.Args) {
	switch v, handler := args.Any(1), m.Metamethod(args.Get(1), "__tostring"); {
	case !handler.IsNil():
		m.Push(m.Call1(handler, v))
	case v.Kind() == lua.StringKind:
		m.Push(v)
	default:
		m.Push(m.Own(v.String()))
	}
}

func tonumber(m *lua.Machine, args lua.Args) {
	f, ok := args.Any(1).ToNumber()
	if base := args.IntOr(2, 10); base != 10 {
		args.Check(2 <= base && base <= 36, 2, "base out of range")
		m.Read(len(args.Text(1)))
		digits := strings.Trim(args.Text(1), lua.Spaces)
		if base == 16 {
			digits = strings.TrimPrefix(strings.TrimPrefix(digits, "0x"), "0X")
		}
		n, err := strconv.ParseUint(digits, base, 64)
		f, ok = float64(n), err == nil
	}
	if ok {
		m.Push(lua.Number(f))
	} else {
		m.Push(lua.Nil)
	}
}

func loadstring(m *lua.Machine, args lua.Args) { compile(m, args.Text(1), args.TextOr(2, "string")) }

func load(m *lua.Machine, args lua.Args) {
	reader, source := args.Of(1, lua.FunctionKind), buffer{m: m}
	for {
		piece, _ := m.Call1(reader).ToText()
		if piece == "" {
			break
		}
		source.add(piece)
	}
	compile(m, string(source.bytes), args.TextOr(2, "(load)"))
}

func compile(m *lua.Machine, text, name string) {
	size := min(len(text), lua.MaxSource) * lua.BytesPerSourceByte
	m.Keep(size)
	m.Work(len(text))
	if p, err := lua.Compile(strings.TrimLeft(name, "@="), text); err != nil {
		pushAll(m, lua.Nil, m.Own(err.Error()))
	} else {
		m.Push(m.Load(p))
	}
}

func rawget(m *lua.Machine, args lua.Args) {
	key, _ := args.Any(2).ToText()
	m.Read(len(key))
	m.Push(args.Table(1).Get(args.Get(2)))
}

func rawset(m *lua.Machine, args lua.Args) {
	m.Set(args.Table(1), args.Any(2), args.Any(3))
	m.Push(args.Get(1))
}

func rawequal(m *lua.Machine, args lua.Args) {
	text, _ := args.Any(1).ToText()
	m.Read(len(text))
	m.Push(lua.Bool(args.Get(1).Same(args.Any(2))))
}

func getmetatable(m *lua.Machine, args lua.Args) {
	switch meta := m.Metatable(args.Any(1)); {
	case meta == nil:
		m.Push(lua.Nil)
	case !meta.Field("__metatable").IsNil():
		m.Push(meta.Field("__metatable"))
	default:
		m.Push(meta.Value())
	}
}

func setmetatable(m *lua.Machine, args lua.Args) {
	t, meta := args.Table(1), args.Get(2)
	args.Check(args.Len() >= 2 && (meta.IsNil() || meta.Table() != nil), 2, "nil or table expected")
	if !m.Metamethod(t.Value(), "__metatable").IsNil() {
		m.Failf("cannot change a protected metatable")
	}
	m.CheckWritable(t)
	t.Meta = meta.Table()
	m.Push(t.Value())
}

// collectgarbage leaves the collecting to Go, whatever it is asked, and returns the KiB that the script holds.
func collectgarbage(m *lua.Machine, _ lua.Args) { m.Push(lua.Int(m.Held() >> 10)) }

func iterating(step, start lua.Value) lua.Native {
	return func(m *lua.Machine, args lua.Args) { pushAll(m, step, args.Of(1, lua.TableKind), start) }
}

func next(m *lua.Machine, args lua.Args) {
	if after := args.Get(2); after.Kind() == lua.StringKind {
		m.Read(len(after.Text()))
	}
	key, value, skipped := args.Table(1).Next(args.Get(2))
	if skipped < 0 {
		m.Raise(lua.String("invalid key to 'next'"))
	}
	m.Work(skipped / 8)
	m.Push(key)
	if !key.IsNil() {
		m.Push(value)
	}
}

func nextIndex(m *lua.Machine, args lua.Args) {
	i := args.Int(2) + 1
	if value := args.Table(1).At(i); !value.IsNil() {
		m.Push(lua.Int(i))
		m.Push(value)
	}
}
