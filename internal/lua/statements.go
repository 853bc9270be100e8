package lua

import "github.com/yuin/gopher-lua/ast"

// control is how a statement ends.
type control uint8

const (
	goesOn control = iota
	breaks
	returns   // see frame.results
	tailCalls // see frame.callee
)

type statement func(*frame) control

func (c *compiler) block(all []ast.Stmt) statement {
	defer c.scope()()
	return c.sequence(all)
}

// scope begins one, and returns what ends it.
func (c *compiler) scope() (leave func()) {
	visible := len(c.visible)
	return func() { c.visible = c.visible[:visible] }
}

func (c *compiler) sequence(all []ast.Stmt) statement {
	compiled := make([]statement, len(all))
	for i, s := range all {
		compiled[i] = c.statement(s)
	}
	return func(f *frame) control {
		f.m.Work(1 + len(compiled))
		for _, s := range compiled {
			if flow := s(f); flow != goesOn {
				return flow
			}
		}
		return goesOn
	}
}

func (c *compiler) statement(s ast.Stmt) statement {
	defer c.nest(s.Line())()
	switch s := s.(type) {
	case *ast.LocalAssignStmt:
		return c.declaration(s)
	case *ast.AssignStmt:
		return c.assignment(s.Lhs, c.list(s.Rhs))
	case *ast.FuncDefStmt:
		return c.definition(s)
	case *ast.FuncCallStmt:
		return c.callStatement(s)
	case *ast.DoBlockStmt:
		return c.block(s.Stmts)
	case *ast.IfStmt:
		return c.choice(s)
	case *ast.WhileStmt:
		return c.whileLoop(s)
	case *ast.RepeatStmt:
		return c.repeatLoop(s)
	case *ast.NumberForStmt:
		return c.countingLoop(s)
	case *ast.GenericForStmt:
		return c.iteratingLoop(s)
	case *ast.ReturnStmt:
		return c.returning(s)
	case *ast.BreakStmt:
		if c.loops == 0 {
			c.fail(s.Line(), "no loop to break")
		}
		return func(*frame) control { return breaks }
	}
	c.fail(s.Line(), "Lua 5.1 has no goto")
	return nil
}

// nth returns one of the values from a place on, or nil if there are too few.
func (m *Machine) nth(at, n int) Value {
	if at+n < len(m.stack) {
		return m.stack[at+n]
	}
	return Nil
}

func (c *compiler) declaration(s *ast.LocalAssignStmt) statement {
	if fn, recursive := localFunction(s); recursive {
		v, closure := c.declareAll(s.Names, s.Line())[0], c.closure(fn, false)
		store := storeLocal(v)
		return func(f *frame) control {
			v.declare(f, Nil)
			store(f, closure(f))
			return goesOn
		}
	}
	if len(s.Names) == 1 && len(s.Exprs) == 1 {
		value := c.expression(s.Exprs[0])
		v := c.declareAll(s.Names, s.Line())[0]
		return func(f *frame) control {
			v.declare(f, value(f))
			return goesOn
		}
	}
	values := c.list(s.Exprs)
	declared := c.declareAll(s.Names, s.Line())
	return func(f *frame) control {
		at := len(f.m.stack)
		values(f)
		declareFrom(f, declared, at)
		return goesOn
	}
}

// localFunction tells `local function f`, which can see itself, from `local f = function`. The
// parser makes the same node of both, but gives only the first a last line.
func localFunction(s *ast.LocalAssignStmt) (*ast.FunctionExpr, bool) {
	if len(s.Exprs) != 1 || s.LastLine() == 0 {
		return nil, false
	}
	fn, ok := s.Exprs[0].(*ast.FunctionExpr)
	return fn, ok
}

// declareFrom pops the values from a place on into new variables.
func declareFrom(f *frame, declared []*local, at int) {
	for i, v := range declared {
		v.declare(f, f.m.nth(at, i))
	}
	f.m.Drop(at)
}

func storeLocal(v *local) func(*frame, Value) {
	return func(f *frame, value Value) {
		if v.shared {
			*f.m.stack[f.base+v.slot].cell() = value
		} else {
			f.m.stack[f.base+v.slot] = value
		}
	}
}

// target is one place on the left of an assignment. A field's table and key are found before the values, and wait on the stack.
type target struct {
	store       func(*frame, Value) // nil for a field
	object, key expression
	named       string
	line        int
}

func (c *compiler) target(e ast.Expr) target {
	t := target{line: e.Line()}
	switch e := e.(type) {
	case *ast.AttrGetExpr:
		t.object, t.key, t.named = c.expression(e.Object), c.expression(e.Key), c.describe(e.Object)
	case *ast.IdentExpr:
		switch found := c.resolve(e.Value, e.Line()); {
		case found.variable == nil:
			t.object, t.key = func(f *frame) Value { return f.fn.Env.Value() }, constant(String(e.Value))
		case found.upvalue >= 0:
			t.store = func(f *frame, value Value) { *f.fn.upvalues[found.upvalue] = value }
		default:
			t.store = storeLocal(found.variable)
		}
	}
	return t
}

func (c *compiler) assignment(places []ast.Expr, values pusher) statement {
	targets := make([]target, len(places))
	for i, e := range places {
		targets[i] = c.target(e)
	}
	return func(f *frame) control {
		m, start := f.m, len(f.m.stack)
		for i := range targets {
			if t := &targets[i]; t.store == nil {
				m.Push(t.object(f))
				m.Push(t.key(f))
			}
		}
		at := len(m.stack)
		values(f)
		for i, pair := len(targets)-1, at; i >= 0; i-- {
			if t := &targets[i]; t.store != nil {
				t.store(f, m.nth(at, i))
			} else {
				f.line, pair = t.line, pair-2
				m.assign(m.stack[pair], m.stack[pair+1], m.nth(at, i), t.named)
			}
		}
		m.Drop(start)
		return goesOn
	}
}

func (c *compiler) definition(s *ast.FuncDefStmt) statement {
	place := s.Name.Func
	if place == nil {
		place = &ast.AttrGetExpr{Object: s.Name.Receiver, Key: &ast.StringExpr{Value: s.Name.Method}}
		place.SetLine(s.Line())
	}
	closure := c.closure(s.Func, s.Name.Func == nil)
	return c.assignment([]ast.Expr{place}, func(f *frame) { f.m.Push(closure(f)) })
}

func (c *compiler) callStatement(s *ast.FuncCallStmt) statement {
	call := c.expression(s.Expr)
	return func(f *frame) control {
		call(f)
		return goesOn
	}
}

func (c *compiler) choice(s *ast.IfStmt) statement {
	condition, then, otherwise := c.expression(s.Condition), c.block(s.Then), c.block(s.Else)
	return func(f *frame) control {
		if condition(f).True() {
			return then(f)
		}
		return otherwise(f)
	}
}

func (c *compiler) returning(s *ast.ReturnStmt) statement {
	if len(s.Exprs) == 1 {
		if call, ok := s.Exprs[0].(*ast.FuncCallExpr); ok && !call.AdjustRet {
			return c.tailCall(call)
		}
	}
	values := c.list(s.Exprs)
	return func(f *frame) control {
		at := len(f.m.stack)
		values(f)
		f.results = at
		return returns
	}
}

// tailCall calls anything but a function of Lua's in the usual way, so that an error names this line.
func (c *compiler) tailCall(e *ast.FuncCallExpr) statement {
	prepare, named := c.callee(e)
	return func(f *frame) control {
		at := len(f.m.stack)
		f.callee = prepare(f)
		f.results = at
		if fn := f.callee.Function(); fn != nil && fn.proto != nil {
			return tailCalls
		}
		f.m.call(f.callee, at, named)
		return returns
	}
}
