package raftfsm

import "testing"

func TestAnEpochBeginsOnlyFromWhatIsStillThere(t *testing.T) {
	s := Founded("c", Member{ID: "a", Name: "a", AllowFlush: true}, 0)
	s.Index = 1
	apply := func(want Rejection, cmd Command) {
		t.Helper()
		var outcome Outcome
		if s, outcome = s.Apply(s.Index+1, cmd); outcome.Rejection != want {
			t.Fatalf("got %q, want %q", outcome.Rejection, want)
		}
	}
	from := func(kind SourceKind, id string, merges bool) Command {
		return Command{Flush: &Flush{Source: Source{kind, id, merges}}}
	}
	since := func(epoch, want uint64) {
		t.Helper()
		if s.Beginning.Epoch != epoch || s.Beginning.Since != want {
			t.Fatalf("the beginning is %+v, want epoch %d since %d", s.Beginning, epoch, want)
		}
	}

	apply("", Command{Flush: &Flush{}})
	apply("", from(FromKept, "0", true))
	since(2, 1)
	apply("", from(FromRestore, "r", true))
	since(3, 1)
	apply(NoSource, from(FromFixture, "f", false))
	apply("", Command{SetFixture: &SetFixture{Name: "seed", ID: "f"}})
	apply("", from(FromFixture, "f", false))
	since(4, 4)
	apply("", from(FromKept, "3", true))
	since(5, 4)
	apply("", Command{SetFixture: &SetFixture{Name: "seed"}})
	apply(NoSource, from(FromFixture, "f", false))

	apply("", Command{Flush: &Flush{Purge: true}})
	apply(NoSource, from(FromKept, "5", true))
	apply("", Command{Update: &Update{Members: []Member{{ID: "a", Name: "a"}}}})
	apply(Vetoed, from(FromKept, "6", true))
	apply(Vetoed, from(FromRestore, "r", false))
	apply("", from(FromRestore, "r", true))
	since(7, 6)
}
