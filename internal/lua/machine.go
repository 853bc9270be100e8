package lua

import (
	"fmt"
	"strconv"
)

const (
	// maxDepth bounds the Go stack. Each call counts for as deep as its function's syntax nests, so
	// a typical function can call itself about as often as in C's Lua, which is 20,000 times.
	maxDepth = 150_000
	// nativeDepth is what a call of a Native counts for.
	nativeDepth = 50
	// MaxResults is the most values that a library function may return.
	MaxResults = 7999
)

// Machine runs scripts, one at a time. Make one with New.
type Machine struct {
	// Globals is the environment of each function that Load makes.
	Globals *Table
	// StringMeta is the metatable of all strings.
	StringMeta *Table

	activity
	meter
	raised  *Error    // on its way to a Protect
	running *Thread   // nil outside a coroutine
	threads []*Thread // that have begun in this run, and have not ended
}

// activity is the calls under way, in the main script or in one coroutine.
type activity struct {
	stack  []Value  // the locals of each call, then the values that are on their way
	frames []*frame // those past calls are kept for their memory
	calls  int
	depth  int
}

// frame is one call of a function.
type frame struct {
	m       *Machine
	fn      *Function
	base    int     // of its locals in the stack
	varargs []Value // they lie in the stack, below base
	line    int
	results int   // where in the stack its results begin, or the arguments of its tail call
	callee  Value // of that tail call
}

// Function is a function of Lua's or of Go's.
type Function struct {
	// Env is where a function of Lua's finds its globals. It is nil for a Native.
	Env *Table

	proto    *Proto
	upvalues []*Value
	native   Native
	name     string // of a Native, for messages
	holds    []Value
	mark     uint32
}

// Native is a function written in Go. It returns its results with Machine.Push.
type Native func(m *Machine, args Args)

// NewFunction returns a Native as a Value. holds is what it keeps alive, so that this is counted.
func NewFunction(name string, native Native, holds ...Value) Value {
	return (&Function{native: native, name: name, holds: holds}).Value()
}

// Register puts functions in a table, and returns that.
func Register(t *Table, functions map[string]Native) *Table {
	for name, native := range functions {
		t.SetField(name, NewFunction(name, native))
	}
	return t
}

// New returns a Machine with no library.
func New() *Machine { return &Machine{Globals: new(Table), StringMeta: new(Table)} }

// Load makes a function of a compiled script.
func (m *Machine) Load(p *Proto) Value { return (&Function{proto: p, Env: m.Globals}).Value() }

// Error is what a script has raised. Any other panic passes through a script, which cannot catch it.
type Error struct {
	Value  Value
	Source string // of the innermost function of Lua's, or empty if there is none
	Line   int
}

// Raise is Lua's error, at level 0.
func (m *Machine) Raise(v Value) {
	err := &Error{Value: v}
	for i := m.calls - 1; i >= 0 && err.Source == ""; i-- {
		if f := m.frames[i]; f.fn.proto != nil {
			err.Source, err.Line = f.fn.proto.source, f.line
		}
	}
	m.raised = err
	panic(err)
}

// Where returns the start of a message about the function that is so many calls up. It is empty for a Native.
func (m *Machine) Where(level int) string {
	if level < 0 || level >= m.calls || m.frames[m.calls-1-level].fn.proto == nil {
		return ""
	}
	f := m.frames[m.calls-1-level]
	return f.fn.proto.source + ":" + strconv.Itoa(f.line) + ": "
}

// Caller returns the function that is so many calls up, or nil.
func (m *Machine) Caller(level int) *Function {
	if level < 0 || level >= m.calls {
		return nil
	}
	return m.frames[m.calls-1-level].fn
}

// Failf raises the error of a Native, which names the line that called it.
func (m *Machine) Failf(format string, args ...any) {
	m.Raise(m.Own(m.Where(1) + fmt.Sprintf(format, args...)))
}

// fault raises the error of an operation.
func (m *Machine) fault(format string, args ...any) {
	m.Raise(m.Own(m.Where(0) + fmt.Sprintf(format, args...)))
}

// Push adds a result of the running Native.
func (m *Machine) Push(v Value) { m.stack = append(m.stack, v) }

// Top is how many values the stack holds.
func (m *Machine) Top() int { return len(m.stack) }

// Since returns the values that have been pushed since Top was top. They last until the stack next changes.
func (m *Machine) Since(top int) []Value { return m.stack[top:] }

// Drop takes back the values that have been pushed since Top was top.
func (m *Machine) Drop(top int) { m.stack = m.stack[:top] }

// Call calls a function, and pushes its results.
func (m *Machine) Call(fn Value, args ...Value) {
	at := len(m.stack)
	m.stack = append(m.stack, args...)
	m.call(fn, at, "")
}

// Call1 calls a function, and returns its first result.
func (m *Machine) Call1(fn Value, args ...Value) Value {
	at := len(m.stack)
	m.Call(fn, args...)
	return m.first(at)
}

// first pops the values from a place on, and returns the first or nil.
func (m *Machine) first(at int) (v Value) {
	if len(m.stack) > at {
		v = m.stack[at]
	}
	m.stack = m.stack[:at]
	return v
}

// Protect runs work, and returns what it raises. The stack is then as it was.
func (m *Machine) Protect(work func()) (err *Error) {
	top, calls, depth := len(m.stack), m.calls, m.depth
	defer func() {
		if m.raised == nil { // to recover another panic and raise it again, at each level, would take quadratic time
			return
		}
		_ = recover()
		err, m.raised = m.raised, nil
		m.stack, m.calls, m.depth = m.stack[:top], calls, depth
	}()
	work()
	return nil
}

// call replaces the arguments, which are the stack from a place on, with the results. named describes fn in an error.
func (m *Machine) call(fn Value, at int, named string) {
	if m.calls == len(m.frames) {
		m.frames = append(m.frames, &frame{m: m})
	}
	f, depth := m.frames[m.calls], m.depth
	for again := true; again; fn, named = f.callee, "" {
		f.fn = m.callable(fn, at, named)
		m.depth = depth + nativeDepth
		if f.fn.proto != nil {
			m.depth = depth + f.fn.proto.nesting
		}
		if m.depth > maxDepth {
			m.fault("stack overflow")
		}
		m.calls++
		again = f.run(at) == tailCalls
		m.calls--
		m.stack = m.stack[:at+copy(m.stack[at:], m.stack[f.results:])]
	}
	m.depth = depth
}

// callable returns the function to run. If that is a __call metamethod, fn becomes its first argument.
func (m *Machine) callable(fn Value, at int, named string) *Function {
	if fn.kind == FunctionKind {
		return fn.Function()
	}
	handler := m.Metamethod(fn, "__call").Function()
	if handler == nil {
		m.wrongType("call", fn, named)
	}
	m.stack = append(m.stack, Nil)
	copy(m.stack[at+1:], m.stack[at:])
	m.stack[at] = fn
	return handler
}

// run leaves the results at f.results.
func (f *frame) run(at int) control {
	m, p := f.m, f.fn.proto
	if p == nil {
		m.Work(1)
		f.results = len(m.stack)
		f.fn.native(m, Args{m, m.stack[at:len(m.stack):len(m.stack)]})
		return returns
	}
	f.base, f.varargs, f.line = at, nil, p.line
	fixed := min(len(m.stack)-at, len(p.params))
	if p.variadic {
		f.base = len(m.stack)
		m.stack = append(m.stack, m.stack[at:at+fixed]...)
		f.varargs = m.stack[at+fixed : f.base : f.base]
	}
	m.stack = append(m.stack[:f.base+fixed], make([]Value, p.slots-fixed)...)
	m.Grow(valueBytes * (p.slots + len(f.varargs)))
	for _, param := range p.params {
		if param.shared {
			param.declare(f, m.stack[f.base+param.slot])
		}
	}
	if flow := p.body(f); flow != goesOn {
		return flow
	}
	f.results = len(m.stack)
	return returns
}
