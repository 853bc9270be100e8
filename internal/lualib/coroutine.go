package lualib

import "github.com/sluicedb/sluice/internal/lua"

// switching is the steps that a change of goroutine counts for.
const switching = 16

func coroutineLibrary() *lua.Table {
	return library(map[string]lua.Native{
		"create": func(m *lua.Machine, args lua.Args) { m.Push(newThread(m, args).Value()) },
		"status": func(m *lua.Machine, args lua.Args) { m.Push(lua.String(threadOf(args).Status())) },
		"yield":  func(m *lua.Machine, args lua.Args) { pushAll(m, m.Yield(args.From(1))...) },
		"resume": resume, "wrap": wrap, "running": running,
	})
}

func newThread(m *lua.Machine, args lua.Args) *lua.Thread {
	body := args.Get(1).Function()
	args.Check(body != nil && body.Env != nil, 1, "Lua function expected")
	return m.NewThread(body.Value())
}

func threadOf(args lua.Args) *lua.Thread {
	args.Check(args.Get(1).Thread() != nil, 1, "coroutine expected")
	return args.Get(1).Thread()
}

func resume(m *lua.Machine, args lua.Args) {
	m.Work(switching)
	results, err := m.Resume(threadOf(args), args.From(2))
	m.Push(lua.Bool(err == nil))
	if err != nil {
		m.Push(err.Value)
	} else {
		pushAll(m, results...)
	}
}

func wrap(m *lua.Machine, args lua.Args) {
	t := newThread(m, args)
	m.Push(lua.NewFunction("wrap", func(m *lua.Machine, args lua.Args) {
		m.Work(switching)
		results, err := m.Resume(t, args.From(1))
		if err != nil && err.Value.Kind() == lua.StringKind {
			m.Failf("%s", err.Value.Text())
		} else if err != nil {
			m.Raise(err.Value)
		}
		pushAll(m, results...)
	}, t.Value()))
}

func running(m *lua.Machine, _ lua.Args) {
	if t := m.Running(); t != nil {
		m.Push(t.Value())
	} else {
		m.Push(lua.Nil)
	}
}
