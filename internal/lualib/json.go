package lualib

import (
	"fmt"
	"math"

	"github.com/sluicedb/sluice/internal/lua"
)

// encoding/json cannot serve here. It replaces bytes that are not UTF-8, and scripts pass any bytes through JSON.

// jsonSettings is what a script can ask of cjson.
type jsonSettings struct {
	encodeDepth, decodeDepth     int
	digits                       int
	sparseAsObject               bool
	sparseRatio, sparseSafe      int
	encodeInvalid, decodeInvalid lua.Value // whether infinities and NaN pass; encodeInvalid may also be "null"
	keepBuffer                   lua.Value // it has no effect
}

// maxJSONDepth bounds the recursion, whatever a script sets.
const maxJSONDepth = 10_000

var defaultJSON = jsonSettings{
	encodeDepth: 1000, decodeDepth: 1000, digits: lua.Digits, sparseRatio: 2, sparseSafe: 10,
	encodeInvalid: lua.Bool(false), decodeInvalid: lua.Bool(true), keepBuffer: lua.Bool(true),
}

func jsonLibrary(s *jsonSettings) *lua.Table {
	t := library(map[string]lua.Native{
		"encode": s.encode, "decode": s.decode, "encode_sparse_array": s.setSparse,
		"encode_max_depth": numberSetting(&s.encodeDepth, maxJSONDepth), "decode_max_depth": numberSetting(&s.decodeDepth, maxJSONDepth),
		"encode_number_precision": numberSetting(&s.digits, lua.Digits), "encode_keep_buffer": switchSetting(&s.keepBuffer),
		"encode_invalid_numbers": switchSetting(&s.encodeInvalid), "decode_invalid_numbers": switchSetting(&s.decodeInvalid),
	})
	t.SetField("null", lua.Null)
	return t
}

func numberSetting(setting *int, most int) lua.Native {
	return func(m *lua.Machine, args lua.Args) {
		n := args.IntOr(1, *setting)
		args.Check(1 <= n && n <= most, 1, fmt.Sprintf("expected integer between 1 and %d", most))
		*setting = n
		m.Push(lua.Int(n))
	}
}

func switchSetting(setting *lua.Value) lua.Native {
	return func(m *lua.Machine, args lua.Args) {
		switch word := args.Get(1).String(); word {
		case "nil":
		case "true", "on", "false", "off":
			*setting = lua.Bool(word == "true" || word == "on")
		case "null":
			*setting = lua.String(word)
		default:
			args.Fail(1, "invalid option '"+word+"'")
		}
		m.Push(*setting)
	}
}

func (s *jsonSettings) setSparse(m *lua.Machine, args lua.Args) {
	convert := lua.Bool(s.sparseAsObject)
	switchSetting(&convert)(m, args)
	s.sparseAsObject, s.sparseRatio, s.sparseSafe = convert.True(), args.IntOr(2, s.sparseRatio), args.IntOr(3, s.sparseSafe)
	pushAll(m, lua.Int(s.sparseRatio), lua.Int(s.sparseSafe))
}

type jsonEncoder struct {
	*jsonSettings
	buffer
}

func (s *jsonSettings) encode(m *lua.Machine, args lua.Args) {
	args.Check(args.Len() == 1, 1, "expected 1 argument")
	e := jsonEncoder{s, buffer{m: m}}
	e.value(args.Get(1), 0)
	e.push()
}

func (e *jsonEncoder) refuse(v lua.Value, why string) {
	e.m.Failf("Cannot serialise %s: %s", v.Kind(), why)
}

func (e *jsonEncoder) value(v lua.Value, depth int) {
	e.m.Work(1)
	switch v.Kind() {
	case lua.NilKind, lua.UserdataKind:
		e.add("null")
	case lua.BoolKind:
		e.add(v.String())
	case lua.NumberKind:
		e.number(v)
	case lua.StringKind:
		e.text(v.Text())
	case lua.TableKind:
		if depth >= e.encodeDepth {
			e.m.Failf("Cannot serialise, excessive nesting (%d)", depth+1)
		}
		e.table(v.Table(), depth+1)
	default:
		e.refuse(v, "type not supported")
	}
}

func (e *jsonEncoder) number(v lua.Value) {
	invalid := math.IsInf(v.Float(), 0) || math.IsNaN(v.Float())
	switch {
	case invalid && !e.encodeInvalid.True():
		e.refuse(v, "must not be NaN or Inf")
	case invalid && e.encodeInvalid.Kind() == lua.StringKind:
		e.add("null")
	default:
		var digits [32]byte
		e.addBytes(lua.AppendNumber(digits[:0], v.Float(), e.digits)...)
	}
}

var jsonEscapes = func() (escapes [256]string) {
	for c := range ' ' {
		escapes[c] = fmt.Sprintf(`\u%04x`, c)
	}
	for c, escape := range map[byte]string{'"': `\"`, '\\': `\\`, '/': `\/`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`, 0x7f: `\u007f`} {
		escapes[c] = escape
	}
	return escapes
}()

func (e *jsonEncoder) text(text string) {
	e.m.Work(len(text) / 16)
	e.add(`"`)
	plain := 0
	for i := range len(text) {
		if escape := jsonEscapes[text[i]]; escape != "" {
			e.add(text[plain:i])
			e.add(escape)
			plain = i + 1
		}
	}
	e.add(text[plain:])
	e.add(`"`)
}

// shape returns how many entries a table has, and its highest key. That is negative unless all keys count from 1.
func shape(m *lua.Machine, t *lua.Table) (entries, highest int) {
	for key := range t.All {
		entries++
		if n := key.Float(); key.Kind() != lua.NumberKind || n < 1 || n > math.MaxInt32 || n != math.Floor(n) {
			highest = -1
		} else if highest >= 0 {
			highest = max(highest, int(n))
		}
	}
	m.Work(entries)
	return entries, highest
}

func (e *jsonEncoder) table(t *lua.Table, depth int) {
	entries, length := shape(e.m, t)
	sparse := e.sparseRatio > 0 && float64(length) > float64(entries)*float64(e.sparseRatio) && length > e.sparseSafe
	if sparse && !e.sparseAsObject {
		e.refuse(t.Value(), "excessively sparse array")
	}
	if length <= 0 || sparse {
		e.object(t, depth)
		return
	}
	for i, separator := 1, "["; i <= length; i, separator = i+1, "," {
		e.add(separator)
		e.value(t.At(i), depth)
	}
	e.add("]")
}

func (e *jsonEncoder) object(t *lua.Table, depth int) {
	e.add("{")
	separator := ""
	for key, value := range t.All {
		name, ok := key.ToText()
		if !ok {
			e.refuse(key, "table key must be a number or string")
		}
		e.add(separator)
		e.text(name)
		e.add(":")
		e.value(value, depth)
		separator = ","
	}
	e.add("}")
}
