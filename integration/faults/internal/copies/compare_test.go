package copies

import "testing"

func TestOnlyExpiryExcusesAMissingKey(t *testing.T) {
	const now = 100
	for _, c := range []struct {
		name string
		a, b content
		want bool
	}{
		{"the same", content{"v", 200}, content{"v", 200}, true},
		{"another value", content{"v", 0}, content{"w", 0}, false},
		{"another deadline", content{"v", 50}, content{"v", 60}, false},
		{"expired between the dumps", content{"v", 50}, content{}, true},
		{"missing before its deadline", content{"v", 200}, content{}, false},
		{"missing with no deadline", content{"v", 0}, content{}, false},
	} {
		if c.a.matches(c.b, now) != c.want || c.b.matches(c.a, now) != c.want {
			t.Errorf("%s: want a match to be %t", c.name, c.want)
		}
	}
}
