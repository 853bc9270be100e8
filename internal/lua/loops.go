package lua

import "github.com/yuin/gopher-lua/ast"

// loopBody compiles the statements of a loop, in the scope that the caller has begun.
func (c *compiler) loopBody(all []ast.Stmt) statement {
	c.loops++
	defer func() { c.loops-- }()
	return c.sequence(all)
}

// leaving is how a loop ends whose body has not gone on.
func leaving(flow control) control {
	if flow == breaks {
		return goesOn
	}
	return flow
}

func (c *compiler) whileLoop(s *ast.WhileStmt) statement {
	defer c.scope()()
	condition := c.expression(s.Condition)
	body := c.loopBody(s.Stmts)
	return func(f *frame) control {
		for condition(f).True() {
			if flow := body(f); flow != goesOn {
				return leaving(flow)
			}
		}
		return goesOn
	}
}

func (c *compiler) repeatLoop(s *ast.RepeatStmt) statement {
	defer c.scope()()
	body := c.loopBody(s.Stmts)
	done := c.expression(s.Condition) // it sees the body's variables
	return func(f *frame) control {
		for {
			if flow := body(f); flow != goesOn || done(f).True() {
				return leaving(flow)
			}
		}
	}
}

// bound compiles one of the numbers that head a loop.
func (c *compiler) bound(e ast.Expr, role string, line int) func(*frame) float64 {
	value := constant(Int(1))
	if e != nil {
		value = c.expression(e)
	}
	return func(f *frame) float64 {
		n, ok := value(f).ToNumber()
		if !ok {
			f.line = line
			f.m.fault("'for' %s must be a number", role)
		}
		return n
	}
}

func (c *compiler) countingLoop(s *ast.NumberForStmt) statement {
	defer c.scope()()
	first, last, stride := c.bound(s.Init, "initial value", s.Line()), c.bound(s.Limit, "limit", s.Line()), c.bound(s.Step, "step", s.Line())
	counter := c.declareAll([]string{s.Name}, s.Line())[0]
	body := c.loopBody(s.Stmts)
	return func(f *frame) control {
		for n, limit, step := first(f), last(f), stride(f); step > 0 && n <= limit || step <= 0 && n >= limit; n += step {
			counter.declare(f, Number(n))
			if flow := body(f); flow != goesOn {
				return leaving(flow)
			}
		}
		return goesOn
	}
}

func (c *compiler) iteratingLoop(s *ast.GenericForStmt) statement {
	defer c.scope()()
	head, line := c.list(s.Exprs), s.Line()
	declared := c.declareAll(s.Names, line)
	body := c.loopBody(s.Stmts)
	return func(f *frame) control {
		m, start := f.m, len(f.m.stack)
		head(f) // its values stay on the stack, where a census finds them
		next, state, key, at := m.nth(start, 0), m.nth(start, 1), m.nth(start, 2), len(m.stack)
		for {
			f.line = line
			m.Call(next, state, key)
			key = m.nth(at, 0)
			if key.IsNil() {
				break
			}
			declareFrom(f, declared, at)
			if flow := body(f); flow == breaks {
				break
			} else if flow != goesOn {
				return flow
			}
		}
		m.Drop(start)
		return goesOn
	}
}
