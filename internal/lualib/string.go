package lualib

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/internal/lua"
)

func stringLibrary() *lua.Table {
	return library(map[string]lua.Native{
		"len":     func(m *lua.Machine, args lua.Args) { m.Push(lua.Int(len(args.Text(1)))) },
		"lower":   editing(func(text []byte) { shiftCase(text, 'A', 'a') }),
		"upper":   editing(func(text []byte) { shiftCase(text, 'a', 'A') }),
		"reverse": editing(slices.Reverse[[]byte]),
		"sub":     sub, "rep": rep, "byte": bytesOf, "char": char, "format": format,
		"find": find, "match": match, "gmatch": gmatch, "gfind": gmatch, "gsub": gsub,
	})
}

func editing(edit func([]byte)) lua.Native {
	return func(m *lua.Machine, args lua.Args) {
		out := buffer{m: m}
		out.add(args.Text(1))
		edit(out.bytes)
		out.push()
	}
}

// shiftCase changes ASCII letters only, since a string need not be text.
func shiftCase(text []byte, from, to byte) {
	for i, c := range text {
		if c-from < 26 {
			text[i] = c - from + to
		}
	}
}

// fromStart turns a position that counts from the end into one that counts from 1.
func fromStart(position, size int) int {
	if position < 0 {
		return max(size+position+1, 0)
	}
	return position
}

func between(text string, first, last int) string {
	first, last = max(fromStart(first, len(text)), 1), min(fromStart(last, len(text)), len(text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func sub(m *lua.Machine, args lua.Args) {
	m.Push(m.Part(between(args.Text(1), args.Int(2), args.IntOr(3, -1))))
}

func rep(m *lua.Machine, args lua.Args) {
	const beyondAnyLimit = 1 << 40
	text, times := args.Text(1), max(args.Int(2), 0)
	size := int(min(float64(len(text))*float64(times), beyondAnyLimit))
	m.Grow(size)
	m.Read(size)
	m.Push(lua.String(strings.Repeat(text, times)))
}

func bytesOf(m *lua.Machine, args lua.Args) {
	first := args.IntOr(2, 1)
	text := between(args.Text(1), first, args.IntOr(3, first))
	if len(text) > lua.MaxResults {
		m.Failf("stack overflow (string slice too long)")
	}
	m.Work(len(text) / 4)
	for _, c := range []byte(text) {
		m.Push(lua.Int(int(c)))
	}
}

func char(m *lua.Machine, args lua.Args) {
	out := buffer{m: m}
	for i := 1; i <= args.Len(); i++ {
		c := args.Int(i)
		args.Check(0 <= c && c <= math.MaxUint8, i, "invalid value")
		out.addBytes(byte(c))
	}
	out.push()
}

// directive is what follows a % in a format.
type directive struct {
	flags     string
	width     int
	precision int // negative if there is none
	verb      byte
}

func readDirective(m *lua.Machine, text string) (d directive, rest string) {
	rest = strings.TrimLeft(text, "-+ #0")
	d.flags, d.precision = text[:len(text)-len(rest)], -1
	if len(d.flags) > 5 {
		m.Failf("invalid format (repeated flags)")
	}
	number := func() (n int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits, rest = digits+1, rest[1:] {
			if digits == 2 {
				m.Failf("invalid format (width or precision too long)")
			}
			n = 10*n + int(rest[0]-'0')
		}
		return n
	}
	d.width = number()
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = number()
	}
	if rest == "" {
		m.Failf("invalid option '%%' to 'format'")
	}
	d.verb = rest[0]
	return d, rest[1:]
}

// inGo returns the directive as package fmt takes it.
func (d directive) inGo(verb byte) string {
	text := "%" + d.flags
	if d.width > 0 {
		text += fmt.Sprint(d.width)
	}
	if d.precision >= 0 {
		text += fmt.Sprint(".", d.precision)
	}
	return text + string(verb)
}

// pad counts bytes, where package fmt would count characters.
func (d directive) pad(text string) string {
	spaces := strings.Repeat(" ", max(d.width-len(text), 0))
	if strings.Contains(d.flags, "-") {
		return text + spaces
	}
	return spaces + text
}

var quoting = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)

func (d directive) apply(m *lua.Machine, args lua.Args, n int) string {
	switch d.verb {
	case 'c':
		return d.pad(string([]byte{byte(args.Int(n))}))
	case 'd', 'i':
		return fmt.Sprintf(d.inGo('d'), lua.Truncate(args.Number(n)))
	case 'u':
		return fmt.Sprintf(d.inGo('d'), unsignedOf(args.Number(n)))
	case 'o', 'x', 'X':
		return fmt.Sprintf(d.inGo(d.verb), unsignedOf(args.Number(n)))
	case 'e', 'E', 'f', 'g', 'G':
		f := args.Number(n)
		if math.IsInf(f, 0) || math.IsNaN(f) {
			return d.pad(lua.Number(f).String())
		}
		if d.precision < 0 {
			d.precision = 6
		}
		return fmt.Sprintf(d.inGo(d.verb), f)
	case 'q':
		m.Grow(4 * len(args.Text(n)))
		return `"` + quoting.Replace(args.Text(n)) + `"`
	case 's':
		text := args.Text(n)
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		}
		return d.pad(text)
	}
	m.Failf("invalid option '%%%c' to 'format'", d.verb)
	return ""
}

func unsignedOf(f float64) uint64 {
	if f >= 1<<63 && f < 1<<64 {
		return uint64(f)
	}
	return uint64(lua.Truncate(f))
}

func format(m *lua.Machine, args lua.Args) {
	const perDirective = 8 // steps
	out, n := buffer{m: m}, 1
	for rest, more := args.Text(1), true; more; {
		var plain string
		plain, rest, more = strings.Cut(rest, "%")
		out.add(plain)
		m.Work(perDirective)
		if strings.HasPrefix(rest, "%") {
			out.add("%")
			rest = rest[1:]
		} else if more {
			n++
			args.Check(n <= args.Len(), n, "no value")
			var d directive
			d, rest = readDirective(m, rest)
			out.add(d.apply(m, args, n))
		}
	}
	out.push()
}
