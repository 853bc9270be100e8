package oracle

import "testing"

// Each case runs start on both replicas, then a and b on one each, and joins them.
func TestConcurrentCommandsEndAsDocumented(t *testing.T) {
	type commands = []Command
	del := Command{Verb: Del}
	inc := func(n uint64) Command { return Command{Verb: Inc, Number: n} }
	at := func(v Verb, value string, ts uint64) Command { return Command{Verb: v, Value: value, Number: ts} }
	leaf := func(v Verb, path, value string) Command { return Command{Verb: v, Path: path, Value: value} }
	for _, c := range []struct {
		name        string
		t           Type
		start, a, b commands
		want        string
	}{
		{"DEL takes only the increments it saw", GCount, commands{inc(10)}, commands{del}, commands{inc(1)}, `{exists=true n=1}`},
		{"two DELs take an increment once", PNCount, commands{inc(10)}, commands{del}, commands{del, {Verb: Dec, Number: 2}}, `{exists=true n=-2}`},
		{"a tie goes to the greater value", TReg, nil, commands{at(Set, "b", 1)}, commands{at(Set, "a", 1)}, `{exists=true n=0 "b"@1}`},
		{"a losing SET does not outlive a DEL", TReg, commands{at(Set, "a", 5)}, commands{del}, commands{at(Set, "b", 4)}, `{exists=false n=0 ""@0}`},
		{"concurrent values stay", MVReg, commands{at(Set, "x", 0)}, commands{at(Set, "b", 0)}, commands{at(Set, "a", 0)}, `{exists=true n=0 "a"@0 "b"@0}`},
		{"a repeated pair does not outlive a DEL", TLog, commands{at(Ins, "a", 1)}, commands{del}, commands{at(Ins, "a", 1)}, `{exists=false n=0}`},
		{"a cutoff hides a concurrent pair", TLog, commands{at(Ins, "a", 3)}, commands{{Verb: Trim, Number: 1}}, commands{at(Ins, "b", 2)}, `{exists=true n=3 "a"@3}`},
		{"DEL takes the cutoff it saw", TLog, commands{at(Ins, "a", 3)}, commands{{Verb: Clr}, del}, commands{at(Ins, "b", 2)}, `{exists=true n=0 "b"@2}`},
		{"add wins", UJSON, commands{leaf(Ins, "a", "1"), leaf(Ins, "ab", "2"), leaf(Ins, "", "3")}, commands{leaf(Clr, "a", "")}, commands{leaf(Ins, "a", "1")},
			`{exists=true n=0 "[3,{\"a\":1}]"@0}`},
	} {
		h, key := new(History), Key{Type: c.t}
		after := func(seen Writes, list commands) Writes {
			for _, command := range list {
				id, _ := h.Record(key, command, seen)
				seen.Add(id)
			}
			return seen
		}
		start := after(Writes{}, c.start)
		if got := h.Value(key, after(start, c.a).Union(after(start, c.b))).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
