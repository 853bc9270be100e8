package lualib

import (
	"sort"

	"github.com/sluicedb/sluice/internal/lua"
)

func tableLibrary() *lua.Table {
	return library(map[string]lua.Native{
		"insert": insert, "remove": remove, "concat": concat, "sort": sortTable, "maxn": maxn, "foreach": foreach, "foreachi": foreachi,
		"getn": func(m *lua.Machine, args lua.Args) { m.Push(lua.Int(args.Table(1).Len())) },
	})
}

func insert(m *lua.Machine, args lua.Args) {
	t := args.Table(1)
	at := t.Len() + 1
	switch args.Len() {
	case 2:
	case 3:
		at = args.Int(2)
	default:
		m.Failf("wrong number of arguments to 'insert'")
	}
	for i := t.Len() + 1; i > at; i-- {
		m.Work(1)
		m.Set(t, lua.Int(i), t.At(i-1))
	}
	m.Set(t, lua.Int(at), args.Get(args.Len()))
}

func remove(m *lua.Machine, args lua.Args) {
	t := args.Table(1)
	last := t.Len()
	at := args.IntOr(2, last)
	if at < 1 || at > last {
		return
	}
	m.Push(t.At(at))
	m.Work(last - at)
	for ; at < last; at++ {
		m.Set(t, lua.Int(at), t.At(at+1))
	}
	m.Set(t, lua.Int(last), lua.Nil)
}

func concat(m *lua.Machine, args lua.Args) {
	t, separator, out := args.Table(1), args.TextOr(2, ""), buffer{m: m}
	for i, last := args.IntOr(3, 1), args.IntOr(4, t.Len()); i <= last; i++ {
		m.Work(1)
		text, ok := t.At(i).ToText()
		if !ok {
			m.Failf("invalid value (%s) at index %d in table for 'concat'", t.At(i).Kind(), i)
		}
		out.add(text)
		if i < last {
			out.add(separator)
		}
	}
	out.push()
}

// sorting is a table's array as package sort needs it.
type sorting struct {
	m     *lua.Machine
	t     *lua.Table
	size  int
	order lua.Value
}

func (s sorting) Len() int { return s.size }

func (s sorting) Less(i, j int) bool {
	s.m.Work(1)
	if s.order.IsNil() {
		return s.m.Less(s.t.At(i+1), s.t.At(j+1))
	}
	return s.m.Call1(s.order, s.t.At(i+1), s.t.At(j+1)).True()
}

func (s sorting) Swap(i, j int) {
	a, b := s.t.At(i+1), s.t.At(j+1)
	s.m.Set(s.t, lua.Int(i+1), b)
	s.m.Set(s.t, lua.Int(j+1), a)
}

func sortTable(m *lua.Machine, args lua.Args) {
	s := sorting{m: m, t: args.Table(1), size: args.Table(1).Len()}
	if !args.Get(2).IsNil() {
		s.order = args.Of(2, lua.FunctionKind)
	}
	sort.Sort(s)
}

func maxn(m *lua.Machine, args lua.Args) {
	var most float64
	for key := range args.Table(1).All {
		m.Work(1)
		if key.Kind() == lua.NumberKind {
			most = max(most, key.Float())
		}
	}
	m.Push(lua.Number(most))
}

func foreach(m *lua.Machine, args lua.Args) {
	visit := args.Of(2, lua.FunctionKind)
	for key, value := range args.Table(1).All {
		if result := m.Call1(visit, key, value); !result.IsNil() {
			m.Push(result)
			return
		}
	}
}

func foreachi(m *lua.Machine, args lua.Args) {
	t, visit := args.Table(1), args.Of(2, lua.FunctionKind)
	for i := range t.Len() {
		if result := m.Call1(visit, lua.Int(i+1), t.At(i+1)); !result.IsNil() {
			m.Push(result)
			return
		}
	}
}
