package differential

import (
	"fmt"
	"slices"
	"strings"
)

// fail reports the first difference since the states were last the same.
func (r *run) fail(c command, got, want string) {
	if r.diverged {
		return
	}
	r.diverged = true
	r.failures++
	var lines []string
	for _, s := range slices.Backward(r.history) {
		if len(lines) < 12 && (len(c) < 2 || slices.Contains(s.command[1:], c[1])) {
			lines = append(lines, fmt.Sprintf("  client %d: %v", s.client, s.command))
		}
	}
	slices.Reverse(lines)
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	from := max(0, same-100)
	r.t.Errorf("seed %d, by command %d: %v\nSluice: %.300s\nRedis:  %.300s\nthe last commands on that key:\n%s\nreplay: make differential SEED=%d COMMANDS=%d SETUP=%s",
		*seed, r.sent, c, got[from:], want[from:], strings.Join(lines, "\n"), *seed, r.sent*len(setups), r.name)
}
