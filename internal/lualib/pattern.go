package lualib

import (
	"strings"

	"github.com/sluicedb/sluice/internal/lua"
)

const (
	maxCaptures = 32
	// maxBacktracking bounds the recursion of a match, which goes one deeper for each repeat in the pattern.
	maxBacktracking = 200

	noMatch = -1
	// The ends of captures that are not spans.
	unfinished = -1
	position   = -2
)

// matcher matches one of Lua's patterns by backtracking. That can take exponential time, so each try counts as a step.
type matcher struct {
	m        *lua.Machine
	text     string
	captures []span
	depth    int
}

type span struct{ from, to int }

func isDigit(c byte) bool { return c-'0' < 10 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// inClass reports whether c belongs to the class that follows a %.
func inClass(c, class byte) bool {
	if !isLetter(class) {
		return c == class
	}
	var in bool
	switch class | 0x20 {
	case 'a':
		in = isLetter(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = c-'a' < 26
	case 'p':
		in = c > ' ' && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		in = strings.IndexByte(lua.Spaces, c) >= 0
	case 'u':
		in = c-'A' < 26
	case 'w':
		in = isLetter(c) || isDigit(c)
	case 'x':
		in = isDigit(c) || (c|0x20)-'a' < 6
	case 'z':
		in = c == 0
	default:
		return c == class
	}
	return in == (class >= 'a')
}

// inSet takes a set with its brackets.
func inSet(c byte, set string) bool {
	set, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	for set != "" {
		var in bool
		var size int
		switch {
		case set[0] == '%' && len(set) > 1:
			in, size = inClass(c, set[1]), 2
		case len(set) > 2 && set[1] == '-':
			in, size = set[0] <= c && c <= set[2], 3
		default:
			in, size = c == set[0], 1
		}
		if in {
			return !negated
		}
		set = set[size:]
	}
	return negated
}

// cutItem splits off the first part of a pattern, which stands for one character.
func (x *matcher) cutItem(pattern string) (item, rest string) {
	end := 1
	switch pattern[0] {
	case '%':
		if len(pattern) == 1 {
			x.m.Failf("malformed pattern (ends with '%%')")
		}
		end = 2
	case '[':
		end = x.setEnd(pattern)
	}
	return pattern[:end], pattern[end:]
}

func (x *matcher) setEnd(pattern string) int {
	first := 1
	if strings.HasPrefix(pattern, "[^") {
		first = 2
	}
	for i := first; i < len(pattern); i++ {
		if pattern[i] == '%' {
			i++
		} else if pattern[i] == ']' && i > first {
			x.m.Work(i / 16)
			return i + 1
		}
	}
	x.m.Failf("malformed pattern (missing ']')")
	return 0
}

// fits reports whether there is a character at a place, which an item stands for.
func (x *matcher) fits(at int, item string) bool {
	x.m.Work(1 + len(item)/16)
	if at >= len(x.text) {
		return false
	}
	switch c := x.text[at]; item[0] {
	case '.':
		return true
	case '%':
		return inClass(c, item[1])
	case '[':
		return inSet(c, item)
	default:
		return c == item[0]
	}
}

// matchAt returns where a match from a place ends, or noMatch.
func (x *matcher) matchAt(at int, pattern string) int {
	x.captures, x.depth = x.captures[:0], 0
	return x.try(at, pattern)
}

func (x *matcher) try(at int, pattern string) (end int) {
	x.m.Work(1)
	x.depth++
	if x.depth > maxBacktracking {
		x.m.Failf("pattern too complex")
	}
	for pattern != "" && at != noMatch {
		at, pattern = x.step(at, pattern)
	}
	x.depth--
	return at
}

// step matches the start of a pattern, and returns the place and the pattern that are left.
func (x *matcher) step(at int, pattern string) (int, string) {
	switch {
	case strings.HasPrefix(pattern, "()"):
		return x.open(at, position, pattern[2:]), ""
	case pattern[0] == '(':
		return x.open(at, unfinished, pattern[1:]), ""
	case pattern[0] == ')':
		return x.close(at, pattern[1:]), ""
	case pattern == "$":
		return matchedIf(at == len(x.text), at), ""
	case strings.HasPrefix(pattern, "%b"):
		return x.balanced(at, pattern[2:]), pattern[4:]
	case strings.HasPrefix(pattern, "%f"):
		return x.frontier(at, pattern[2:])
	case pattern[0] == '%' && len(pattern) > 1 && isDigit(pattern[1]):
		earlier := x.finished(int(pattern[1]) - '1')
		x.m.Read(len(earlier))
		return matchedIf(strings.HasPrefix(x.text[at:], earlier), at+len(earlier)), pattern[2:]
	}
	item, rest := x.cutItem(pattern)
	switch {
	case strings.HasPrefix(rest, "*"):
		return x.longest(at, at, item, rest[1:]), ""
	case strings.HasPrefix(rest, "+"):
		return x.longest(at, at+1, item, rest[1:]), ""
	case strings.HasPrefix(rest, "-"):
		return x.shortest(at, item, rest[1:]), ""
	case !strings.HasPrefix(rest, "?"):
		return matchedIf(x.fits(at, item), at+1), rest
	case x.fits(at, item):
		if end := x.try(at+1, rest[1:]); end != noMatch {
			return end, ""
		}
	}
	return at, rest[1:]
}

func matchedIf(condition bool, end int) int {
	if condition {
		return end
	}
	return noMatch
}

func (x *matcher) longest(at, least int, item, rest string) int {
	for x.fits(at, item) {
		at++
	}
	for ; at >= least; at-- {
		if end := x.try(at, rest); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (x *matcher) shortest(at int, item, rest string) int {
	for ; ; at++ {
		if end := x.try(at, rest); end != noMatch || !x.fits(at, item) {
			return end
		}
	}
}

func (x *matcher) open(at, to int, rest string) int {
	if len(x.captures) == maxCaptures {
		x.m.Failf("too many captures")
	}
	x.captures = append(x.captures, span{at, to})
	end := x.try(at, rest)
	if end == noMatch {
		x.captures = x.captures[:len(x.captures)-1]
	}
	return end
}

func (x *matcher) close(at int, rest string) int {
	i := len(x.captures) - 1
	for i >= 0 && x.captures[i].to != unfinished {
		i--
	}
	if i < 0 {
		x.m.Failf("invalid pattern capture")
	}
	x.captures[i].to = at
	end := x.try(at, rest)
	if end == noMatch {
		x.captures[i].to = unfinished
	}
	return end
}

func (x *matcher) finished(i int) string {
	if i < 0 || i >= len(x.captures) || x.captures[i].to < 0 {
		x.m.Failf("invalid capture index")
	}
	return x.text[x.captures[i].from:x.captures[i].to]
}

func (x *matcher) balanced(at int, brackets string) int {
	if len(brackets) < 2 {
		x.m.Failf("unbalanced pattern")
	}
	if at >= len(x.text) || x.text[at] != brackets[0] {
		return noMatch
	}
	for i, open := at+1, 1; i < len(x.text); i++ {
		x.m.Work(1)
		switch x.text[i] {
		case brackets[1]:
			open--
		case brackets[0]:
			open++
		}
		if open == 0 {
			return i + 1
		}
	}
	return noMatch
}

func (x *matcher) frontier(at int, pattern string) (int, string) {
	if !strings.HasPrefix(pattern, "[") {
		x.m.Failf("missing '[' after '%%f' in pattern")
	}
	set, rest := x.cutItem(pattern)
	var before, after byte
	if at > 0 {
		before = x.text[at-1]
	}
	if at < len(x.text) {
		after = x.text[at]
	}
	return matchedIf(!inSet(before, set) && inSet(after, set), at), rest
}
