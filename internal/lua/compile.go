package lua

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

const (
	// maxNesting bounds the recursion of the compiler, and of what it makes.
	maxNesting = 1000
	// maxLocals and maxUpvalues are those of C's Lua, for one function.
	maxLocals   = 200
	maxUpvalues = 60

	// MaxSource is the longest script.
	MaxSource = 1 << 20
	// BytesPerSourceByte is the most memory that compiling takes, for the length of a script.
	BytesPerSourceByte = 64
)

// Proto is a compiled function. It never changes, so Machines can share it.
type Proto struct {
	source   string
	line     int
	params   []*local
	variadic bool
	slots    int
	nesting  int
	captures []capture
	body     statement
}

// capture is where a new closure finds one of its upvalues: among the locals of the call that makes it, or its upvalues.
type capture struct {
	variable *local
	upvalue  int // negative for a local
}

// local is one declaration of a local variable.
type local struct {
	owner  *compiler
	slot   int
	shared bool // a closure uses it, so its slot holds a cell
}

// declare gives the variable its first value. Each pass through a loop makes a new one.
func (v *local) declare(f *frame, value Value) {
	if v.shared {
		f.m.Grow(valueBytes)
		value = inCell(new(value))
	}
	f.m.stack[f.base+v.slot] = value
}

// SyntaxError says why a script cannot be compiled.
type SyntaxError string

func (e SyntaxError) Error() string { return string(e) }

// Compile fails with a SyntaxError. source names the script in messages.
func Compile(source, text string) (p *Proto, err error) {
	if len(text) > MaxSource {
		return nil, SyntaxError(fmt.Sprintf("%s is longer than %d MiB; pass data as arguments", source, MaxSource>>20))
	}
	chunk, err := parse.Parse(strings.NewReader(text), source)
	if bad, ok := errors.AsType[*parse.Error](err); ok {
		line, near := bad.Pos.Line, bad.Token
		if line == parse.EOF {
			line, near = 1+strings.Count(text, "\n"), "<eof>"
		}
		return nil, SyntaxError(fmt.Sprintf("%s:%d: %s near '%.80s'", source, line, bad.Message, near))
	} else if err != nil {
		return nil, SyntaxError(fmt.Sprintf("%s: %v", source, err))
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case SyntaxError:
			err = cause
		default:
			panic(cause)
		}
	}()
	top := compiler{proto: &Proto{source: source}, named: map[string][]*local{}}
	return top.function(&ast.FunctionExpr{ParList: &ast.ParList{HasVargs: true}, Stmts: chunk}, false), nil
}

// compiler compiles one function.
type compiler struct {
	outer   *compiler
	proto   *Proto
	visible []*local            // in the order of their slots
	named   map[string][]*local // of the whole script, innermost last. Some may have left their scope
	loops   int                 // around the statement at hand
	nesting int                 // of the node at hand, from the top of the script
	began   int                 // that of the function itself
	calls   int                 // so far; see holding
}

func (c *compiler) fail(line int, message string) {
	panic(SyntaxError(fmt.Sprintf("%s:%d: %s", c.proto.source, line, message)))
}

// nest goes one level down into the syntax, and returns the way back up.
func (c *compiler) nest(line int) (leave func()) {
	c.nesting++
	if c.nesting > maxNesting {
		c.fail(line, "chunk has too many syntax levels")
	}
	c.proto.nesting = max(c.proto.nesting, c.nesting-c.began)
	return func() { c.nesting-- }
}

func (c *compiler) function(e *ast.FunctionExpr, method bool) *Proto {
	p := &Proto{source: c.proto.source, line: e.Line(), variadic: e.ParList.HasVargs, nesting: 1}
	inner := compiler{outer: c, named: c.named, proto: p, nesting: c.nesting, began: c.nesting}
	names := e.ParList.Names
	if method {
		names = append([]string{"self"}, names...)
	}
	p.params = inner.declareAll(names, e.Line())
	p.body = inner.block(e.Stmts)
	inner.visible = nil
	return p
}

func (c *compiler) declareAll(names []string, line int) (declared []*local) {
	for _, name := range names {
		if len(c.visible) == maxLocals {
			c.fail(line, fmt.Sprintf("function has more than %d local variables", maxLocals))
		}
		v := &local{owner: c, slot: len(c.visible)}
		c.named[name] = append(c.named[name], v)
		c.visible, declared = append(c.visible, v), append(declared, v)
	}
	c.proto.slots = max(c.proto.slots, len(c.visible))
	return declared
}

// resolve finds a name. The variable is nil for a global, and upvalue is negative unless it belongs to an outer function.
func (c *compiler) resolve(name string, line int) capture {
	for all := c.named[name]; len(all) > 0; all = c.named[name] {
		v := all[len(all)-1]
		if visible := v.owner.visible; v.slot < len(visible) && visible[v.slot] == v {
			return c.reach(v, line)
		}
		c.named[name] = all[:len(all)-1]
	}
	return capture{nil, -1}
}

// reach makes a variable an upvalue of each function between its own and this one.
func (c *compiler) reach(v *local, line int) capture {
	if v.owner == c {
		return capture{v, -1}
	}
	v.shared = true
	i := slices.IndexFunc(c.proto.captures, func(known capture) bool { return known.variable == v })
	if i < 0 {
		i, c.proto.captures = len(c.proto.captures), append(c.proto.captures, c.outer.reach(v, line))
	}
	if i >= maxUpvalues {
		c.fail(line, fmt.Sprintf("function has more than %d upvalues", maxUpvalues))
	}
	return capture{v, i}
}

// describe names the variable that an expression reads, for error messages. It is empty if there is none.
func (c *compiler) describe(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.IdentExpr:
		switch found := c.resolve(e.Value, e.Line()); {
		case found.variable == nil:
			return "global '" + e.Value + "'"
		case found.upvalue >= 0:
			return "upvalue '" + e.Value + "'"
		}
		return "local '" + e.Value + "'"
	case *ast.AttrGetExpr:
		if key, constant := e.Key.(*ast.StringExpr); constant {
			return "field '" + key.Value + "'"
		}
		return "field '?'"
	}
	return ""
}

func (c *compiler) closure(e *ast.FunctionExpr, method bool) expression {
	p := c.function(e, method)
	return func(f *frame) Value {
		f.m.Grow(functionBytes + len(p.captures)*valueBytes)
		fn := &Function{proto: p, Env: f.fn.Env, upvalues: make([]*Value, len(p.captures))}
		for i, from := range p.captures {
			if from.upvalue < 0 {
				fn.upvalues[i] = f.m.stack[f.base+from.variable.slot].cell()
			} else {
				fn.upvalues[i] = f.fn.upvalues[from.upvalue]
			}
		}
		return fn.Value()
	}
}
