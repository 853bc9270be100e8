package lua

import (
	"math"
	"strings"
)

// maxChain bounds a chain of __index or __newindex tables.
const maxChain = 100

// Metatable returns that of a table or a string, or nil.
func (m *Machine) Metatable(v Value) *Table {
	switch v.kind {
	case TableKind:
		return v.Table().Meta
	case StringKind:
		return m.StringMeta
	default:
		return nil
	}
}

// Metamethod returns a field of a value's metatable.
func (m *Machine) Metamethod(v Value, name string) Value {
	if meta := m.Metatable(v); meta != nil {
		return meta.Field(name)
	}
	return Nil
}

// wrongType raises the error of an operation on a value. named is the variable that it came from, if any.
func (m *Machine) wrongType(operation string, v Value, named string) {
	if named == "" {
		m.fault("attempt to %s a %s value", operation, v.kind)
	}
	m.fault("attempt to %s %s (a %s value)", operation, named, v.kind)
}

// weigh counts the work of hashing or comparing a value.
func (m *Machine) weigh(v Value) {
	if v.kind == StringKind && v.bits >= bytesPerStep {
		m.Read(int(v.bits))
	}
}

// Index is object[key], with metamethods.
func (m *Machine) Index(object, key Value) Value { return m.index(object, key, "") }

func (m *Machine) index(object, key Value, named string) Value {
	m.weigh(key)
	for range maxChain {
		if t := object.Table(); t != nil {
			if v := t.Get(key); !v.IsNil() || t.Meta == nil {
				return v
			}
		}
		switch handler := m.Metamethod(object, "__index"); {
		case handler.kind == FunctionKind:
			return m.Call1(handler, object, key)
		case !handler.IsNil():
			object, named = handler, ""
		case object.kind == TableKind:
			return Nil
		default:
			m.wrongType("index", object, named)
		}
	}
	m.fault("loop in gettable")
	return Nil
}

func (m *Machine) assign(object, key, value Value, named string) {
	for range maxChain {
		t, handler := object.Table(), m.Metamethod(object, "__newindex")
		switch {
		case t != nil && (t.Frozen || handler.IsNil() || !t.Get(key).IsNil()):
			m.Set(t, key, value)
			return
		case handler.IsNil():
			m.wrongType("index", object, named)
		case handler.kind == FunctionKind:
			m.Call1(handler, object, key, value)
			return
		}
		object, named = handler, ""
	}
	m.fault("loop in settable")
}

// CheckWritable raises an error if a table is frozen.
func (m *Machine) CheckWritable(t *Table) {
	if t.Frozen {
		m.fault("Attempt to modify a readonly table")
	}
}

// Set is Lua's rawset.
func (m *Machine) Set(t *Table, key, value Value) {
	m.CheckWritable(t)
	m.weigh(key)
	if key.IsNil() {
		m.fault("table index is nil")
	} else if key.kind == NumberKind && math.IsNaN(key.Float()) {
		m.fault("table index is NaN")
	}
	m.Grow(t.Put(key, value))
}

// arithmetic is one of the operators on numbers.
type arithmetic struct {
	event string
	apply func(a, b float64) float64
}

var (
	negation    = arithmetic{"__unm", func(a, _ float64) float64 { return -a }}
	arithmetics = map[string]arithmetic{
		"+": {"__add", func(a, b float64) float64 { return a + b }},
		"-": {"__sub", func(a, b float64) float64 { return a - b }},
		"*": {"__mul", func(a, b float64) float64 { return a * b }},
		"/": {"__div", func(a, b float64) float64 { return a / b }},
		"%": {"__mod", func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }}, // the conversion forbids a fused step
		"^": {"__pow", math.Pow},
	}
)

// coerced is arithmetic on operands that are not both numbers.
func (m *Machine) coerced(op arithmetic, a, b Value, aNamed, bNamed string) Value {
	x, aIsNumber := a.ToNumber()
	if y, bIsNumber := b.ToNumber(); aIsNumber && bIsNumber {
		return Number(op.apply(x, y))
	}
	handler := m.either(a, b, op.event)
	if handler.IsNil() && aIsNumber {
		m.wrongType("perform arithmetic on", b, bNamed)
	} else if handler.IsNil() {
		m.wrongType("perform arithmetic on", a, aNamed)
	}
	return m.Call1(handler, a, b)
}

// either returns the metamethod of a, or else that of b.
func (m *Machine) either(a, b Value, event string) Value {
	if handler := m.Metamethod(a, event); !handler.IsNil() {
		return handler
	}
	return m.Metamethod(b, event)
}

// shared returns the metamethod that two values of one kind have in common, or nil.
func (m *Machine) shared(a, b Value, event string) Value {
	if handler := m.Metamethod(a, event); a.kind == b.kind && handler.Same(m.Metamethod(b, event)) {
		return handler
	}
	return Nil
}

func (m *Machine) equal(a, b Value) bool {
	m.weigh(a)
	if same := a.Same(b); same || a.kind != TableKind {
		return same
	}
	handler := m.shared(a, b, "__eq")
	return !handler.IsNil() && m.Call1(handler, a, b).True()
}

// Less is Lua's < operator.
func (m *Machine) Less(a, b Value) bool {
	switch {
	case a.kind == NumberKind && b.kind == NumberKind:
		return a.Float() < b.Float()
	case a.kind == StringKind && b.kind == StringKind:
		m.weigh(a)
		return a.Text() < b.Text()
	}
	handler := m.shared(a, b, "__lt")
	if handler.IsNil() {
		m.incomparable(a, b)
	}
	return m.Call1(handler, a, b).True()
}

func (m *Machine) lessOrEqual(a, b Value) bool {
	if a.kind == NumberKind && b.kind == NumberKind {
		return a.Float() <= b.Float()
	}
	if a.kind != b.kind {
		m.incomparable(a, b)
	}
	if handler := m.shared(a, b, "__le"); !handler.IsNil() {
		return m.Call1(handler, a, b).True()
	}
	return !m.Less(b, a)
}

func (m *Machine) incomparable(a, b Value) {
	if a.kind == b.kind {
		m.fault("attempt to compare two %s values", a.kind)
	}
	m.fault("attempt to compare %s with %s", a.kind, b.kind)
}

func isText(v Value) bool { return v.kind == StringKind || v.kind == NumberKind }

// concat pops the values from a place on, and joins them from the right. named describes each.
func (m *Machine) concat(at int, named []string) Value {
	for len(m.stack) > at+1 {
		last := len(m.stack) - 1
		from := last + 1
		for from > at && isText(m.stack[from-1]) {
			from--
		}
		var joined Value
		if from < last {
			joined = m.join(m.stack[from:])
		} else {
			from = last - 1
			joined = m.concatByMetamethod(m.stack[from], m.stack[last], named[from-at:])
		}
		m.stack = append(m.stack[:from], joined)
	}
	return m.first(at)
}

func (m *Machine) concatByMetamethod(a, b Value, named []string) Value {
	handler := m.either(a, b, "__concat")
	if handler.IsNil() && isText(a) {
		m.wrongType("concatenate", b, named[1])
	} else if handler.IsNil() {
		m.wrongType("concatenate", a, named[0])
	}
	return m.Call1(handler, a, b)
}

func (m *Machine) join(parts []Value) Value {
	const numberBytes = 16
	size := 0
	for _, part := range parts {
		if part.kind == StringKind {
			size += int(part.bits)
		} else {
			size += numberBytes
		}
	}
	m.Grow(size)
	m.Read(size)
	var text strings.Builder
	text.Grow(size)
	for _, part := range parts {
		if part.kind == StringKind {
			text.WriteString(part.Text())
		} else {
			var digits [32]byte
			text.Write(AppendNumber(digits[:0], part.Float(), Digits))
		}
	}
	return String(text.String())
}
