// Package lua runs Lua 5.1 within bounds: every step and every byte is counted, and nothing
// reaches outside the process. Its libraries are in package lualib.
//
// The parser is gopher-lua's. That library's own machine is not used, since it cannot be bounded,
// and gives some wrong results; docs/internals/scripts.md lists them. Here each node of the syntax
// tree becomes a Go closure. The package may import the standard library and that parser.
package lua

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds.
const (
	NilKind Kind = iota
	BoolKind
	NumberKind
	StringKind
	TableKind
	FunctionKind
	UserdataKind
	ThreadKind
	cellKind // a local variable that a closure shares; no script sees it
)

// String returns the name that Lua's type gives.
func (k Kind) String() string {
	return [...]string{"nil", "boolean", "number", "string", "table", "function", "userdata", "thread", "cell"}[k]
}

// Value is any Lua value. The zero Value is nil. It is not an interface, so that
// neither a number nor a string needs an allocation.
type Value struct {
	kind Kind
	ref  unsafe.Pointer // a string's bytes, or the object
	bits uint64         // a number, a truth, or a string's length
}

// Nil is Lua's nil, and Null is its one userdata, which cjson takes for JSON's null.
var (
	Nil  = Value{}
	Null = Value{kind: UserdataKind}
)

// Bool returns true or false.
func Bool(b bool) Value {
	if b {
		return Value{kind: BoolKind, bits: 1}
	}
	return Value{kind: BoolKind}
}

// Number returns a number.
func Number(f float64) Value { return Value{kind: NumberKind, bits: math.Float64bits(f)} }

// Int returns a whole number.
func Int(n int) Value { return Number(float64(n)) }

// String returns a string that takes no new memory, or has been counted. See also Machine.NewString.
func String(s string) Value {
	return Value{kind: StringKind, ref: unsafe.Pointer(unsafe.StringData(s)), bits: uint64(len(s))}
}

// Kind returns the type of v.
func (v Value) Kind() Kind { return v.kind }

// IsNil reports whether v is nil.
func (v Value) IsNil() bool { return v.kind == NilKind }

// True reports whether v is neither nil nor false.
func (v Value) True() bool { return v.kind > BoolKind || v.bits != 0 }

// Float returns the value of a number.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Text returns the bytes of a string.
func (v Value) Text() string { return unsafe.String((*byte)(v.ref), int(v.bits)) }

// Table returns nil unless v is a table.
func (v Value) Table() *Table {
	if v.kind != TableKind {
		return nil
	}
	return (*Table)(v.ref)
}

// Function returns nil unless v is a function.
func (v Value) Function() *Function {
	if v.kind != FunctionKind {
		return nil
	}
	return (*Function)(v.ref)
}

// Thread returns nil unless v is a coroutine.
func (v Value) Thread() *Thread {
	if v.kind != ThreadKind {
		return nil
	}
	return (*Thread)(v.ref)
}

// Value returns t as a Value.
func (t *Table) Value() Value { return Value{kind: TableKind, ref: unsafe.Pointer(t)} }

// Value returns f as a Value.
func (f *Function) Value() Value { return Value{kind: FunctionKind, ref: unsafe.Pointer(f)} }

// Value returns t as a Value.
func (t *Thread) Value() Value { return Value{kind: ThreadKind, ref: unsafe.Pointer(t)} }

func inCell(cell *Value) Value { return Value{kind: cellKind, ref: unsafe.Pointer(cell)} }

func (v Value) cell() *Value { return (*Value)(v.ref) }

// Same is Lua's rawequal.
func (v Value) Same(w Value) bool {
	switch {
	case v.kind != w.kind:
		return false
	case v.kind == NumberKind:
		return v.Float() == w.Float()
	case v.kind == StringKind:
		return v.Text() == w.Text()
	}
	return v == w
}

// ToNumber returns a number, or what a string reads as.
func (v Value) ToNumber() (float64, bool) {
	if v.kind == StringKind {
		return ParseNumber(v.Text())
	}
	return v.Float(), v.kind == NumberKind
}

// ToText returns a string, or what a number prints as.
func (v Value) ToText() (string, bool) {
	switch v.kind {
	case StringKind:
		return v.Text(), true
	case NumberKind:
		var buffer [32]byte
		return string(AppendNumber(buffer[:0], v.Float(), Digits)), true
	default:
		return "", false
	}
}

// String is Lua's tostring, without metamethods.
func (v Value) String() string {
	switch v.kind {
	case NilKind:
		return "nil"
	case BoolKind:
		return strconv.FormatBool(v.True())
	case NumberKind, StringKind:
		text, _ := v.ToText()
		return text
	default:
		return fmt.Sprintf("%s: %p", v.kind, v.ref)
	}
}

// Digits is how many significant digits Lua prints.
const Digits = 14

// AppendNumber prints as C's %g does, with so many digits.
func AppendNumber(dst []byte, f float64, digits int) []byte {
	switch whole := int64(f); {
	case float64(whole) == f && whole != 0 && digits >= Digits && math.Abs(f) < 1e14:
		return strconv.AppendInt(dst, whole, 10)
	case !math.IsInf(f, 0) && !math.IsNaN(f):
		return strconv.AppendFloat(dst, f, 'g', digits, 64)
	}
	if math.Signbit(f) {
		dst = append(dst, '-')
	}
	if math.IsNaN(f) {
		return append(dst, "nan"...)
	}
	return append(dst, "inf"...)
}

// Spaces is what C takes for white space.
const Spaces = " \t\n\v\f\r"

// maxNumberText spares a huge string the work of being found to be no number.
const maxNumberText = 4096

// ParseNumber reads a decimal or hexadecimal number, which may have spaces around it.
func ParseNumber(text string) (float64, bool) {
	if len(text) > maxNumberText {
		return 0, false
	}
	if n, err := strconv.ParseUint(text, 10, 53); err == nil {
		return float64(n), true
	}
	text = strings.Trim(text, Spaces)
	if strings.EqualFold(text, "-nan") { // Go takes no sign there
		return math.Copysign(math.NaN(), -1), true
	}
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		text += "p0" // Go asks for an exponent
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, (err == nil || math.IsInf(f, 0)) && !strings.Contains(text, "_")
}

// Truncate converts as C does on x86-64, where all that is out of range becomes the lowest integer.
func Truncate(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}
