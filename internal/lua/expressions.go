package lua

import "github.com/yuin/gopher-lua/ast"

// An expression gives one value, and leaves the stack as it was. A pusher adds any number to the stack.
type (
	expression func(*frame) Value
	pusher     func(*frame)
)

func constant(v Value) expression { return func(*frame) Value { return v } }

func (c *compiler) expression(e ast.Expr) expression {
	defer c.nest(e.Line())()
	switch e := e.(type) {
	case *ast.TrueExpr:
		return constant(Bool(true))
	case *ast.FalseExpr:
		return constant(Bool(false))
	case *ast.StringExpr:
		return constant(String(e.Value))
	case *ast.NumberExpr:
		f, ok := ParseNumber(e.Value)
		if !ok {
			c.fail(e.Line(), "malformed number near '"+e.Value+"'")
		}
		return constant(Number(f))
	case *ast.IdentExpr:
		return c.variable(e)
	case *ast.AttrGetExpr:
		return c.field(e)
	case *ast.TableExpr:
		return c.table(e)
	case *ast.FunctionExpr:
		return c.closure(e, false)
	case *ast.FuncCallExpr:
		return firstOf(c.call(e))
	case *ast.Comma3Expr:
		return firstOf(c.varargs(e))
	case *ast.LogicalOpExpr:
		return c.logical(e)
	case *ast.RelationalOpExpr:
		return c.comparison(e)
	case *ast.StringConcatOpExpr:
		return c.concatenation(e)
	case *ast.ArithmeticOpExpr:
		return c.arithmetic(arithmetics[e.Operator], e.Lhs, e.Rhs)
	case *ast.UnaryMinusOpExpr:
		return c.arithmetic(negation, e.Expr, &ast.NumberExpr{Value: "0"})
	case *ast.UnaryNotOpExpr:
		operand := c.expression(e.Expr)
		return func(f *frame) Value { return Bool(!operand(f).True()) }
	case *ast.UnaryLenOpExpr:
		return c.length(e)
	}
	return constant(Nil)
}

func firstOf(push pusher) expression {
	return func(f *frame) Value {
		at := len(f.m.stack)
		push(f)
		return f.m.first(at)
	}
}

// open returns nil unless e can give any number of values.
func (c *compiler) open(e ast.Expr) pusher {
	defer c.nest(e.Line())()
	if call, ok := e.(*ast.FuncCallExpr); ok && !call.AdjustRet {
		return c.call(call)
	}
	if dots, ok := e.(*ast.Comma3Expr); ok && !dots.AdjustRet {
		return c.varargs(dots)
	}
	return nil
}

// list pushes one value for each expression, but all those of the last.
func (c *compiler) list(all []ast.Expr) pusher {
	var singles []expression
	var rest pusher
	for i, e := range all {
		if i == len(all)-1 {
			rest = c.open(e)
		}
		if rest == nil {
			singles = append(singles, c.expression(e))
		}
	}
	return func(f *frame) {
		for _, single := range singles {
			f.m.Push(single(f))
		}
		f.m.fuel -= len(singles)
		if rest != nil {
			rest(f)
		}
	}
}

func (c *compiler) varargs(e *ast.Comma3Expr) pusher {
	if !c.proto.variadic {
		c.fail(e.Line(), "cannot use '...' outside a vararg function near '...'")
	}
	return func(f *frame) {
		f.m.Grow(len(f.varargs) * valueBytes)
		f.m.Read(len(f.varargs) * valueBytes)
		f.m.stack = append(f.m.stack, f.varargs...)
	}
}

// holding compiles the second operand of something. If that calls a function, the first stays on
// the stack meanwhile, where a census finds it.
func (c *compiler) holding(e ast.Expr) func(f *frame, first Value) Value {
	before := c.calls
	second := c.expression(e)
	if c.calls == before {
		return func(f *frame, _ Value) Value { return second(f) }
	}
	return func(f *frame, first Value) Value {
		f.m.Push(first)
		v := second(f)
		f.m.Drop(len(f.m.stack) - 1)
		return v
	}
}

func (c *compiler) variable(e *ast.IdentExpr) expression {
	found, name, line := c.resolve(e.Value, e.Line()), e.Value, e.Line()
	switch v, upvalue := found.variable, found.upvalue; {
	case v == nil:
		return func(f *frame) Value {
			if global := f.fn.Env.Field(name); !global.IsNil() {
				return global
			}
			f.line = line
			return f.m.Index(f.fn.Env.Value(), String(name))
		}
	case upvalue >= 0:
		return func(f *frame) Value { return *f.fn.upvalues[upvalue] }
	default:
		return func(f *frame) Value {
			if v.shared {
				return *f.m.stack[f.base+v.slot].cell()
			}
			return f.m.stack[f.base+v.slot]
		}
	}
}

func (c *compiler) field(e *ast.AttrGetExpr) expression {
	object, key, named, line := c.expression(e.Object), c.holding(e.Key), c.describe(e.Object), e.Line()
	return func(f *frame) Value {
		o := object(f)
		k := key(f, o)
		f.line = line
		return f.m.index(o, k, named)
	}
}

// callee compiles all of a call but the call itself: it pushes the arguments, and returns the function.
func (c *compiler) callee(e *ast.FuncCallExpr) (prepare expression, named string) {
	c.calls++
	line := e.Line()
	if e.Func != nil {
		fn, args := c.expression(e.Func), c.list(e.Args)
		return func(f *frame) Value {
			v := fn(f)
			args(f)
			f.line = line
			return v
		}, c.describe(e.Func)
	}
	receiver, args, method, owner := c.expression(e.Receiver), c.list(e.Args), String(e.Method), c.describe(e.Receiver)
	return func(f *frame) Value {
		self := receiver(f)
		f.m.Push(self)
		f.line = line
		v := f.m.index(self, method, owner)
		args(f)
		f.line = line
		return v
	}, "method '" + e.Method + "'"
}

func (c *compiler) call(e *ast.FuncCallExpr) pusher {
	prepare, named := c.callee(e)
	return func(f *frame) {
		at := len(f.m.stack)
		f.m.call(prepare(f), at, named)
	}
}

func (c *compiler) table(e *ast.TableExpr) expression {
	var parts []func(*frame, *Table)
	keyed, line := 0, e.Line()
	for i, field := range e.Fields {
		parts = append(parts, c.tablePart(field, i == len(e.Fields)-1, line))
		if field.Key != nil {
			keyed++
		}
	}
	return func(f *frame) Value {
		m, at := f.m, len(f.m.stack)
		m.Work(len(parts))
		t := m.NewTable(0)
		t.fields = make([]field, 0, keyed)
		m.Push(t.Value())
		for _, part := range parts {
			part(f, t)
		}
		if listed := m.stack[at+1:]; len(listed) > 0 {
			m.Grow(len(listed) * valueBytes)
			t.setArray(listed)
		}
		return m.first(at)
	}
}

// tablePart compiles one part of a constructor, which sets a field or pushes values for the array.
func (c *compiler) tablePart(field *ast.Field, last bool, line int) func(*frame, *Table) {
	if field.Key != nil {
		key, value := c.expression(field.Key), c.holding(field.Value)
		return func(f *frame, t *Table) {
			k := key(f)
			v := value(f, k)
			f.line = line
			f.m.Set(t, k, v)
		}
	}
	if last {
		all := c.list([]ast.Expr{field.Value})
		return func(f *frame, _ *Table) { all(f) }
	}
	value := c.expression(field.Value)
	return func(f *frame, _ *Table) { f.m.Push(value(f)) }
}

func (c *compiler) logical(e *ast.LogicalOpExpr) expression {
	left, right, settles := c.expression(e.Lhs), c.expression(e.Rhs), e.Operator == "or"
	return func(f *frame) Value {
		if v := left(f); v.True() == settles {
			return v
		}
		return right(f)
	}
}

var comparisons = map[string]func(m *Machine, a, b Value) bool{
	"==": (*Machine).equal,
	"<":  (*Machine).Less,
	"<=": (*Machine).lessOrEqual,
	"~=": func(m *Machine, a, b Value) bool { return !m.equal(a, b) },
	">":  func(m *Machine, a, b Value) bool { return m.Less(b, a) },
	">=": func(m *Machine, a, b Value) bool { return m.lessOrEqual(b, a) },
}

func (c *compiler) comparison(e *ast.RelationalOpExpr) expression {
	left, right, holds, line := c.expression(e.Lhs), c.holding(e.Rhs), comparisons[e.Operator], e.Line()
	return func(f *frame) Value {
		a := left(f)
		b := right(f, a)
		f.line = line
		return Bool(holds(f.m, a, b))
	}
}

func (c *compiler) arithmetic(op arithmetic, lhs, rhs ast.Expr) expression {
	left, right, line := c.expression(lhs), c.holding(rhs), lhs.Line()
	leftNamed, rightNamed := c.describe(lhs), c.describe(rhs)
	return func(f *frame) Value {
		a := left(f)
		b := right(f, a)
		if a.kind == NumberKind && b.kind == NumberKind {
			return Number(op.apply(a.Float(), b.Float()))
		}
		f.line = line
		return f.m.coerced(op, a, b, leftNamed, rightNamed)
	}
}

func (c *compiler) concatenation(e *ast.StringConcatOpExpr) expression {
	var operands []expression
	var named []string
	var rest ast.Expr = e
	for pair, more := e, true; more; pair, more = rest.(*ast.StringConcatOpExpr) {
		operands, named, rest = append(operands, c.expression(pair.Lhs)), append(named, c.describe(pair.Lhs)), pair.Rhs
	}
	operands, named = append(operands, c.expression(rest)), append(named, c.describe(rest))
	line := e.Line()
	return func(f *frame) Value {
		at := len(f.m.stack)
		for _, operand := range operands {
			f.m.Push(operand(f))
		}
		f.line = line
		f.m.Work(len(operands))
		return f.m.concat(at, named)
	}
}

func (c *compiler) length(e *ast.UnaryLenOpExpr) expression {
	operand, named, line := c.expression(e.Expr), c.describe(e.Expr), e.Line()
	return func(f *frame) Value {
		v := operand(f)
		if v.kind == TableKind {
			return Int(v.Table().Len())
		}
		if v.kind != StringKind {
			f.line = line
			f.m.wrongType("get length of", v, named)
		}
		return Int(len(v.Text()))
	}
}
