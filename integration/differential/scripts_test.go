package differential

import (
	"os"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// Each line of scripts.lua is a script. A line that begins with ! is a command instead, with | between its words.
func TestScripts(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/scripts.lua")
	if err != nil {
		t.Fatal(err)
	}
	for _, protocol := range []string{"2", "3"} {
		sluice, redis := startSluice(t, false).Dial(), harness.Dial(t, startRedis(t), nil)
		ask(sluice, "HELLO", protocol)
		ask(redis, "HELLO", protocol)
		for line := range strings.Lines(string(text)) {
			line = strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n")
			if line == "" || strings.HasPrefix(line, "--") {
				continue
			}
			c := []string{"EVAL", line, "1", "key", "first", "2"}
			if words, isCommand := strings.CutPrefix(line, "!"); isCommand {
				c = strings.Split(words, "|")
			}
			if got, want := ask(sluice, c...), ask(redis, c...); !got.equal(want) {
				t.Errorf("RESP%s: %s\nSluice: %.500v\nRedis:  %.500v", protocol, line, got, want)
			}
		}
	}
}

func TestFunctionDumpsPassBothWays(t *testing.T) {
	t.Parallel()
	conns := []*harness.Conn{harness.Dial(t, startRedis(t), nil), startSluice(t, false).Dial()}
	// It repeats itself, so that Redis compresses it.
	ask(conns[0], "FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() return #'"+strings.Repeat("abc", 500)+"' end)")
	for i, from := range conns {
		to := conns[1-i]
		if got := ask(to, "FUNCTION", "RESTORE", ask(from, "FUNCTION", "DUMP").text, "FLUSH"); got.failed() {
			t.Fatal(got)
		}
		if got := ask(to, "FCALL", "f", "0"); got.head != ":1500" {
			t.Errorf("after the restore: %v", got)
		}
	}
}
