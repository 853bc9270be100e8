package lualib

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sluicedb/sluice/internal/lua"
)

// jsonDecoder reads a token ahead. The names of tokens are those of cjson's messages.
type jsonDecoder struct {
	*jsonSettings
	m     *lua.Machine
	text  string
	at    int
	token string
	start int       // of the token
	value lua.Value // of a token that is one
}

var (
	punctuation = [256]string{'{': "T_OBJ_BEGIN", '}': "T_OBJ_END", '[': "T_ARR_BEGIN", ']': "T_ARR_END", ',': "T_COMMA", ':': "T_COLON"}
	unescaped   = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
)

func (s *jsonSettings) decode(m *lua.Machine, args lua.Args) {
	args.Check(args.Len() == 1, 1, "expected 1 argument")
	d := jsonDecoder{jsonSettings: s, m: m, text: args.Text(1)}
	m.Work(len(d.text) / 16)
	d.advance()
	v := d.parse(0)
	d.expect("T_END", "the end")
	m.Push(v)
}

func (d *jsonDecoder) advance() {
	d.m.Work(1)
	rest := strings.TrimLeft(d.text[d.at:], " \t\r\n")
	d.at = len(d.text) - len(rest)
	d.start, d.value = d.at, lua.Nil
	switch {
	case rest == "":
		d.token = "T_END"
	case punctuation[rest[0]] != "":
		d.token, d.at = punctuation[rest[0]], d.at+1
	case rest[0] == '"':
		d.readText()
	case strings.HasPrefix(rest, "true"):
		d.token, d.value, d.at = "T_BOOLEAN", lua.Bool(true), d.at+len("true")
	case strings.HasPrefix(rest, "false"):
		d.token, d.value, d.at = "T_BOOLEAN", lua.Bool(false), d.at+len("false")
	case strings.HasPrefix(rest, "null"):
		d.token, d.value, d.at = "T_NULL", lua.Null, d.at+len("null")
	default:
		d.readNumber(rest)
	}
}

func (d *jsonDecoder) readNumber(rest string) {
	size := 0
	for size < len(rest) && (isDigit(rest[size]) || isLetter(rest[size]) || strings.IndexByte("+-.", rest[size]) >= 0) {
		size++
	}
	f, ok := lua.ParseNumber(rest[:size])
	switch {
	case ok && (d.decodeInvalid.True() || !math.IsNaN(f) && !math.IsInf(f, 0)):
		d.token, d.value, d.at = "T_NUMBER", lua.Number(f), d.at+size
	case rest[0] == '-' || isDigit(rest[0]):
		d.token = "invalid number"
	default:
		d.token = "invalid token"
	}
}

func (d *jsonDecoder) readText() {
	var text []byte
	for d.at++; ; {
		plain := strings.IndexAny(d.text[d.at:], `"\`)
		if plain < 0 {
			d.token, d.start = "unexpected end of string", len(d.text)
			return
		}
		text, d.at = append(text, d.text[d.at:d.at+plain]...), d.at+plain
		switch rest := d.text[d.at:]; {
		case rest[0] == '"':
			d.token, d.value, d.at = "T_STRING", d.m.NewString(text), d.at+1
			return
		case len(rest) > 1 && unescaped[rest[1]] != 0:
			text, d.at = append(text, unescaped[rest[1]]), d.at+2
		case !strings.HasPrefix(rest, `\u`):
			d.token, d.start = "invalid escape code", d.at
			return
		default:
			r, size := escapedRune(rest)
			if size == 0 {
				d.token, d.start = "invalid unicode escape code", d.at
				return
			}
			text, d.at = utf8.AppendRune(text, r), d.at+size
		}
	}
}

// escapedRune reads one \u escape, or a surrogate pair. The size is zero if there is neither.
func escapedRune(text string) (r rune, size int) {
	const escape = len(`\u0000`)
	unit := func(text string) rune {
		if len(text) < escape || !strings.HasPrefix(text, `\u`) {
			return -1
		}
		n, err := strconv.ParseUint(text[2:escape], 16, 16)
		if err != nil {
			return -1
		}
		return rune(n)
	}
	r = unit(text)
	switch {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, escape
	}
	r = utf16.DecodeRune(r, unit(text[escape:]))
	if r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * escape
}

func (d *jsonDecoder) unexpected(wanted string) {
	d.m.Failf("Expected %s but found %s at character %d", wanted, d.token, d.start+1)
}

// take passes a token, if it is the one at hand.
func (d *jsonDecoder) take(token string) bool {
	found := d.token == token
	if found {
		d.advance()
	}
	return found
}

func (d *jsonDecoder) expect(token, wanted string) {
	if !d.take(token) {
		d.unexpected(wanted)
	}
}

func (d *jsonDecoder) parse(depth int) lua.Value {
	if v := d.value; !v.IsNil() {
		d.advance()
		return v
	}
	isObject := d.token == "T_OBJ_BEGIN"
	if !isObject && d.token != "T_ARR_BEGIN" {
		d.unexpected("value")
	}
	if depth >= d.decodeDepth {
		d.m.Failf("Found too many nested data structures (%d) at character %d", depth+1, d.at)
	}
	d.advance()
	t := d.m.NewTable(0)
	top := d.m.Top()
	d.m.Push(t.Value()) // so that it counts while it grows
	if isObject {
		d.object(t, depth+1)
	} else {
		d.array(t, depth+1)
	}
	d.m.Drop(top)
	return t.Value()
}

func (d *jsonDecoder) array(t *lua.Table, depth int) {
	for n := 1; !d.take("T_ARR_END"); n++ {
		if n > 1 {
			d.expect("T_COMMA", "comma or array end")
		}
		d.m.Set(t, lua.Int(n), d.parse(depth))
	}
}

func (d *jsonDecoder) object(t *lua.Table, depth int) {
	for first := true; !d.take("T_OBJ_END"); first = false {
		if !first {
			d.expect("T_COMMA", "comma or object end")
		}
		name := d.value
		d.expect("T_STRING", "object key string")
		d.expect("T_COLON", "colon")
		d.m.Set(t, name, d.parse(depth))
	}
}
