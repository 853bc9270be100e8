package lualib

import (
	"math"
	"strings"

	"github.com/sluicedb/sluice/internal/lua"
)

// search returns the first match from a place on. Its end is noMatch if there is none.
func (x *matcher) search(from int, pattern string, anchored bool) span {
	for ; from <= len(x.text); from++ {
		if to := x.matchAt(from, pattern); to != noMatch || anchored {
			return span{from, to}
		}
	}
	return span{from, noMatch}
}

// capture returns the i-th, counted from 0. In a pattern that has none, the first is the whole match.
func (x *matcher) capture(i int, whole span) lua.Value {
	switch {
	case i == 0 && len(x.captures) == 0:
		return x.m.Part(x.text[whole.from:whole.to])
	case i < len(x.captures) && x.captures[i].to == position:
		return lua.Int(x.captures[i].from + 1)
	case i < len(x.captures) && x.captures[i].to == unfinished:
		x.m.Failf("unfinished capture")
	}
	return x.m.Part(x.finished(i))
}

func (x *matcher) pushCaptures(least int, whole span) {
	for i := range max(len(x.captures), least) {
		x.m.Push(x.capture(i, whole))
	}
}

// beginSearch reads the arguments that find and match share.
func beginSearch(m *lua.Machine, args lua.Args) (x *matcher, pattern string, from int) {
	x = &matcher{m: m, text: args.Text(1)}
	return x, args.Text(2), min(max(fromStart(args.IntOr(3, 1), len(x.text))-1, 0), len(x.text))
}

func find(m *lua.Machine, args lua.Args) {
	x, pattern, from := beginSearch(m, args)
	m.Read(len(pattern))
	found := span{to: noMatch}
	if !args.Get(4).True() && strings.ContainsAny(pattern, "^$*+?.([%-") {
		pattern, anchored := strings.CutPrefix(pattern, "^")
		found = x.search(from, pattern, anchored)
	} else if i := strings.Index(x.text[from:], pattern); i >= 0 {
		m.Read(i)
		found = span{from + i, from + i + len(pattern)}
	} else {
		m.Read(len(x.text) - from)
	}
	if found.to == noMatch {
		m.Push(lua.Nil)
		return
	}
	pushAll(m, lua.Int(found.from+1), lua.Int(found.to))
	x.pushCaptures(0, found)
}

func match(m *lua.Machine, args lua.Args) {
	x, pattern, from := beginSearch(m, args)
	pattern, anchored := strings.CutPrefix(pattern, "^")
	if found := x.search(from, pattern, anchored); found.to == noMatch {
		m.Push(lua.Nil)
	} else {
		x.pushCaptures(1, found)
	}
}

func gmatch(m *lua.Machine, args lua.Args) {
	const iteratorBytes = 256
	m.Grow(iteratorBytes)
	x, pattern, from := &matcher{m: m, text: args.Text(1)}, args.Text(2), 0
	m.Push(lua.NewFunction("gmatch", func(*lua.Machine, lua.Args) {
		found := x.search(from, pattern, false)
		from = max(found.to, found.from+1)
		if found.to != noMatch {
			x.pushCaptures(1, found)
		}
	}, args.Get(1), args.Get(2)))
}

func gsub(m *lua.Machine, args lua.Args) {
	x, with, out := &matcher{m: m, text: args.Text(1)}, args.Get(3), buffer{m: m}
	pattern, anchored := strings.CutPrefix(args.Text(2), "^")
	args.Check(with.Kind() >= lua.NumberKind && with.Kind() <= lua.FunctionKind, 3, "string/function/table expected")
	most := args.IntOr(4, math.MaxInt)
	if anchored {
		most = min(most, 1)
	}
	copied, replaced := 0, 0
	for from := 0; replaced < most; replaced++ {
		found := x.search(from, pattern, anchored)
		if found.to == noMatch {
			break
		}
		out.add(x.text[copied:found.from])
		x.replace(&out, found, with)
		copied, from = found.to, max(found.to, found.from+1)
	}
	out.add(x.text[copied:])
	out.push()
	m.Push(lua.Int(replaced))
}

func (x *matcher) replace(out *buffer, found span, with lua.Value) {
	m := x.m
	var result lua.Value
	switch with.Kind() {
	case lua.TableKind:
		result = m.Index(with, x.capture(0, found))
	case lua.FunctionKind:
		top := m.Top()
		x.pushCaptures(1, found)
		result = m.Call1(with, m.Since(top)...)
		m.Drop(top)
	default:
		x.expand(out, found, with.String())
		return
	}
	text, ok := result.ToText()
	if !result.True() {
		text = x.text[found.from:found.to]
	} else if !ok {
		m.Failf("invalid replacement value (a %s)", result.Kind())
	}
	out.add(text)
}

func (x *matcher) expand(out *buffer, found span, template string) {
	for template != "" {
		x.m.Work(1)
		plain, rest, _ := strings.Cut(template, "%")
		out.add(plain)
		switch {
		case rest == "":
			return
		case rest[0] == '0':
			out.add(x.text[found.from:found.to])
		case isDigit(rest[0]):
			out.add(x.capture(int(rest[0]-'1'), found).String())
		default:
			out.add(rest[:1])
		}
		template = rest[1:]
	}
}
