package cli

import (
	"net"
	"strings"
	"testing"
)

func FuzzTypedValues(f *testing.F) {
	for _, text := range []string{"256MiB", "1.5GB", "0.5", "2m", "7d", "redis://admin:secret@[::1]:6380/2", "rediss://secret@host", "redis://]0", "redis://::1]:6379"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := parseSize(text); err == nil && size < 0 {
			t.Fatalf("%q is the size %d", text, size)
		}
		duration, _ := parseDuration(text)
		retention, _ := parseRetention(text)
		if min(duration, retention) < 0 {
			t.Fatalf("%q is the times %v and %v", text, duration, retention)
		}
		if to, err := parseURL(text); err == nil {
			if _, _, err := net.SplitHostPort(to.addr); err != nil || !strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), "redis") {
				t.Fatalf("%q is the address %q: %v", text, to.addr, err)
			}
		}
	})
}
