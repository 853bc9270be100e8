package lua

// Args is the arguments of a Native, numbered from 1. A method that finds the wrong type raises Lua's own error.
type Args struct {
	m      *Machine
	values []Value
}

// Len returns their number.
func (a Args) Len() int { return len(a.values) }

// From returns the arguments from the n-th on.
func (a Args) From(n int) []Value { return a.values[min(n-1, len(a.values)):] }

// Get returns nil for one that is absent.
func (a Args) Get(n int) Value {
	if n > len(a.values) {
		return Nil
	}
	return a.values[n-1]
}

// Fail raises an error about one argument.
func (a Args) Fail(n int, why string) {
	a.m.Failf("bad argument #%d to '%s' (%s)", n, a.m.Caller(0).name, why)
}

// Check is Fail unless a condition holds.
func (a Args) Check(holds bool, n int, why string) {
	if !holds {
		a.Fail(n, why)
	}
}

func (a Args) expected(n int, want Kind) {
	got := "no value"
	if n <= len(a.values) {
		got = a.Get(n).kind.String()
	}
	a.Fail(n, want.String()+" expected, got "+got)
}

// Any returns one that must be there.
func (a Args) Any(n int) Value {
	a.Check(n <= len(a.values), n, "value expected")
	return a.values[n-1]
}

// Of returns one that must be of a kind.
func (a Args) Of(n int, kind Kind) Value {
	if a.Get(n).kind != kind {
		a.expected(n, kind)
	}
	return a.values[n-1]
}

// Table returns a table.
func (a Args) Table(n int) *Table { return a.Of(n, TableKind).Table() }

// Number takes a string that reads as a number too.
func (a Args) Number(n int) float64 {
	f, ok := a.Get(n).ToNumber()
	if !ok {
		a.expected(n, NumberKind)
	}
	return f
}

// Int is Number without its fraction. It stays far enough from the ends of an int that sums cannot overflow.
func (a Args) Int(n int) int {
	const most = 1 << 53
	return int(min(max(Truncate(a.Number(n)), -most), most))
}

// IntOr is Int for an optional argument.
func (a Args) IntOr(n, absent int) int {
	if a.Get(n).IsNil() {
		return absent
	}
	return a.Int(n)
}

// Text takes a number too.
func (a Args) Text(n int) string {
	text, ok := a.Get(n).ToText()
	if !ok {
		a.expected(n, StringKind)
	}
	return text
}

// TextOr is Text for an optional argument.
func (a Args) TextOr(n int, absent string) string {
	if a.Get(n).IsNil() {
		return absent
	}
	return a.Text(n)
}
