package glob

import (
	"strings"
	"testing"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct{ pattern, yes, no string }{
		{"", "", "a"},
		{"a**", "a", "ba"},
		{"h?llo", "h\xffllo", "hllo"},
		{"*ab*c", "aabxabc", "aabxab"},
		{"h[ae]llo", "hello", "hillo"},
		{"h[^e]llo", "hallo", "hello"},
		{"[c-a]", "b", "d"},
		{`[\]]`, "]", `\`},
		{"[ab", "b", "["},
		{`\*\`, `*\`, `a\`},
		{strings.Repeat("a*", 500) + "b", strings.Repeat("a", 1000) + "b", strings.Repeat("a", 1000)},
	} {
		if !Match([]byte(c.pattern), []byte(c.yes)) || Match([]byte(c.pattern), []byte(c.no)) {
			t.Errorf("%.20q should match %.20q and not %.20q", c.pattern, c.yes, c.no)
		}
	}
}

// naiveMatches tries every length for every star.
func naiveMatches(pattern, name []byte) bool {
	if len(pattern) > 0 && pattern[0] == '*' {
		return naiveMatches(pattern[1:], name) || len(name) > 0 && naiveMatches(pattern, name[1:])
	}
	if len(name) == 0 {
		return len(pattern) == 0
	}
	rest, ok := matchByte(pattern, name[0])
	return ok && naiveMatches(rest, name[1:])
}

func FuzzMatches(f *testing.F) {
	f.Add([]byte(`*a[^b-d]*\??`), []byte("xaez?!"))
	f.Fuzz(func(t *testing.T, pattern, name []byte) {
		pattern, name = pattern[:min(len(pattern), 12)], name[:min(len(name), 10)]
		if got := Match(pattern, name); got != naiveMatches(pattern, name) {
			t.Errorf("%q on %q: got %v", pattern, name, got)
		}
	})
}
