package scripting

import (
	"math"
	"strconv"

	"github.com/sluicedb/sluice/internal/double"
	"github.com/sluicedb/sluice/internal/lua"
)

// valueReply is the engine.Reply of a command that a script calls. It pushes the reply as one Lua value.
type valueReply struct {
	m     *lua.Machine
	resp3 bool
	top   int // of the stack, before the reply
	open  []openTable
	size  int
}

// openTable is one that has yet to get all its values.
type openTable struct {
	table      *lua.Table
	shape      shape
	size, left int       // values
	key        lua.Value // of a map, until its value comes
}

type shape uint8

const (
	list shape = iota
	set
	pairs
)

func (r *valueReply) begin(m *lua.Machine, resp3 bool) {
	*r = valueReply{m: m, resp3: resp3, top: m.Top(), open: r.open[:0]}
}

func (r *valueReply) add(v lua.Value) {
	r.size++
	r.m.Work(1)
	if len(r.open) == 0 {
		r.m.Push(v)
		return
	}
	t := &r.open[len(r.open)-1]
	switch {
	case t.shape == list:
		r.m.Set(t.table, lua.Int(t.size-t.left+1), v)
	case t.shape == set:
		r.m.Set(t.table, v, lua.Bool(true))
	case t.left%2 == 0:
		t.key = v
	default:
		r.m.Set(t.table, t.key, v)
	}
	t.left--
	if t.left == 0 {
		r.open = r.open[:len(r.open)-1]
	}
}

// begins adds a table that the next n values fill. Unless name is empty, that lies in a field of another.
func (r *valueReply) begins(name string, shape shape, n int) {
	const room = 64
	t := r.m.NewTable(min(n, room))
	if name == "" {
		r.add(t.Value())
	} else {
		r.add(tableOf(r.m, name, t.Value()))
	}
	if n > 0 {
		r.open = append(r.open, openTable{table: t, shape: shape, size: n, left: n})
	}
}

// either adds one value in RESP3, and another in RESP2.
func (r *valueReply) either(name string, inner, plain lua.Value) {
	if r.resp3 {
		r.add(tableOf(r.m, name, inner))
	} else {
		r.add(plain)
	}
}

func (r *valueReply) OK()                      { r.Status("OK") }
func (r *valueReply) Status(text string)       { r.add(tableOf(r.m, "ok", lua.String(text))) }
func (r *valueReply) Error(line string)        { r.add(errorTable(r.m, line)) }
func (r *valueReply) Int(n int64)              { r.add(lua.Number(float64(n))) }
func (r *valueReply) Bulk(text []byte)         { r.add(r.m.NewString(text)) }
func (r *valueReply) BulkString(text string)   { r.add(r.m.Own(text)) }
func (r *valueReply) Verbatim(text string)     { r.BulkString(text) }
func (r *valueReply) Formatted(_, text string) { r.BulkString(text) }
func (r *valueReply) Bool(b bool)              { r.add(lua.Bool(b)) }
func (r *valueReply) BigNumber(digits string) {
	r.either("big_number", r.m.Own(digits), lua.String(digits))
}
func (r *valueReply) DoubleAsBulk(f float64) { r.add(r.text(f)) }
func (r *valueReply) Double(f float64)       { r.either("double", lua.Number(f), r.text(f)) }
func (r *valueReply) NullArray()             { r.Null() }
func (r *valueReply) Array(n int)            { r.begins("", list, n) }
func (r *valueReply) NestsPairs() bool       { return r.resp3 }
func (r *valueReply) Len() int               { return r.size }

func (r *valueReply) text(f float64) lua.Value {
	var digits [32]byte
	return r.m.NewString(double.Append(digits[:0], f))
}

func (r *valueReply) Uint(n uint64) {
	if n <= math.MaxInt64 {
		r.Int(int64(n))
	} else {
		r.BigNumber(strconv.FormatUint(n, 10))
	}
}

func (r *valueReply) Null() {
	if r.resp3 {
		r.add(lua.Nil)
	} else {
		r.add(lua.Bool(false))
	}
}

func (r *valueReply) Set(n int) {
	if r.resp3 {
		r.begins("set", set, n)
	} else {
		r.Array(n)
	}
}

func (r *valueReply) Map(n int) {
	if r.resp3 {
		r.begins("map", pairs, 2*n)
	} else {
		r.Array(2 * n)
	}
}

// Truncate takes back the whole reply, since a command that a script calls is never run again by itself.
func (r *valueReply) Truncate(int) {
	r.m.Drop(r.top)
	r.begin(r.m, r.resp3)
}
