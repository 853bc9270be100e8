package differential

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// enoughToCover is a number of commands in which every one should have succeeded.
const enoughToCover = 10_000

// dataCommands asks Sluice's command table for Redis's data commands.
func dataCommands(t *testing.T, conn *harness.Conn) (names []string) {
	groups := []string{"string", "generic", "expiry", "hash", "set", "sorted-set", "list", "stream", "bitmap", "hyperloglog", "geo", "transactions"}
	for entry := range slices.Chunk(ask(conn, "COMMAND", "DOCS").items, 2) {
		for field := range slices.Chunk(entry[1].items, 2) {
			if field[0].text == "group" && slices.Contains(groups, field[1].text) {
				names = append(names, strings.ToUpper(entry[0].text))
			}
		}
	}
	if len(names) < 100 {
		t.Fatalf("COMMAND DOCS lists only these data commands: %v", names)
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(onlyInValkey, name) })
}

func (r *run) checkCoverage() {
	for _, name := range dataCommands(r.t, r.node.Dial()) {
		if !r.succeeded[name] {
			r.t.Errorf("%s was never sent, or never succeeded; give it a form", name)
		}
	}
}

func TestArityAndKeyPositions(t *testing.T) {
	t.Parallel()
	redis, sluice := harness.Dial(t, startRedis(t), nil), startSluice(t, false).Dial()
	for _, name := range dataCommands(t, sluice) {
		got, want := ask(sluice, "COMMAND", "INFO", name).items[0].items, ask(redis, "COMMAND", "INFO", name).items[0].items
		for i, what := range map[int]string{0: "name", 1: "arity", 3: "first key", 4: "last key", 5: "key step"} {
			if !got[i].equal(want[i]) {
				t.Errorf("%s: the %s is %v, and Redis's is %v", name, what, got[i], want[i])
			}
		}
	}
	g, reported := newGenerator(*seed, 0), map[string]bool{}
	for range 3000 {
		c := g.command(slices.Concat(forms, strays))
		if c.is("PFMERGE") && len(c) == 2 || strings.HasPrefix(c.name(), "GEORADIUS") && c.has("STOREDIST") { // see bareMerge
			continue
		}
		if slices.ContainsFunc(c[1:min(3, len(c))], func(word string) bool { return !plainNumber(word) && strings.ContainsAny(word, "123456789") }) &&
			(strings.Contains(c.name(), "MPOP") || strings.Contains(c.name(), "EVAL") || c.is("SINTERCARD") || c.name()[0] == 'Z') { // see oddKeyCount
			continue
		}
		question := slices.Concat(command{"COMMAND", "GETKEYS"}, c)
		if got, want := ask(sluice, question...), ask(redis, question...); !got.equal(want) && !reported[want.head] {
			reported[want.head] = true
			t.Errorf("%v: got %v, and Redis gives %v", question, got, want)
		}
	}
}

func TestEveryCommandIsSupportedOrRefusedWithAReason(t *testing.T) {
	t.Parallel()
	sluice := startSluice(t, false).Dial()
	supported := ask(sluice, "COMMAND", "LIST").texts()
	for _, program := range []string{valkeyServer, redisServer} {
		names := ask(harness.Dial(t, startServer(t, program), nil), "COMMAND", "LIST").texts()
		if len(names) < 300 {
			t.Fatalf("%s lists only these commands: %v", program, names)
		}
		for _, name := range names {
			if slices.Contains(supported, name) {
				continue
			}
			if got := ask(sluice, strings.Split(name, "|")...); !got.failed() || !strings.Contains(got.head, ": Sluice does not support ") {
				t.Errorf("%s of %s is neither supported nor refused with a reason: %v", name, program, got)
			}
		}
	}
}
